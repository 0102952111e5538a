# SPDX-License-Identifier: MIT

daemon_varlink_dependencies = [common, json_c, libsystemd]

daemon_varlink = declare_dependency(
  link_with: static_library(
    'daemon-varlink',
    files(
      'call.c',
      'connection.c',
      'holdings.c',
      'listen.c',
      'memory.c',
      'peers.c',
      'throttle.c',
    ),
    dependencies: daemon_varlink_dependencies,
  ),
  dependencies: daemon_varlink_dependencies,
)
