{{- if .Values.controllers.spread.enabled }}
{{- $identity := include "balancer-manager.identity" (list $ "spread-controller") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ "balancer-manager:spread-controller") | nindent 2 }}
rules:
  - apiGroups: [balancer.x-k8s.io]
    resources: [evacuations, spreads]
    verbs: [list, watch]
  - apiGroups: [balancer.x-k8s.io]
    resources: [spreads/status]
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, create, patch, delete]
  # An extra pod is handed over to its ReplicaSet.
  - apiGroups: [apps]
    resources: [replicasets/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [balancer-manager]
    verbs: [get, list, watch, update]
---
{{ include "balancer-manager.binding" (list $ "ClusterRole" "balancer-manager:spread-controller" $identity) }}
{{- if .Values.controllers.spread.migration }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ "balancer-manager:spread-migration") | nindent 2 }}
rules:
  - apiGroups: [balancer.x-k8s.io]
    resources: [spreads]
    verbs: [get, patch]
  - apiGroups: [balancer.x-k8s.io]
    resources: [balancers]
    verbs: [get, create, update, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [delete]
  # The admission policy asks this of whoever writes a Balancer.
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [update]
---
{{ include "balancer-manager.binding" (list $ "ClusterRole" "balancer-manager:spread-migration" $identity) }}
{{- end }}
{{- end }}
