# SPDX-License-Identifier: MIT
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cgperf
  labels:
    app.kubernetes.io/name: cgperf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cgperf
  updateStrategy:
    # No surge: two pods on a node would compete for its PMU, and write to the same series.
    rollingUpdate: {maxUnavailable: 10%, maxSurge: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cgperf
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        runAsUser: 65534 # containerd refuses a sandbox that has a group and no user.
        runAsGroup: 9958 # The image's group cgperf, which may read every cgroup.
        seccompProfile:
          type: RuntimeDefault

      containers:
        - name: daemon
          image: cgperf
          command: [cgperfd]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seLinuxOptions:
              type: spc_t
            capabilities:
              drop: [ALL]
              add:
                - BPF
                - PERFMON
                # Only for nodes where kernel.perf_event_paranoid is 3 or more, as on Debian and
                # Ubuntu, or whose runtime's seccomp profile demands it, as CRI-O's may.
                - SYS_ADMIN
                # On Linux 5.10 add SYS_RESOURCE.
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            # Enough for 10,000 cgroups that each run on each of 256 CPUs: see docs/kubernetes.md.
            limits: {memory: 640Mi}
          startupProbe:
            exec:
              command: [cgperf, status]
            periodSeconds: 5
            timeoutSeconds: 30
            failureThreshold: 24
          livenessProbe:
            exec:
              command: [cgperf, status]
            periodSeconds: 60
            timeoutSeconds: 30
          volumeMounts:
            - {name: socket, mountPath: /run/cgperf}
            - {name: config, mountPath: /etc/cgperf, readOnly: true}
            - {name: cgroups, mountPath: /host/sys/fs/cgroup, readOnly: true}
            - {name: tracefs, mountPath: /sys/kernel/tracing, readOnly: true}
            - {name: kubelet-logs, mountPath: /host/var/log/containers, readOnly: true}
            # These two have other containers' mounts below them, which must be free to go.
            - name: containerd
              mountPath: /host/run/containerd/io.containerd.runtime.v2.task
              readOnly: true
              mountPropagation: HostToContainer
            - name: crio
              mountPath: /host/run/containers/storage/overlay-containers
              readOnly: true
              mountPropagation: HostToContainer

        - name: exporter
          image: cgperf
          command: [cgperf-exporter, --web.listen-address, ":9958", --cgroup.info]
          ports:
            - {name: metrics, containerPort: 9958}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          readinessProbe:
            httpGet: {path: /-/healthy, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: metrics}
            periodSeconds: 60
            timeoutSeconds: 30
          volumeMounts:
            - {name: socket, mountPath: /run/cgperf, readOnly: true}

      volumes:
        - name: socket
          emptyDir: {}
        - name: config
          configMap:
            name: cgperf
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # Only to look up the names of tracepoints.
        - name: tracefs
          hostPath: {path: /sys/kernel/tracing, type: Directory}
        - name: kubelet-logs
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
        # Not /run/containerd itself, which has the runtime's socket. The overlays for k3s, RKE2,
        # k0s and MicroK8s change this path.
        - name: containerd
          hostPath: {path: /run/containerd/io.containerd.runtime.v2.task, type: DirectoryOrCreate}
        - name: crio
          hostPath: {path: /run/containers/storage/overlay-containers, type: DirectoryOrCreate}
