apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager:view
  labels:
    {{- include "balancer-manager.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [balancer.x-k8s.io]
    resources: [balancers, evacuations, spreads, spreadpolicies]
    verbs: [get, list, watch]
  - apiGroups: [balancer.x-k8s.io]
    resources: [balancers/scale, balancers/status, spreads/status, spreadpolicies/status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager:edit
  labels:
    {{- include "balancer-manager.labels" . | nindent 4 }}
    {{- /* Without the policies, this role would let its holders scale any kind that we can. */}}
    {{- if .Values.admissionPolicy.enabled }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- end }}
rules:
  - apiGroups: [balancer.x-k8s.io]
    resources: [balancers, spreads, spreadpolicies]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [balancer.x-k8s.io]
    resources: [balancers/scale]
    verbs: [update, patch]
