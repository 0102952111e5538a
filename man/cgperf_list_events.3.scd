cgperf_list_events(3)

; SPDX-License-Identifier: MIT

# NAME

cgperf_list_events, cgperf_event_list_free - list the events that the machine offers

# SYNOPSIS

```
#include <cgperf.h>

int cgperf_list_events(struct cgperf *c, const char *pattern,
        struct cgperf_event_list **ret);
void cgperf_event_list_free(struct cgperf_event_list *list);
```

# DESCRIPTION

*cgperf_list_events*() gives the names that *cgperf_add_events*(3) takes, each with
its aliases, and with whether the kernel accepts it, where that was tried. _pattern_
is a glob if it has a wildcard and otherwise a part of a name, in either letter
case. NULL lists all but the tracepoints. The result's _note_ says why the vendor's
events are missing, if they are.

*cgperf_event_list_free*() frees the result.

# RETURN VALUE

0 or a negative errno. An empty list is no error.

# ERRORS

*-EACCES*
	The caller is neither root nor in the group *cgperf*.

*libcgperf*(3) has the others.

# SEE ALSO

*libcgperf*(3), *cgperf_add_events*(3)
