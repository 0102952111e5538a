# SPDX-License-Identifier: MIT

libpfm = cc.find_library('pfm', has_headers: 'perfmon/pfmlib_perf_event.h')

daemon_event = declare_dependency(
  link_with: static_library(
    'daemon-event',
    files(
      'catalog.c',
      'encode.c',
      'generic.c',
      'modifiers.c',
      'parse.c',
      'pfm.c',
      'pmu.c',
      'resolve.c',
      'spec.c',
      'suggest.c',
      'syntax.c',
    ),
    dependencies: [common, libpfm],
  ),
  dependencies: common,
)
