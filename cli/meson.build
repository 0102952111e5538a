# SPDX-License-Identifier: MIT

# What needs no terminal and no daemon, and has unit tests.
cli_core = declare_dependency(
  link_with: static_library(
    'cli',
    files('figure.c', 'format.c', 'table.c', 'top/columns.c', 'top/layout.c', 'top/model.c'),
    dependencies: common,
  ),
  dependencies: common,
)

subdir('doctor')

cgperf = executable(
  'cgperf',
  doctor_sources,
  files(
    'cli.c',
    'list.c',
    'main.c',
    'read.c',
    'report/by-cgroup.c',
    'report/by-event.c',
    'report/csv.c',
    'report/notes.c',
    'report/report.c',
    'report/text.c',
    'session.c',
    'stat/child.c',
    'stat/options.c',
    'stat/scope.c',
    'stat/stat.c',
    'stat/systemd.c',
    'status.c',
    'targets.c',
    'ticker.c',
    'top/screen.c',
    'top/top.c',
  ),
  dependencies: [cli_core, libcgperf, libsystemd, reproducers, dependency('ncursesw')],
  install: true,
  install_rpath: library_rpath,
)
