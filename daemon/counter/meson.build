# SPDX-License-Identifier: MIT

daemon_counter_dependencies = [daemon_cgroup, daemon_event, libbpf]

daemon_counter = declare_dependency(
  link_with: static_library(
    'daemon-counter',
    files(
      'counter.c',
      'cpu.c',
      'drain.c',
      'group.c',
      'hooks.c',
      'key.c',
      'lineage.c',
      'notices.c',
      'perf.c',
      'plan.c',
      'subscription.c',
      'uncore.c',
    ),
    bpf_skeletons,
    dependencies: daemon_counter_dependencies,
  ),
  dependencies: daemon_counter_dependencies,
)
