# SPDX-License-Identifier: MIT

# Every executable defined outside tests/unit and tests/host is put on the PATH of the guests.
subdir('events')
subdir('unit')
subdir('workloads')
