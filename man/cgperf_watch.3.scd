cgperf_watch(3)

; SPDX-License-Identifier: MIT

# NAME

cgperf_watch, cgperf_get_fd, cgperf_next_reading - receive a stream of readings

# SYNOPSIS

```
#include <cgperf.h>

int cgperf_watch(struct cgperf *c,
        const struct cgperf_read_options *options,
        unsigned int interval_ms);
int cgperf_get_fd(const struct cgperf *c);
int cgperf_next_reading(struct cgperf *c, struct cgperf_reading **ret);
```

# DESCRIPTION

*cgperf_watch*() asks the daemon for one reading at once, and for another every
_interval_ms_ milliseconds, which must be at least 10. _options_ is as for
*cgperf_read*(3), and may be NULL. Targets are looked up anew for each reading.

*cgperf_next_reading*() waits for the next reading, for up to one interval plus the
connection's time-out. Readings hold totals: subtract them with
*cgperf_reading_diff*(3), and free them with *cgperf_reading_free*(3).

*cgperf_get_fd*() gives a descriptor for *poll*(2) or an event loop. When it is
readable, *cgperf_next_reading*() waits only for the rest of a reading that has begun
to arrive, or reports a failure. Do not read from the descriptor or close it. The
library closes it when the connection breaks.

A caller that falls behind first gets the readings that fit in the socket's buffer,
and the daemon skips the rest. No counts are lost that way, and _time_ns_ says when
each reading was taken.

The stream lasts until *cgperf_next_reading*() fails or the connection is freed.
Meanwhile the connection takes no other call, so add events before starting it.

# RETURN VALUE

*cgperf_get_fd*() returns a descriptor, or *-ENOTCONN*. The others return 0 or a
negative errno.

# ERRORS

Both *cgperf_watch*() and *cgperf_next_reading*() can fail as *cgperf_read*(3) does. Pass
*CGPERF_READ_ALLOW_MISSING* so that a target that goes away does not end the stream.

*-EINVAL*
	The interval is too short, or *cgperf_next_reading*() was called without a stream.

*-EBUSY*
	The connection already carries a stream.

# EXAMPLE

/usr/share/doc/cgperf/examples/watch.c prints each target's counts once a second.

# SEE ALSO

*libcgperf*(3), *cgperf_read*(3), *cgperf_reading_diff*(3)
