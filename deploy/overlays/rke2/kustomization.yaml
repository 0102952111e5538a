# SPDX-License-Identifier: MIT
# RKE2 runs k3s's containerd, with its paths.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../k3s
