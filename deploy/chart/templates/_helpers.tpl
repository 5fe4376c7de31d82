{{/* The manager is a singleton with cluster-wide roles, so no name depends on the release's. */}}

{{- define "balancer-manager.selectorLabels" -}}
app.kubernetes.io/name: balancer-manager
{{- end }}

{{- define "balancer-manager.labels" -}}
{{ include "balancer-manager.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of a cluster-scoped object. Takes (list $ NAME). */}}
{{- define "balancer-manager.clusterMetadata" -}}
name: {{ index . 1 }}
labels:
  {{- include "balancer-manager.labels" (first .) | nindent 2 }}
{{- end }}

{{/* The metadata of an object in the manager's namespace. Takes (list $ NAME). */}}
{{- define "balancer-manager.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "balancer-manager.clusterMetadata" . }}
{{- end }}

{{/* The enabled controllers as --controllers takes them: logLevel is log-level-controller. */}}
{{- define "balancer-manager.controllers" -}}
{{- $names := list }}
{{- range $key, $controller := .Values.controllers }}
{{- if $controller.enabled }}
{{- $names = append $names (printf "%s-controller" (kebabcase $key)) }}
{{- end }}
{{- end }}
{{- join "," $names | required "enable at least one entry of controllers" }}
{{- end }}

{{/* The ServiceAccount that a controller acts as. Takes (list $ CONTROLLER). */}}
{{- define "balancer-manager.identity" -}}
{{ ternary (index . 1) "balancer-manager" (first .).Values.useServiceAccountCredentials }}
{{- end }}

{{/* Binds a role to a ServiceAccount, under the role's name. Takes (list $ Role|ClusterRole NAME ACCOUNT). */}}
{{- define "balancer-manager.binding" -}}
{{- $root := first . }}
{{- $kind := index . 1 }}
{{- $name := index . 2 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include (ternary "balancer-manager.metadata" "balancer-manager.clusterMetadata" (eq $kind "Role")) (list $root $name) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ index . 3 }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}

{{/* The kinds that Balancers may target without an aggregated role of the user's own. */}}
{{- define "balancer-manager.targetKinds" -}}
- {group: apps, kind: Deployment, resource: deployments}
- {group: apps, kind: ReplicaSet, resource: replicasets}
- {group: apps, kind: StatefulSet, resource: statefulsets}
- {group: "", kind: ReplicationController, resource: replicationcontrollers}
- {group: balancer.x-k8s.io, kind: Balancer, resource: balancers}
{{- range .Values.controllers.balancer.extraTargetKinds }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* The metadata of an object that another tool finds by its labels. Takes (list $ NAME LABELS). */}}
{{- define "balancer-manager.labelledMetadata" -}}
{{- $metadata := include "balancer-manager.metadata" . | fromYaml }}
{{- merge $metadata (dict "labels" (index . 2)) | toYaml }}
{{- end }}

{{/* The annotations that keep Helm, Argo CD and Flux from deleting an object. */}}
{{- define "balancer-manager.keep" -}}
argocd.argoproj.io/sync-options: Delete=false,Prune=false
helm.sh/resource-policy: keep
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}
