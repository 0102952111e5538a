/* SPDX-License-Identifier: MIT */

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/buffer.h"
#include "daemon/config/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static void put_utf8(struct buffer *out, uint32_t c)
{
	static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	int n = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

	buffer_putc(out, (char)(leads[n] | c >> 6 * n));
	while (n-- > 0)
		buffer_putc(out, (char)(0x80 | (c >> 6 * n & 0x3f)));
}

/* iconv() would need its modules, which a small container image does not have. */
static int from_utf16(const uint8_t *data, size_t size, bool big_endian, struct buffer *out)
{
	uint32_t high = 0;

	if (size % 2)
		return -EILSEQ;

	for (size_t i = 0; i < size; i += 2) {
		uint32_t unit = (uint32_t)data[i + !big_endian] << 8 | data[i + big_endian];

		if (((unit & 0xfc00) == 0xdc00) != (high != 0))
			return -EILSEQ;

		if ((unit & 0xfc00) == 0xd800) {
			high = unit;
			continue;
		}
		put_utf8(out, high ? 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)) : unit);
		high = 0;
	}
	return high ? -EILSEQ : 0;
}

int text_decode(const char *data, size_t size, char **ret)
{
	_cleanup_(buffer_clear) struct buffer utf8 = { 0 }, text = { 0 };
	const uint8_t *bytes = (const uint8_t *)data;
	int r = 0;

	/* Without a mark, UTF-16 shows in the zero half of its first letter. */
	buffer_puts(&utf8, "");
	if (size >= 2 && (bytes[0] == 0 || (bytes[0] == 0xfe && bytes[1] == 0xff)))
		r = from_utf16(bytes, size, true, &utf8);
	else if (size >= 2 && (bytes[1] == 0 || (bytes[0] == 0xff && bytes[1] == 0xfe)))
		r = from_utf16(bytes, size, false, &utf8);
	else
		buffer_append(&utf8, data, size);
	if (r < 0)
		return r;
	if (utf8.failed)
		return -ENOMEM;
	if (strlen(utf8.data) != utf8.size)
		return -EILSEQ;

	for (const char *s = utf8.data; *s;) {
		/* Files that were joined with cat have marks in the middle too. */
		if (startswith(s, BYTE_ORDER_MARK)) {
			s += strlen(BYTE_ORDER_MARK);
		} else if (startswith(s, NO_BREAK_SPACE)) {
			s += strlen(NO_BREAK_SPACE);
			buffer_putc(&text, ' ');
		} else if (*s == '\r') {
			s += s[1] == '\n' ? 2 : 1;
			buffer_putc(&text, '\n');
		} else {
			buffer_putc(&text, *s++);
		}
	}

	*ret = buffer_take(&text);
	return *ret ? 0 : -ENOMEM;
}

char *text_trim(char *s)
{
	while (isspace((unsigned char)*s))
		s++;
	for (size_t n = strlen(s); n > 0 && isspace((unsigned char)s[n - 1]);)
		s[--n] = '\0';
	return s;
}

static bool is_dev_null(const struct stat *st)
{
	return S_ISCHR(st->st_mode) && st->st_rdev == makedev(1, 3);
}

int text_read_file(const char *path, char **ret, char **ret_message)
{
	_cleanup_(buffer_clear) struct buffer data = { 0 };
	_cleanup_close_ int fd = -1;
	struct stat st;
	ssize_t n;
	int r;

	/*
	 * Look before opening: a FIFO would hang a reload, and opening a device can have effects.
	 */
	if (stat(path, &st) < 0)
		return fail_with(ret_message, errno, "cannot read %s: %m", path);
	if (S_ISDIR(st.st_mode))
		return fail_with(ret_message, EISDIR, "%s is a directory, not a file", path);
	if (!S_ISREG(st.st_mode) && !is_dev_null(&st))
		return fail_with(
			ret_message, EINVAL,
			"%s is a %s; the settings must be in a regular file, which a reload "
			"can read again",
			path, S_ISFIFO(st.st_mode) ? "pipe" : "device or socket");

	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return fail_with(ret_message, errno, "cannot read %s: %m", path);

	do {
		char *room = buffer_reserve(&data, BUFSIZ);

		if (!room)
			return -ENOMEM;
		n = read(fd, room, BUFSIZ);
		if (n < 0)
			return fail_with(ret_message, errno, "cannot read %s: %m", path);
		buffer_commit(&data, (size_t)n);

		if (data.size > MAX_CONFIG_SIZE)
			return fail_with(
				ret_message, EFBIG,
				"%s is larger than 1 MiB, the limit for a configuration file",
				path);
	} while (n > 0);

	r = text_decode(data.data, data.size, ret);
	if (r == -EILSEQ)
		return fail_with(ret_message, r, "%s is not text; save it as UTF-8", path);
	return r;
}
