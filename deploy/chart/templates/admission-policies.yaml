{{- if .Values.admissionPolicy.enabled }}
{{- /*
A policy can afford 28 authorization checks, and one expression two. A workload takes up to four
(update or patch, of its scale or of itself), so there are seven slots.
*/}}
{{- $slots := 7 }}
{{- $resources := dict }}
{{- range include "balancer-manager.targetKinds" . | fromYamlArray }}
{{- $_ := set $resources (printf "%s/%s" .group (lower .kind)) .resource }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ "balancers.balancer.x-k8s.io") | nindent 2 }}
spec:
  {{- include "balancer-manager.policyMatch" "balancers" | nindent 2 }}
  variables:
    - name: references
      expression: >-
        object.spec.targets.map(t, {
          'group': t.scaleTargetRef.?apiVersion.orValue('').find('^[^/]*/').replace('/', ''),
          'kind': t.scaleTargetRef.kind.lowerAscii(),
          'name': string(t.scaleTargetRef.name)})
    - name: knownResources
      expression: >-
        {{ toJson $resources }}
    # Each target as GROUP/RESOURCE. A policy cannot read discovery, so any other kind is taken to
    # have its English plural. Where it has not, only a wildcard grants that resource.
    - name: resources
      expression: >-
        variables.references.map(r, r.group + '/' + variables.knownResources[?(r.group + '/' + r.kind)].orValue(
          r.kind.matches('(s|x|ch|sh)$') ? r.kind + 'es' :
          r.kind.matches('[^aeiou]y$') ? r.kind.substring(0, size(r.kind) - 1) + 'ies' :
          r.kind + 's'))
    - name: distinctResources
      expression: variables.resources.transformList(i, r, variables.resources.indexOf(r) == i, r)
    # What to check, as [GROUP, RESOURCE, NAME]: each workload if they fit the slots, or else all
    # workloads of each kind, or else all workloads.
    - name: subjects
      expression: >-
        size(variables.resources) <= {{ $slots }} ?
          variables.resources.transformList(i, r, r.split('/', 2) + [variables.references[i].name]) :
        size(variables.distinctResources) <= {{ $slots }} ?
          variables.distinctResources.map(r, r.split('/', 2) + ['']) :
        [['*', '*', '']]
    - name: refusals
      expression: >-
        variables.subjects.map(s, 'spec.targets: ' + request.userInfo.username + ' may not scale ' + (
          s[1] == '*' ? 'every kind of workload, as is needed for more than {{ $slots }} kinds of target' :
          (s[2] == '' ? 'all ' : '') + s[1] + (s[0] == '' ? '' : '.' + s[0]) +
          (s[2] == '' ? ', as is needed for more than {{ $slots }} targets' : ' "' + s[2] + '"')) +
          '; grant update or patch on ' + s[1] + '/scale in namespace ' + request.namespace)
    {{- range until $slots }}
    - name: mayScale{{ . }}
      expression: >-
        [variables.subjects[{{ . }}]].all(s, ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).subresource('scale').namespace(request.namespace).name(s[2]).check(verb).allowed()))
    {{- end }}
  # Whoever may change a workload may scale it. That is not so for our own kinds, whose changes
  # these policies guard.
  validations:
    {{- range until $slots }}
    - expression: >-
        size(variables.subjects) <= {{ . }} || variables.mayScale{{ . }} ||
        [variables.subjects[{{ . }}]].all(s, s[0] != 'balancer.x-k8s.io' && ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).namespace(request.namespace).name(s[2]).check(verb).allowed()))
      messageExpression: string(variables.refusals[{{ . }}])
      message: "spec.targets: you must be allowed to scale every target"
      reason: Forbidden
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ "spreads.balancer.x-k8s.io") | nindent 2 }}
spec:
  {{- include "balancer-manager.policyMatch" "spreads" | nindent 2 }}
    {{- if .Values.controllers.spreadPolicy.enabled }}
    # The author of the SpreadPolicy has been checked, so the manager needs no permission to change workloads.
    - name: is-not-kept-by-a-spread-policy
      expression: >-
        request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "balancer-manager.identity" (list $ "spread-policy-controller") }}' ||
        !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'SpreadPolicy')
    {{- end }}
  variables:
    - name: workload
      expression: >-
        object.spec.workloadRef.?kind.orValue('Deployment') == 'Rollout' ? ['argoproj.io', 'rollouts'] : ['apps', 'deployments']
  # Being allowed to scale is not enough: a pool can change its pods as the workload's template can.
  validations:
    - expression: >-
        ['update', 'patch'].exists(verb, authorizer.group(variables.workload[0]).resource(variables.workload[1])
          .namespace(request.namespace).name(object.spec.workloadRef.name).check(verb).allowed())
      messageExpression: >-
        'spec.workloadRef: ' + request.userInfo.username + ' may not change ' + variables.workload[1] + '.' + variables.workload[0] +
        ' "' + object.spec.workloadRef.name + '"; grant update or patch on ' + variables.workload[1] + ' in namespace ' + request.namespace
      message: "spec.workloadRef: you must be allowed to change the workload"
      reason: Forbidden
{{- range list "balancers" "spreads" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ (printf "%s.balancer.x-k8s.io" .)) | nindent 2 }}
spec:
  policyName: {{ . }}.balancer.x-k8s.io
  validationActions: [Deny]
{{- end }}
{{- end }}

{{- /* Which requests a policy checks. Takes the resource. Subresources do not match, so an HPA needs only /scale. */}}
{{- define "balancer-manager.policyMatch" -}}
failurePolicy: Fail
matchConstraints:
  resourceRules:
    - apiGroups: [balancer.x-k8s.io]
      apiVersions: ["*"]
      resources: [{{ . }}]
      operations: [CREATE, UPDATE]
matchConditions:
  - name: does-more-than-scale-allows
    expression: >-
      oldObject == null ||
      {{- if eq . "balancers" }}
      {{- /* These two marks make a Balancer one that a Spread's migration empties into its Deployment. */}}
      object.metadata.?annotations[?'balancer.x-k8s.io/source'].orValue('') !=
        oldObject.metadata.?annotations[?'balancer.x-k8s.io/source'].orValue('') ||
      object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) &&
        !oldObject.metadata.?ownerReferences.orValue([]).exists(old, old.?controller.orValue(false) && old.uid == owner.uid)) ||
      {{- end }}
      object.spec != oldObject.spec && (
        dyn(object.spec).transformMap(k, v, k != 'replicas', v) != dyn(oldObject.spec).transformMap(k, v, k != 'replicas', v) ||
        {{- if eq . "balancers" }}
        !['update', 'patch'].exists(verb, authorizer.requestResource.subresource('scale').check(verb).allowed()))
        {{- else }}
        {{- /* The migration removes a Spread's replicas. */}}
        'replicas' in dyn(object.spec).transformMap(k, v, true))
        {{- end }}
{{- end }}
