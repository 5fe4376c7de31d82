apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "balancer-manager.metadata" (list $ "balancer-manager") | nindent 2 }}
{{- $accounts := splitList "," (include "balancer-manager.controllers" .) }}
{{- if .Values.useServiceAccountCredentials }}
{{- range $accounts }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "balancer-manager.metadata" (list $ .) | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "balancer-manager.metadata" (list $ "balancer-manager") | nindent 2 }}
rules:
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [balancer-manager]
    verbs: [get, update]
  {{- if .Values.useServiceAccountCredentials }}
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [{{ join ", " $accounts }}]
    verbs: [create]
  {{- end }}
---
{{ include "balancer-manager.binding" (list $ "Role" "balancer-manager" "balancer-manager") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ "balancer-manager") | nindent 2 }}
rules:
  # The API server authenticates and authorizes whoever asks for /metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Shared informers act as the manager, whichever controller asks for them.
  {{- if or .Values.controllers.balancer.enabled .Values.controllers.spread.enabled .Values.controllers.evacuation.enabled }}
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  {{- end }}
---
{{ include "balancer-manager.binding" (list $ "ClusterRole" "balancer-manager" "balancer-manager") }}
{{- if or .Values.controllers.balancer.enabled .Values.controllers.spread.enabled }}
{{- $name := "balancer-manager:node-leases" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: kube-node-lease
  {{- include "balancer-manager.clusterMetadata" (list $ $name) | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch]
---
{{- $binding := include "balancer-manager.binding" (list $ "Role" $name "balancer-manager") | fromYaml }}
{{- $_ := set $binding.metadata "namespace" "kube-node-lease" }}
{{ toYaml $binding }}
{{- end }}
