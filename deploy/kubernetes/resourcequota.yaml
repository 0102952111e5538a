# SPDX-License-Identifier: MIT
# GKE admits pods of this priority class only to a namespace that has a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: cgperf
spec:
  hard:
    pods: "100000" # One for each node.
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
