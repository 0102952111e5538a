# SPDX-License-Identifier: MIT

zlib = dependency('zlib')

# From a reading and a request's headers to the text of a scrape, without I/O.
exposition = declare_dependency(
  link_with: static_library(
    'exposition',
    files(
      'cadvisor.c',
      'exposition.c',
      'grid.c',
      'gzip.c',
      'metrics.c',
      'negotiate.c',
      'query.c',
      'selection.c',
    ),
    dependencies: [model, zlib],
  ),
  dependencies: [model, zlib],
)

executable(
  'cgperf-exporter',
  files('exporter.c', 'fetcher.c', 'http.c', 'listen.c', 'main.c', 'peer.c'),
  dependencies: [
    common,
    dependency('libmicrohttpd', version: '>= 0.9.74'),
    exposition,
    libcgperf,
    libsystemd,
    threads,
  ],
  install: true,
  install_rpath: library_rpath,
)
