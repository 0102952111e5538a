# SPDX-License-Identifier: MIT
apiVersion: v1
kind: Namespace
metadata:
  name: cgperf
  labels:
    # The other levels allow neither host paths nor the daemon's capabilities.
    pod-security.kubernetes.io/enforce: privileged
