{{- if .Values.admissionPolicy.enabled }}
{{- $name := "evacuations.balancer.x-k8s.io" }}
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
        resources: [evacuations]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    # The garbage collector deletes an Evacuation whose owner has gone.
    - name: adds-or-removes-taints
      expression: >-
        request.operation != 'UPDATE' || object.spec != oldObject.spec ||
        object.metadata.?ownerReferences.orValue([]) != oldObject.metadata.?ownerReferences.orValue([])
  # It covers nodes that do not exist yet, so permission on some nodes by name is not enough.
  validations:
    - expression: "['update', 'patch'].exists(verb, authorizer.group('').resource('nodes').check(verb).allowed())"
      messageExpression: request.userInfo.username + ' may not taint nodes, as an Evacuation does; grant update or patch on all nodes'
      message: you must be allowed to taint nodes
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "balancer-manager.clusterMetadata" (list $ $name) | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
