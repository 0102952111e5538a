# SPDX-License-Identifier: MIT

daemon_varlink_dependencies = [common, libsystemd]

daemon_varlink = declare_dependency(
  link_with: static_library(
    'daemon-varlink',
    files(
      'call.c',
      'connection.c',
      'framing.c',
      'headroom.c',
      'listen.c',
      'peer.c',
      'reservation.c',
      'server.c',
      'user.c',
    ),
    dependencies: daemon_varlink_dependencies,
  ),
  dependencies: daemon_varlink_dependencies,
)
