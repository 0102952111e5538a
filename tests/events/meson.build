# SPDX-License-Identifier: MIT

executable('print-events', 'print-events.c', dependencies: daemon_event)

event_fixtures = declare_dependency(
  compile_args: '-DFIXTURES="@0@"'.format(meson.current_source_dir()),
)
