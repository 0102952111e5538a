cgperf-exporter(8)

; SPDX-License-Identifier: MIT

# NAME

cgperf-exporter - serve cgperfd's counters to Prometheus

# SYNOPSIS

*cgperf-exporter* [_OPTION_...]

cgperf-exporter.service, cgperf-exporter.socket

# DESCRIPTION

*cgperf-exporter* answers each scrape with a fresh reading from *cgperfd*(8). It
keeps no state, and needs the group *cgperf* and no other privilege. By default it
exports the root, the cgroups directly below it, containers, pods and systemd
services.

There is no TLS, remote clients are not authenticated, and counters tell much about
what a tenant is doing. Listen beyond the loopback only on a network that you trust, or behind a
proxy.

# OPTIONS

A _REGEX_ has the syntax of *grep -E*, and like grep it matches anywhere: write
^cycles$ to leave ref-cycles alone. Options that take a _REGEX_ or an address can
be repeated.

*--web.listen-address* _HOST_:_PORT_
	Where to listen; 127.0.0.1:9958 by default. Also [::1]:_PORT_, or :_PORT_ for
	every IPv4 and IPv6 address. Sockets that systemd passes take its place.

*--web.telemetry-path* _PATH_
	Where the metrics are; /metrics by default.

*--web.local-users* *all*|*trusted*
	Who may scrape over the loopback. The default is *all*, but the service passes
	*trusted*: system accounts (UIDs below 1000, systemd's dynamic users and nobody)
	and members of the group *cgperf*. Others get status 403. That needs the kernel's
	tcp_diag. A local proxy that is trusted passes everyone on.

*--socket* _PATH_
	The daemon's socket. The default is *$CGPERF_SOCKET*, or else
	/run/cgperf/io.cgperf.Counters.

*--timeout* _SECONDS_
	How long to wait for the daemon before answering cgperf_up 0. The default is 8.
	It is never more than 80% of the scrape timeout that Prometheus sends.

*--cgroup.include* _REGEX_
	Export the cgroups with these paths too.

*--cgroup.exclude* _REGEX_
	Never export these.

*--cgroup.disable-defaults*
	Export only what *--cgroup.include* matches.

*--event.include* _REGEX_
	Export only these of the events that *cgperfd.conf*(5) sets.

*--event.exclude* _REGEX_
	Never export these.

*--event.raw*
	Add unscaled counts, and enabled and running times.

*--cadvisor-compat*
	Add the same counts under cAdvisor's names.

*-h*, *--help*
	Show the options.

*--version*
	Show the version.

# FILES

/etc/default/cgperf-exporter
	The service takes its options from *ARGS=* in this file, if it exists.

# EXIT STATUS

0 for success, 1 for failure and 2 for wrong usage.

# EXAMPLE

The service's address is that of its socket unit. To listen on every address, give
this to *systemctl edit cgperf-exporter.socket*, and restart that unit:

```
[Socket]
ListenStream=
ListenStream=9958
```

# SEE ALSO

*cgperfd*(8), *cgperf*(1)

In /usr/share/doc/cgperf, metrics.md describes the metrics, their labels and the
limits.
