# SPDX-License-Identifier: MIT

executable('print-events', 'print-events.c', dependencies: daemon_event)
executable(
  'print-metrics',
  files('print-metrics.c', '../../lib/metric-value.c'),
  dependencies: daemon_metric,
  link_args: '-Wl,--wrap=cpu_tsc_frequency',
)

event_fixtures = declare_dependency(
  compile_args: '-DFIXTURES="@0@"'.format(meson.current_source_dir()),
)
