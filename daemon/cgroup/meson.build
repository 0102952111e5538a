# SPDX-License-Identifier: MIT

daemon_cgroup_dependencies = [daemon_accounting]

daemon_cgroup = declare_dependency(
  link_with: static_library(
    'daemon-cgroup',
    files('cgroupfs.c', 'list.c', 'totals.c', 'tree.c'),
    dependencies: daemon_cgroup_dependencies,
  ),
  dependencies: daemon_cgroup_dependencies,
)
