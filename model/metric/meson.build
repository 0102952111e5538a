# SPDX-License-Identifier: MIT

model_metric = declare_dependency(
  link_with: static_library(
    'model-metric',
    files('builtin.c', 'expr.c', 'promql.c', 'syntax.c'),
    dependencies: common,
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: [common, cc.find_library('m')],
)
