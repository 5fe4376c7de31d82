{{- if .Values.controllers.balancer.enabled }}
{{- $identity := include "balancer-manager.identity" (list $ "balancer-controller") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ "balancer-manager:balancer-controller") | nindent 2 }}
rules:
  - apiGroups: [balancer.x-k8s.io]
    resources: [balancers/status]
    verbs: [update]
  - apiGroups: [balancer.x-k8s.io]
    resources: [evacuations]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  {{- range include "balancer-manager.targetKinds" . | fromYamlArray }}
  - apiGroups: [{{ .group | quote }}]
    resources: [{{ .resource }}]
    verbs: [get, list, watch]
  - apiGroups: [{{ .group | quote }}]
    resources: [{{ .resource }}/scale]
    verbs: [get, update]
  {{- end }}
---
{{ include "balancer-manager.binding" (list $ "ClusterRole" "balancer-manager:balancer-controller" $identity) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ "balancer-manager:balancer-controller:targets") | nindent 2 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        balancer.x-k8s.io/aggregate-to-balancer-controller: "true"
---
{{ include "balancer-manager.binding" (list $ "ClusterRole" "balancer-manager:balancer-controller:targets" $identity) }}
{{- end }}
