# SPDX-License-Identifier: MIT
#
# Recording and alerting rules for cgperf-exporter. They use the default events by their default
# names. A ratio of sums takes only the cgroups that have both of its events, so that a machine
# that lacks one does not dilute it; where nothing ran there is no series rather than NaN.

groups:
  - name: cgperf.rules
    rules:
      # Containers

      - record: container:cgperf_instructions_per_cycle:rate5m
        expr: |
          rate(cgperf_events_total{kind="container", event="instructions"}[5m])
          / ignoring (event)
          (rate(cgperf_events_total{kind="container", event="cycles"}[5m]) > 0)

      - record: container:cgperf_misses_per_kiloinstruction:rate5m
        expr: |
          1000 * rate(cgperf_events_total{kind="container", event="cache-misses"}[5m])
          / ignoring (event)
          (rate(cgperf_events_total{kind="container", event="instructions"}[5m]) > 0)

      # Pods. A pod's own series outlasts the restarts of its containers.

      - record: pod:cgperf_events:rate5m
        expr: |
          sum by (job, instance, namespace, pod, event) (
            rate(cgperf_events_total{kind="pod", pod!="", event=~"cycles|instructions|cache-misses"}[5m])
          )

      - record: pod:cgperf_instructions_per_cycle:rate5m
        expr: |
          pod:cgperf_events:rate5m{event="instructions"}
          / ignoring (event)
          (pod:cgperf_events:rate5m{event="cycles"} > 0)

      - record: pod:cgperf_misses_per_kiloinstruction:rate5m
        expr: |
          1000 * pod:cgperf_events:rate5m{event="cache-misses"}
          / ignoring (event)
          (pod:cgperf_events:rate5m{event="instructions"} > 0)

      # Namespaces, over all machines

      - record: namespace:cgperf_instructions_per_cycle:rate5m
        expr: |
          sum by (job, namespace) (
            pod:cgperf_events:rate5m{event="instructions"}
            and ignoring (event) pod:cgperf_instructions_per_cycle:rate5m
          )
          /
          sum by (job, namespace) (
            pod:cgperf_events:rate5m{event="cycles"}
            and ignoring (event) pod:cgperf_instructions_per_cycle:rate5m
          )

      - record: namespace:cgperf_misses_per_kiloinstruction:rate5m
        expr: |
          1000 * sum by (job, namespace) (
            pod:cgperf_events:rate5m{event="cache-misses"}
            and ignoring (event) pod:cgperf_misses_per_kiloinstruction:rate5m
          )
          /
          sum by (job, namespace) (
            pod:cgperf_events:rate5m{event="instructions"}
            and ignoring (event) pod:cgperf_misses_per_kiloinstruction:rate5m
          )

      # Machines

      - record: instance:cgperf_events:rate5m
        expr: sum without (cgroup, kind) (rate(cgperf_events_total{kind="root"}[5m]))

      - record: instance:cgperf_instructions_per_cycle:rate5m
        expr: |
          instance:cgperf_events:rate5m{event="instructions"}
          / ignoring (event)
          (instance:cgperf_events:rate5m{event="cycles"} > 0)

      - record: instance:cgperf_misses_per_kiloinstruction:rate5m
        expr: |
          1000 * instance:cgperf_events:rate5m{event="cache-misses"}
          / ignoring (event)
          (instance:cgperf_events:rate5m{event="instructions"} > 0)

      # cgperf_event_running_ratio covers the daemon's whole life. This one is recent.
      - record: instance:cgperf_running_ratio:rate5m
        expr: |
          rate(cgperf_host_running_seconds_total[5m])
          /
          (rate(cgperf_host_enabled_seconds_total[5m]) > 0)

      - record: instance:cgperf_lost_ratio:rate5m
        expr: |
          rate(cgperf_lost_events_total[5m])
          /
          (rate(cgperf_lost_events_total[5m]) + instance:cgperf_events:rate5m > 0)

  - name: cgperf.alerts
    rules:
      - alert: CgperfDaemonDown
        expr: cgperf_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: cgperfd on {{ $labels.instance }} does not answer
          description: The exporter's log has the reason.

      # Whatever the job is called, it is one that has had cgperf's metrics.
      - alert: CgperfExporterDown
        expr: up == 0 and on (job) count_over_time(cgperf_up[1d])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: cgperf-exporter on {{ $labels.instance }} cannot be scraped
          description: Prometheus's list of targets has the reason.

      - alert: CgperfHeavyMultiplexing
        expr: instance:cgperf_running_ratio:rate5m < 0.25
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.event }} on {{ $labels.instance }} is counted for
            {{ $value | humanizePercentage }} of the time
          description: >-
            Its figures are mostly estimates. Configure fewer events, or find the other user of the
            PMU.

      - alert: CgperfLostCounts
        expr: max without (event) (instance:cgperf_lost_ratio:rate5m) > 0.001
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the counts on {{ $labels.instance }} reach no cgroup
          description: Cgroups read low by that much. Run cgperf status there.

      - alert: CgperfIncompleteCounts
        expr: increase(cgperf_losses_total[15m]) > 0
        labels:
          severity: info
        annotations:
          summary: cgperfd on {{ $labels.instance }} has dropped counts ({{ $labels.cause }})
          description: The cgroups whose cgperf_cgroup_losses_total rose may read low.

      - alert: CgperfReadErrors
        expr: increase(cgperf_read_errors_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: cgperfd on {{ $labels.instance }} keeps dropping impossible counter readings
          description: Cgroups read low. Run cgperf doctor there.
