# SPDX-License-Identifier: MIT

daemon_metric = declare_dependency(
  link_with: static_library(
    'daemon-metric',
    files('bind.c', 'catalog.c', 'grouping.c', 'literal.c', 'own.c'),
    dependencies: [daemon_event, model_metric],
  ),
  dependencies: [daemon_event, model_metric],
)
