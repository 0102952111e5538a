# SPDX-License-Identifier: MIT
# k0s keeps containerd's state in a place of its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../kubernetes

patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: cgperf, namespace: cgperf}
      spec:
        template:
          spec:
            volumes:
              - name: containerd
                hostPath:
                  path: /run/k0s/containerd/io.containerd.runtime.v2.task
