# SPDX-License-Identifier: MIT
# Counters tell much about what a tenant is doing, so only Prometheus's namespace may connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cgperf
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: cgperf
  policyTypes: [Ingress, Egress] # The pods make no connection of their own.
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - {protocol: TCP, port: 9958}
