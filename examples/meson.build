# SPDX-License-Identifier: MIT

install_data('busiest.sh', 'ipc.c', 'totals.py', 'watch.c', install_dir: doc_dir / 'examples')

# For the tests.
executable(
  'example-watch',
  'watch.c',
  dependencies: libcgperf,
  build_by_default: get_option('tests').allowed(),
)
