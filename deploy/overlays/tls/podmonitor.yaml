# SPDX-License-Identifier: MIT
- {op: add, path: /spec/podMetricsEndpoints/0/scheme, value: https}
- op: add
  path: /spec/podMetricsEndpoints/0/tlsConfig
  value:
    serverName: exporter.cgperf
    ca:
      secret: {name: cgperf-scraper, key: ca.crt}
    cert:
      secret: {name: cgperf-scraper, key: tls.crt}
    keySecret: {name: cgperf-scraper, key: tls.key}
