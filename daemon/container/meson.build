# SPDX-License-Identifier: MIT

daemon_container_dependencies = [common, json_c, libsystemd, threads]

daemon_container = declare_dependency(
  link_with: static_library(
    'daemon-container',
    files(
      'claims.c',
      'file.c',
      'finder.c',
      'form.c',
      'identity.c',
      'listing.c',
      'metadata.c',
      'pool.c',
      'roots.c',
      'workload.c',
    ),
    dependencies: daemon_container_dependencies,
  ),
  dependencies: daemon_container_dependencies,
)
