# SPDX-License-Identifier: MIT

executable('print-events', 'print-events.c', dependencies: daemon_event)
