{{- if .Values.admissionPolicy.enabled }}
{{- /* A policy can afford 28 authorization checks, and a namespace takes up to four. */}}
{{- $slots := 7 }}
{{- $name := "spreadpolicies.balancer.x-k8s.io" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ $name) | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [balancer.x-k8s.io]
        apiVersions: ["*"]
        resources: [spreadpolicies]
        operations: [CREATE, UPDATE, DELETE]
  variables:
    # A change also affects the workloads that the policy had before.
    - name: specs
      expression: "[dyn(object), dyn(oldObject)].filter(o, o != null).map(o, o.spec)"
    # The namespaces that each spec names. Any namespace can be given other labels, so those stand for all: ''.
    - name: named
      expression: >-
        variables.specs.map(s, s.namespaceSelector).map(s,
          s.?matchLabels[?'kubernetes.io/metadata.name'].optMap(name, [name]).orValue(
            s.?matchExpressions.orValue([]).filter(e, e.key == 'kubernetes.io/metadata.name' && e.operator == 'In').map(e, e.values)[?0].orValue([''])))
    - name: allNamed
      expression: variables.named[0] + variables.named[?1].orValue([]).filter(name, !(name in variables.named[0]))
    - name: namespaces
      expression: "'' in variables.allNamed || size(variables.allNamed) > {{ $slots }} ? [''] : variables.allNamed"
  validations:
    {{- range $kind, $resource := dict "Deployment" (list "deployments" "apps") "Rollout" (list "rollouts" "argoproj.io") }}
    {{- range until $slots }}
    - expression: >-
        size(variables.namespaces) <= {{ . }} || !variables.specs.exists(s, '{{ $kind }}' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('{{ last $resource }}').resource('{{ first $resource }}').namespace(variables.namespaces[{{ . }}]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all {{ join "." $resource }} in ' +
        (variables.namespaces[{{ . }}] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[{{ . }}]) +
        '; grant update or patch on {{ first $resource }} there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    {{- end }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ $name) | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
