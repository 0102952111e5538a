/* SPDX-License-Identifier: MIT */

/* Opens the listening sockets, or takes them from systemd. */

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "common/log.h"
#include "exporter/listen.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

const char *address_parse(const char *text, struct address *ret)
{
	const char *colon = strrchr(text, ':'), *host = text, *port;
	size_t host_length, port_length;

	if (!colon || strchr(colon, ']'))
		return "it has no port";

	host_length = (size_t)(colon - text);
	if (host_length > 2 && host[0] == '[' && colon[-1] == ']') {
		host++;
		host_length -= 2;
	} else if (strcspn(host, ":[]/") < host_length) {
		return "the host is neither a name, an IPv4 address nor an IPv6 one in brackets";
	}
	if (host_length >= sizeof(ret->host))
		return "the host is too long";

	port = colon + 1;
	port_length = strspn(port, "0123456789");
	if (port_length == 0 || port_length >= sizeof(ret->port) || port[port_length] ||
	    strtoul(port, NULL, 10) > UINT16_MAX)
		return "the port is not a number from 0 to 65535";

	*ret = (struct address){ 0 };
	memcpy(ret->host, host, host_length);
	memcpy(ret->port, port, port_length);
	return NULL;
}

static void announce(int fd)
{
	struct sockaddr_storage address = { 0 };
	socklen_t length = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&address, &length) < 0 ||
	    address.ss_family == AF_UNIX ||
	    getnameinfo((struct sockaddr *)&address, length, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		log_info("listening on descriptor %d", fd);
	else if (address.ss_family == AF_INET6)
		log_info("listening on [%s]:%s", host, port);
	else
		log_info("listening on %s:%s", host, port);
}

static int open_one(struct listeners *l, const struct addrinfo *info)
{
	_cleanup_close_ int fd = -1;

	if (l->n == LISTEN_MAX_SOCKETS)
		return -EMFILE;

	fd = socket(info->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -errno;

	/* [::] takes IPv4 too, whatever net.ipv6.bindv6only says, as with other exporters. */
	if (info->ai_family == AF_INET6 &&
	    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int)) < 0)
		return -errno;

	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, info->ai_addr, info->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		return -errno;

	announce(fd);
	l->fds[l->n++] = TAKE_FD(fd);
	return 0;
}

/* /etc/hosts may give a name the same address twice. */
static bool is_repeat(const struct addrinfo *list, const struct addrinfo *info)
{
	for (; list != info; list = list->ai_next)
		if (list->ai_addrlen == info->ai_addrlen &&
		    memcmp(list->ai_addr, info->ai_addr, info->ai_addrlen) == 0)
			return true;
	return false;
}

/* Listens on each address of the host that this machine has. */
static int open_host(struct listeners *l, const char *host, const char *port, char **ret_message)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	_cleanup_(freeaddrinfop) struct addrinfo *list = NULL;
	size_t before = l->n;
	int r;

	r = getaddrinfo(host, port, &hints, &list);
	if (r != 0)
		return fail_with(ret_message, ENXIO, "%s", gai_strerror(r));

	for (const struct addrinfo *info = list; info; info = info->ai_next) {
		if (is_repeat(list, info))
			continue;
		r = open_one(l, info);
		if (r < 0 && r != -EAFNOSUPPORT && r != -EADDRNOTAVAIL)
			return fail_with(ret_message, r, "%m");
	}
	return l->n > before ? 0 : fail_with(ret_message, r, "%m");
}

int listeners_open(struct listeners *l, const struct address *address)
{
	_cleanup_free_ char *message = NULL;
	const char *host = *address->host ? address->host : "::";
	int r;

	r = open_host(l, host, address->port, &message);
	if (r == -EAFNOSUPPORT && !*address->host)
		r = open_host(l, "0.0.0.0", address->port, &message);
	if (r < 0)
		return log_error_errno(
			r, "cannot listen on %s port %s: %s; choose another --web.listen-address",
			host, address->port, message ?: "out of memory");
	return 0;
}

int listeners_inherit(struct listeners *l)
{
	int n = sd_listen_fds(true);

	if (n < 0)
		return log_error_errno(n, "cannot take the sockets that systemd passed: %m");
	if (l->n + (size_t)n > LISTEN_MAX_SOCKETS)
		return log_error_errno(EMFILE, "systemd passed %d sockets; the limit is %d", n,
				       LISTEN_MAX_SOCKETS);

	for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + n; fd++) {
		if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, true) <= 0)
			return log_error_errno(ENOTSOCK,
					       "descriptor %d is no listening stream socket; "
					       "use ListenStream= and Accept=no",
					       fd);
		if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
			return log_error_errno(errno, "cannot set up descriptor %d: %m", fd);

		announce(fd);
		l->fds[l->n++] = fd;
	}
	return 0;
}

void listeners_close(struct listeners *l)
{
	while (l->n > 0)
		close(l->fds[--l->n]);
}
