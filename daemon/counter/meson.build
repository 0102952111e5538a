# SPDX-License-Identifier: MIT

daemon_counter_dependencies = [daemon_accounting, daemon_event]

daemon_counter = declare_dependency(
  link_with: static_library(
    'daemon-counter',
    files(
      'census.c',
      'counter.c',
      'key.c',
      'lineage.c',
      'perf.c',
      'rescue.c',
      'sharing.c',
      'subscription.c',
      'trial.c',
      'uncore.c',
    ),
    dependencies: daemon_counter_dependencies,
  ),
  dependencies: daemon_counter_dependencies,
)
