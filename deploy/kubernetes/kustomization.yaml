# SPDX-License-Identifier: MIT
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cgperf

resources:
  - namespace.yaml
  - resourcequota.yaml
  - networkpolicy.yaml
  - daemonset.yaml
  # With the Prometheus Operator:
  # - podmonitor.yaml

# A change to the file rolls the pods.
configMapGenerator:
  - name: cgperf
    files:
      - cgperfd.conf

# Where you pushed the image that deploy/Containerfile builds.
images:
  - name: cgperf
    newName: cgperf
    newTag: 0.2.0
