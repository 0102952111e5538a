# SPDX-License-Identifier: MIT

# From a reading and a request's headers to the text of a scrape, without I/O.
exposition = declare_dependency(
  link_with: static_library(
    'exposition',
    files(
      'cadvisor.c',
      'exposition.c',
      'metrics.c',
      'negotiate.c',
      'query.c',
      'selection.c',
      'table.c',
    ),
    dependencies: common,
  ),
)

executable(
  'cgperf-exporter',
  files('collector.c', 'exporter.c', 'gzip.c', 'http.c', 'listen.c', 'main.c', 'peer.c'),
  dependencies: [
    common,
    dependency('libmicrohttpd', version: '>= 0.9.74'),
    dependency('zlib'),
    exposition,
    libcgperf,
    libsystemd,
    threads,
  ],
  install: true,
  install_rpath: library_rpath,
)
