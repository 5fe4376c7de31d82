{{- if .Values.controllers.evacuation.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ "balancer-manager:evacuation-controller") | nindent 2 }}
rules:
  - apiGroups: [balancer.x-k8s.io]
    resources: [balancers, evacuations, spreads]
    verbs: [list, watch]
  - apiGroups: [balancer.x-k8s.io]
    resources: [evacuations/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
{{ include "balancer-manager.binding" (list $ "ClusterRole" "balancer-manager:evacuation-controller" (include "balancer-manager.identity" (list $ "evacuation-controller"))) }}
{{- end }}
