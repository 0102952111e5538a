# SPDX-License-Identifier: MIT

subdir('event')
subdir('config')
subdir('container')
subdir('cgroup')
subdir('counter')
subdir('state')
subdir('service')

executable(
  'cgperfd',
  files('collector.c', 'main.c', 'manager.c', 'tracker.c'),
  dependencies: [daemon_config, daemon_service, daemon_state],
  install: true,
  install_dir: get_option('sbindir'),
)
