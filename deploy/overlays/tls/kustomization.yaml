# SPDX-License-Identifier: MIT
# TLS, and metrics only for a client with a certificate. It needs the Secret cgperf-tls, with
# tls.crt, tls.key and ca.crt: see docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cgperf

resources:
  - ../../kubernetes # Or another overlay, such as ../k3s

configMapGenerator:
  - name: cgperf-web
    files:
      - web.yml

patches:
  - path: daemonset.yaml
  # Has no effect unless the base has podmonitor.yaml.
  - path: podmonitor.yaml
    target: {kind: PodMonitor, name: cgperf}
