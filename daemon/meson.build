# SPDX-License-Identifier: MIT

subdir('event')
subdir('config')
subdir('container')
subdir('cgroup')
subdir('counter')
subdir('service')

executable(
  'cgperfd',
  files('collector.c', 'main.c', 'manager.c'),
  dependencies: [daemon_config, daemon_service],
  install: true,
  install_dir: get_option('sbindir'),
)
