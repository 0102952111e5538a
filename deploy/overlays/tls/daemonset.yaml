# SPDX-License-Identifier: MIT
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cgperf
  namespace: cgperf
spec:
  template:
    spec:
      securityContext:
        fsGroup: 9958 # Lets the exporter read its key.
      containers:
        - name: daemon # Named so that it stays first, where kubectl exec and logs look.
        - name: exporter
          args: [--web.config.file, /etc/cgperf-web/web.yml]
          # The kubelet has no client certificate to offer.
          readinessProbe:
            httpGet: null
            tcpSocket: {port: metrics}
          livenessProbe:
            httpGet: null
            tcpSocket: {port: metrics}
          volumeMounts:
            - {name: web, mountPath: /etc/cgperf-web, readOnly: true}
            - {name: tls, mountPath: /etc/cgperf-tls, readOnly: true}
      volumes:
        - name: web
          configMap: {name: cgperf-web}
        - name: tls
          secret: {secretName: cgperf-tls, defaultMode: 0440}
