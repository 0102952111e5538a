# SPDX-License-Identifier: MIT

daemon_cgroup_dependencies = [common]

daemon_cgroup = declare_dependency(
  link_with: static_library(
    'daemon-cgroup',
    files(
      'account.c',
      'batch.c',
      'cgroupfs.c',
      'cpu-table.c',
      'ledger.c',
      'scale.c',
      'totals.c',
      'tree.c',
    ),
    dependencies: daemon_cgroup_dependencies,
  ),
  dependencies: daemon_cgroup_dependencies,
)
