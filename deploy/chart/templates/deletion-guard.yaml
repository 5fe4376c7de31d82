{{- if .Values.admissionPolicy.enabled }}
{{- /*
`kubectl delete -f` heeds no mark that keeps an object, and a CRD or a namespace takes all its
objects with it. This policy refuses that. No policy can protect a policy, so its finalizer keeps it
in force when the same command deletes it. kubectl does not wait for it, as the refusal is an error.
*/}}
{{- $metadata := dict "name" "crds.balancer.x-k8s.io" "finalizers" (list "balancer.x-k8s.io/keep") "annotations" (include "balancer-manager.keep" . | fromYaml) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        resources: [customresourcedefinitions]
        resourceNames: [balancers.balancer.x-k8s.io, evacuations.balancer.x-k8s.io, spreads.balancer.x-k8s.io, spreadpolicies.balancer.x-k8s.io]
        operations: [DELETE]
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        resourceNames: [{{ .Release.Namespace | quote }}]
        operations: [DELETE]
  validations:
    - expression: "!oldObject.metadata.?annotations[?'helm.sh/resource-policy'].hasValue()"
      messageExpression: >-
        'this ' + (request.resource.resource == 'namespaces' ? 'namespace' : 'CRD') + ' is kept, since all its objects would go with it. ' +
        'To delete it anyway, first remove its annotation helm.sh/resource-policy'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $metadata.name }}
  validationActions: [Deny]
{{- end }}
