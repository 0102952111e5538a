# SPDX-License-Identifier: MIT

daemon_service_dependencies = [daemon_cgroup, daemon_container, daemon_source, json_c, libsystemd]

# Introspection serves the text of these files.
descriptions = configuration_data()
foreach name, file : {
  'COUNTERS_DESCRIPTION': 'io.cgperf.Counters.varlink',
  'VARLINK_DESCRIPTION': 'org.varlink.service.varlink',
}
  descriptions.set_quoted(name, import('fs').read(file).replace('\n', '\\n'))
endforeach
configure_file(output: 'descriptions.h', configuration: descriptions)

daemon_service = declare_dependency(
  link_with: static_library(
    'daemon-service',
    files(
      'call.c',
      'events.c',
      'holdings.c',
      'list-events.c',
      'listen.c',
      'memory.c',
      'owners.c',
      'peers.c',
      'read.c',
      'reading.c',
      'service.c',
      'status.c',
      'sums.c',
      'target.c',
      'throttle.c',
      'varlink.c',
      'view.c',
    ),
    dependencies: daemon_service_dependencies,
  ),
  dependencies: daemon_service_dependencies,
)
