{{- if .Values.controllers.spreadPolicy.enabled }}
{{- $identity := include "balancer-manager.identity" (list $ "spread-policy-controller") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ "balancer-manager:spread-policy-controller") | nindent 2 }}
rules:
  - apiGroups: [balancer.x-k8s.io]
    resources: [spreadpolicies, balancers]
    verbs: [list, watch]
  - apiGroups: [balancer.x-k8s.io]
    resources: [spreadpolicies/status]
    verbs: [update]
  - apiGroups: [balancer.x-k8s.io]
    resources: [spreads]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list, watch]
---
{{ include "balancer-manager.binding" (list $ "ClusterRole" "balancer-manager:spread-policy-controller" $identity) }}
{{- end }}
