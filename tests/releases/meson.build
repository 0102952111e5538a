# SPDX-License-Identifier: MIT

# versions.py also builds this on the header of each earlier release.
executable(
  'print-api',
  'print-api.c',
  dependencies: libcgperf,
  build_by_default: get_option('tests').allowed(),
)
