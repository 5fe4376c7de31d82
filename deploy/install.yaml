# Generated from deploy/chart by `make generate`. DO NOT EDIT.
apiVersion: v1
kind: Namespace
metadata:
  name: balancer-system
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Source: balancer-manager/templates/deletion-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  finalizers:
  - balancer.x-k8s.io/keep
  name: crds.balancer.x-k8s.io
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
        resourceNames: ["balancer-system"]
        operations: [DELETE]
  validations:
    - expression: "!oldObject.metadata.?annotations[?'helm.sh/resource-policy'].hasValue()"
      messageExpression: >-
        'this ' + (request.resource.resource == 'namespaces' ? 'namespace' : 'CRD') + ' is kept, since all its objects would go with it. ' +
        'To delete it anyway, first remove its annotation helm.sh/resource-policy'
      reason: Forbidden
---
# Source: balancer-manager/templates/deletion-guard.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  finalizers:
  - balancer.x-k8s.io/keep
  name: crds.balancer.x-k8s.io
spec:
  policyName: crds.balancer.x-k8s.io
  validationActions: [Deny]
---
# Source: balancer-manager/templates/priorityclass.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: balancer-manager
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
value: 1000000000
description: Keeps balancer-manager running when capacity is short, which is when it is needed.
---
# Source: balancer-manager/templates/poddisruptionbudget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "balancer-system"
  name: balancer-manager
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: balancer-manager
---
# Source: balancer-manager/templates/rbac/manager.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "balancer-system"
  name: balancer-manager
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
---
# Source: balancer-manager/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    controller-gen.kubebuilder.io/version: v0.23.0
  name: balancers.balancer.x-k8s.io
spec:
  group: balancer.x-k8s.io
  names:
    kind: Balancer
    listKind: BalancerList
    plural: balancers
    singular: balancer
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.policy.policyName
      name: Policy
      type: string
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.replicas
      name: Current
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.unplacedReplicas
      name: Unplaced
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Balancer spreads one replica count over several workloads, and keeps that many pods Ready when
          some of the workloads fail.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says how many replicas to run, and how to divide them.
            properties:
              policy:
                description: policy divides the replicas among the targets.
                properties:
                  fallback:
                    description: |-
                      fallback runs a stand-in in another target for each replica that does not work. Without it,
                      there are no stand-ins.
                    properties:
                      maxProbes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          maxProbes is how many probe pods a failed target keeps once its stand-ins are Ready. These are
                          ordinary pods, unrelated to readiness probes. They ask the node autoscaler for capacity, and show
                          when the target has recovered. A percentage is of the blocked replicas, and rounds up. The default is 1.
                        maxLength: 11
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: 'must be a number from 1 to 2147483647, or a percentage
                            from 1% to 100%: without a probe pod, a target could never
                            show that it has recovered'
                          rule: 'type(self) == int ? self >= 1 && self <= 2147483647
                            : self.matches(''^(100|[1-9][0-9]?)%$'')'
                      onDrain:
                        description: |-
                          onDrain starts stand-ins for pods on nodes that are cordoned or being drained. Without it, they
                          start only when a pod of the same target is unschedulable.
                        type: boolean
                      stabilizationSeconds:
                        description: |-
                          stabilizationSeconds is how long a recovered pod must be Ready before its stand-in goes.
                          The default is 30.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      startupTimeoutSeconds:
                        default: 600
                        description: |-
                          startupTimeoutSeconds is how long a replica may take to get a pod that is Ready, the time to
                          schedule it included. The default is 600. The Go client always sends it, so set it there.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      unreadyTimeoutSeconds:
                        description: |-
                          unreadyTimeoutSeconds is how long a pod that was Ready may be not Ready. If it flaps,
                          that time adds up until it has stayed Ready for 30 seconds. The default is 30.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      unschedulableTimeoutSeconds:
                        description: unschedulableTimeoutSeconds is how long a pod
                          may be unschedulable. The default is 120.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                    type: object
                  policyName:
                    description: policyName is priority, proportional or tiered.
                    enum:
                    - priority
                    - proportional
                    - tiered
                    type: string
                  priorities:
                    description: priorities configures the priority policy.
                    properties:
                      targetOrder:
                        description: |-
                          targetOrder lists target names. Each target fills to its maxReplicas before the next gets
                          any. A target that is not listed gets only its minReplicas.
                        items:
                          maxLength: 253
                          type: string
                        maxItems: 128
                        minItems: 2
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: must not repeat an entry
                          rule: self.all(i, name, self.indexOf(name) == i)
                    required:
                    - targetOrder
                    type: object
                  proportions:
                    description: proportions configures the proportional policy.
                    properties:
                      targetProportions:
                        additionalProperties:
                          description: Weight is a target's share of replicas, relative
                            to the other weights beside it.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        description: |-
                          targetProportions maps target names to weights. A target without a weight gets only its
                          minReplicas. A Balancer rounds in favour of the larger weights (D'Hondt), and then of the
                          first name. A Spread rounds to the nearest.
                        maxProperties: 128
                        minProperties: 2
                        type: object
                        x-kubernetes-validations:
                        - message: at least one weight must be above 0
                          rule: self.exists(n, self[n] > 0)
                    required:
                    - targetProportions
                    type: object
                  tiers:
                    description: tiers configures the tiered policy. A tier fills
                      to its cap before the next gets any.
                    items:
                      description: Tier is one step of the tiered policy.
                      properties:
                        maxReplicas:
                          description: maxReplicas caps the tier. A target's minReplicas
                            counts in the first tier that names it.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        targetProportions:
                          additionalProperties:
                            description: Weight is a target's share of replicas, relative
                              to the other weights beside it.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                          description: |-
                            targetProportions maps target names to weights, which divide only this tier's replicas.
                            Rounding is to the nearest (Webster), and ties differ from one object to the next.
                          maxProperties: 128
                          minProperties: 1
                          type: object
                          x-kubernetes-validations:
                          - message: at least one weight must be above 0
                            rule: self.exists(n, self[n] > 0)
                      required:
                      - targetProportions
                      type: object
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - policyName
                type: object
                x-kubernetes-validations:
                - fieldPath: .priorities
                  message: is required when policyName is priority
                  reason: FieldValueRequired
                  rule: self.policyName != 'priority' || has(self.priorities)
                - fieldPath: .proportions
                  message: is required when policyName is proportional
                  reason: FieldValueRequired
                  rule: self.policyName != 'proportional' || has(self.proportions)
                - fieldPath: .tiers
                  message: is required when policyName is tiered
                  reason: FieldValueRequired
                  rule: self.policyName != 'tiered' || has(self.tiers)
              replicas:
                description: |-
                  replicas is the number of pods to run over all targets. Without it, the Balancer adopts the
                  targets' current total and writes it here.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              selector:
                description: selector matches the pods of all targets, and no others.
                  An HPA reads their metrics by it.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: must not be empty
                  rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions)
                    && size(self.matchExpressions) > 0)
              strategy:
                description: strategy limits the surplus and the unavailable pods
                  while replicas move between targets.
                properties:
                  maxSurge:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      maxSurge is how many pods above the replicas may be on working nodes, as stand-ins or during a
                      move. A percentage rounds up. The default is 100%.
                    maxLength: 11
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0 to 2147483647, or a percentage
                        below 10000%
                      rule: 'type(self) == int ? self >= 0 && self <= 2147483647 :
                        self.matches(''^(0|[1-9][0-9]{0,3})%$'')'
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      maxUnavailable is how far below the replicas a move may take the available pods. A percentage
                      rounds down. The default is 0.
                    maxLength: 11
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0 to 2147483647, or a percentage
                        up to 100%
                      rule: 'type(self) == int ? self >= 0 && self <= 2147483647 :
                        self.matches(''^(100|[1-9]?[0-9])%$'')'
                type: object
                x-kubernetes-validations:
                - fieldPath: .maxUnavailable
                  message: must be above 0 when maxSurge is 0
                  rule: '!has(self.maxSurge) || !(string(self.maxSurge) in [''0'',
                    ''0%'']) || (has(self.maxUnavailable) && !(string(self.maxUnavailable)
                    in [''0'', ''0%'']))'
              suspend:
                description: suspend stops all writes to the targets. Status still
                  shows what would be done.
                type: boolean
              targets:
                description: targets are the workloads that share the replicas.
                items:
                  description: BalancerTarget is one workload of a Balancer.
                  properties:
                    maxReplicas:
                      description: |-
                        maxReplicas is what the target gets at most. Lowering it applies at once, even at the cost
                        of Ready pods.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    minReplicas:
                      description: minReplicas is what the target gets at least, whatever
                        the policy and the total.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    name:
                      description: name identifies the target in the policy and in
                        status.
                      maxLength: 253
                      minLength: 1
                      type: string
                    scaleTargetRef:
                      description: scaleTargetRef is a workload with a scale subresource,
                        in the Balancer's namespace.
                      properties:
                        apiVersion:
                          description: apiVersion gives the workload's API group,
                            as in "apps/v1". The version is not used.
                          maxLength: 317
                          type: string
                        kind:
                          description: kind is the workload's kind, in any case.
                          maxLength: 63
                          minLength: 1
                          type: string
                        name:
                          description: name is the workload's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: must be the name of a workload, without '/',
                              '%' or '..'
                            rule: self != '.' && !self.contains('..') && !self.contains('/')
                              && !self.contains('%')
                      required:
                      - kind
                      - name
                      type: object
                  required:
                  - name
                  - scaleTargetRef
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .minReplicas
                    message: must not be above maxReplicas
                    rule: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas
                      <= self.maxReplicas'
                maxItems: 128
                minItems: 2
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: two targets must not have one workload as their scaleTargetRef
                  rule: '[self.map(t, t.scaleTargetRef.name + ''/'' + t.scaleTargetRef.kind.lowerAscii()
                    + ''/'' + (has(t.scaleTargetRef.apiVersion) ? t.scaleTargetRef.apiVersion.find(''.*/'')
                    : ''''))].all(ids, ids.all(i, id, ids.indexOf(id) == i))'
            required:
            - policy
            - selector
            - targets
            type: object
            x-kubernetes-validations:
            - fieldPath: .policy.priorities.targetOrder
              message: every entry must be the name of a target
              rule: '!has(self.policy.priorities) || self.policy.policyName != ''priority''
                || sets.contains(self.targets.map(t, t.name), self.policy.priorities.targetOrder)'
            - fieldPath: .policy.proportions.targetProportions
              message: every key must be the name of a target
              rule: '!has(self.policy.proportions) || self.policy.policyName != ''proportional''
                || sets.contains(self.targets.map(t, t.name), self.policy.proportions.targetProportions.map(n,
                n))'
            - fieldPath: .policy.tiers
              message: every key of targetProportions must be the name of a target
              rule: '!has(self.policy.tiers) || self.policy.policyName != ''tiered''
                || [self.targets.transformMapEntry(i, t, {t.name: true})].all(names,
                self.policy.tiers.all(tier, tier.targetProportions.all(n, n in names)))'
          status:
            description: status says what each target has, and why.
            properties:
              conditions:
                description: conditions are Balancing, Ready, Degraded and Contested.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              desiredReplicas:
                description: desiredReplicas is spec.replicas as it was last acted
                  on.
                format: int32
                type: integer
              drainingSince:
                description: drainingSince is when probe pods were paused to free
                  a disruption budget for a drain.
                format: date-time
                type: string
              halted:
                description: |-
                  halted is set while no target is scaled because the spec cannot be acted on. The counts are
                  then out of date. The condition Balancing says why.
                type: boolean
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              readyReplicas:
                description: readyReplicas is the number of Ready pods in all targets.
                format: int32
                type: integer
              replicas:
                description: replicas is the number of pods, counting a pod and its
                  stand-in or replacement as one.
                format: int32
                type: integer
              selector:
                description: selector is spec.selector as a string, for the scale
                  subresource.
                type: string
              targets:
                description: targets has an entry for each target, in the order of
                  the spec.
                items:
                  description: TargetStatus says what one target has, and why.
                  properties:
                    blockedReplicas:
                      description: blockedReplicas is the number of replicas that
                        are past their timeout, or on a dead node.
                      format: int32
                      type: integer
                    desiredReplicas:
                      description: desiredReplicas is the size that the target is
                        moving to, stand-ins and probe pods included.
                      format: int32
                      type: integer
                    history:
                      description: history holds the controller's timers, so that
                        a new leader continues them.
                      properties:
                        carrying:
                          description: carrying is set while the target keeps replicas
                            because their replacements are not available.
                          type: boolean
                        edits:
                          description: |-
                            edits counts recent changes that others made to the workload's replicas. They set the
                            backoff before the next one is reverted.
                          properties:
                            count:
                              description: count is the number of events.
                              format: int32
                              type: integer
                            last:
                              description: last is the time of the latest.
                              format: date-time
                              type: string
                          required:
                          - count
                          - last
                          type: object
                        failures:
                          description: failures counts the target's recent failures.
                            They delay the return of its share.
                          properties:
                            count:
                              description: count is the number of events.
                              format: int32
                              type: integer
                            last:
                              description: last is the time of the latest.
                              format: date-time
                              type: string
                          required:
                          - count
                          - last
                          type: object
                        fault:
                          description: fault is set while some of the target's replicas
                            need stand-ins.
                          properties:
                            cause:
                              description: cause is why the target failed.
                              type: string
                            recovering:
                              description: |-
                                recovering is set while the target has its share: when only a few of its pods do not work,
                                or on its way back from a failure.
                              type: boolean
                            silent:
                              description: silent is set while some of its pods are
                                in a zone whose nodes have stopped sending heartbeats.
                              type: boolean
                            since:
                              description: since is when it failed.
                              format: date-time
                              type: string
                            workingReplicas:
                              description: workingReplicas is how many of the target's
                                replicas work, and need no stand-in.
                              format: int32
                              type: integer
                          required:
                          - cause
                          - since
                          - workingReplicas
                          type: object
                        growing:
                          description: growing is set from a scale-up until the target's
                            new pods have started.
                          type: boolean
                        scheduling:
                          description: scheduling is the timer for replicas with no
                            scheduled pod. Recreating a pod does not reset it.
                          properties:
                            replicas:
                              description: replicas is how many have waited all that
                                time.
                              format: int32
                              type: integer
                            since:
                              description: since is when the wait began.
                              format: date-time
                              type: string
                          required:
                          - replicas
                          - since
                          type: object
                        starting:
                          description: starting is the timer for replicas with no
                            Ready pod. Recreating a pod does not reset it.
                          properties:
                            replicas:
                              description: replicas is how many have waited all that
                                time.
                              format: int32
                              type: integer
                            since:
                              description: since is when the wait began.
                              format: date-time
                              type: string
                          required:
                          - replicas
                          - since
                          type: object
                        unavailableSince:
                          description: unavailableSince is when the workload went
                            missing, or began to refuse reads or writes.
                          format: date-time
                          type: string
                      type: object
                    leavingReplicas:
                      description: leavingReplicas is the number of Ready pods on
                        nodes that are going away.
                      format: int32
                      type: integer
                    message:
                      description: message says the same in a sentence.
                      type: string
                    name:
                      description: name is the target's name in the spec.
                      type: string
                    readyReplicas:
                      description: readyReplicas is the number of Ready pods, leaving
                        ones included.
                      format: int32
                      type: integer
                    reason:
                      description: reason says in one word why the target has what
                        it has.
                      type: string
                    replicas:
                      description: replicas is what a Balancer's target is scaled
                        to, or how many pods a Spread's target has.
                      format: int32
                      type: integer
                    shareReplicas:
                      description: shareReplicas is what the policy gives the target
                        while all targets work.
                      format: int32
                      type: integer
                    standInReplicas:
                      description: standInReplicas is how many of desiredReplicas
                        run in place of replicas of other targets.
                      format: int32
                      type: integer
                    startingReplicas:
                      description: startingReplicas is the number of replicas that
                        are not Ready, and within their timeout.
                      format: int32
                      type: integer
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unplacedReplicas:
                description: |-
                  unplacedReplicas is the number of replicas, stand-ins included, for which no working target
                  has room.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.targets
          message: a Balancer cannot target itself
          optionalOldSelf: true
          rule: '!self.spec.targets.exists(t, t.scaleTargetRef.name == self.metadata.name
            && t.scaleTargetRef.kind.lowerAscii() == ''balancer'' && has(t.scaleTargetRef.apiVersion)
            && t.scaleTargetRef.apiVersion.startsWith(''balancer.x-k8s.io/'')) ||
            (oldSelf.hasValue() && oldSelf.value().spec.targets == self.spec.targets)'
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
# Source: balancer-manager/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    controller-gen.kubebuilder.io/version: v0.23.0
  name: evacuations.balancer.x-k8s.io
spec:
  group: balancer.x-k8s.io
  names:
    kind: Evacuation
    listKind: EvacuationList
    plural: evacuations
    singular: evacuation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.selector
      name: Selector
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.pods
      name: Pods
      type: integer
    - jsonPath: .status.uncoveredWorkloads
      name: Uncovered
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.expirationTime
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Evacuation moves the replicas of Spreads and Balancers off some nodes, and keeps them off, until it
          expires or is deleted. It taints those nodes, and any that join later. It evicts no other pod.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says which nodes to evacuate, and for how long.
            properties:
              expireAfter:
                description: |-
                  expireAfter is how long after its creation the Evacuation ends, as in 90m or 2h. Without it,
                  the Evacuation lasts until it is deleted.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, in hours, minutes and
                    seconds, as in 90m or 2h
                  rule: self.matches('^([0-9]+([.][0-9]+)?(h|m|s|ms))+$') && duration(self)
                    >= duration('1s')
              nodeSelector:
                description: nodeSelector matches the labels of the nodes to evacuate.
                  It must not be empty.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: must not be empty, which would select every node
                  rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions)
                    && size(self.matchExpressions) > 0)
                - message: an operator must be In or NotIn with values, or Exists
                    or DoesNotExist without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    has(e.values) && size(e.values) > 0 ? e.operator in [''In'', ''NotIn'']
                    : e.operator in [''Exists'', ''DoesNotExist''])'
            required:
            - nodeSelector
            type: object
          status:
            default:
              observedGeneration: -1
            description: status says what is still on the nodes.
            properties:
              conditions:
                description: conditions has Ready, which is true once no Spread or
                  Balancer depends on the nodes.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              expirationTime:
                description: expirationTime is when the Evacuation ends, or ended.
                format: date-time
                type: string
              nodes:
                description: nodes counts the nodes that are being evacuated.
                format: int32
                type: integer
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              pods:
                description: pods counts the pods that are still on them, apart from
                  DaemonSet and static pods.
                format: int32
                type: integer
              selector:
                description: selector is spec.nodeSelector as kubectl takes it.
                type: string
              uncovered:
                description: uncovered names up to 50 of those workloads, with Spreads
                  and Balancers first.
                items:
                  description: UncoveredWorkload would be short of pods if an Evacuation's
                    nodes failed now.
                  properties:
                    kind:
                      description: kind is Spread, Balancer, or the kind of a workload
                        that has neither.
                      type: string
                    message:
                      description: message says why those pods have no stand-ins.
                      maxLength: 512
                      type: string
                    name:
                      description: name is the object's name.
                      type: string
                    namespace:
                      description: namespace is the object's namespace.
                      type: string
                    pods:
                      description: pods counts its pods on the nodes.
                      format: int32
                      type: integer
                  required:
                  - kind
                  - message
                  - name
                  - namespace
                  - pods
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              uncoveredWorkloads:
                description: uncoveredWorkloads counts the workloads that still depend
                  on those pods.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: balancer-manager/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    controller-gen.kubebuilder.io/version: v0.23.0
  name: spreadpolicies.balancer.x-k8s.io
spec:
  group: balancer.x-k8s.io
  names:
    kind: SpreadPolicy
    listKind: SpreadPolicyList
    plural: spreadpolicies
    singular: spreadpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.matchedWorkloads
      name: Matched
      type: integer
    - jsonPath: .status.balancedWorkloads
      name: Balanced
      type: integer
    - jsonPath: .status.degradedWorkloads
      name: Degraded
      type: integer
    - jsonPath: .status.leftOutWorkloads
      name: Left out
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: SpreadPolicy keeps a Spread for each workload that it matches.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says which workloads to spread, and over which nodes.
            properties:
              namespaceSelector:
                description: |-
                  namespaceSelector selects namespaces by their labels. The empty selector, {}, selects all.
                  kube-system matches only if the selector names it, as a value of kubernetes.io/metadata.name.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - fieldPath: .matchExpressions
                  message: every operator must be In or NotIn with values, or Exists
                    or DoesNotExist without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator in (has(e.values) && size(e.values) > 0 ? [''In'',
                    ''NotIn''] : [''Exists'', ''DoesNotExist'']))'
              selector:
                description: selector selects workloads by their own labels, not those
                  of their pods. Without it, all match.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - fieldPath: .matchExpressions
                  message: every operator must be In or NotIn with values, or Exists
                    or DoesNotExist without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator in (has(e.values) && size(e.values) > 0 ? [''In'',
                    ''NotIn''] : [''Exists'', ''DoesNotExist'']))'
              template:
                description: template is the spec of each Spread, without its workloadRef.
                properties:
                  policy:
                    description: policy divides the replicas among the pools, and
                      says when a pool has failed.
                    properties:
                      fallback:
                        description: |-
                          fallback says when a target has failed. Without it, other targets stand in for a replica
                          that is not scheduled within 120 seconds, or not Ready within 600.
                        properties:
                          maxProbes:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              maxProbes is how many probe pods a failed target keeps once its stand-ins are Ready. These are
                              ordinary pods, unrelated to readiness probes. They ask the node autoscaler for capacity, and show
                              when the target has recovered. A percentage is of the blocked replicas, and rounds up. The default is 1.
                            maxLength: 11
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: 'must be a number from 1 to 2147483647, or
                                a percentage from 1% to 100%: without a probe pod,
                                a target could never show that it has recovered'
                              rule: 'type(self) == int ? self >= 1 && self <= 2147483647
                                : self.matches(''^(100|[1-9][0-9]?)%$'')'
                          onDrain:
                            description: |-
                              onDrain starts stand-ins for pods on nodes that are cordoned or being drained. Without it, they
                              start only when a pod of the same target is unschedulable.
                            type: boolean
                          stabilizationSeconds:
                            description: |-
                              stabilizationSeconds is how long a recovered pod must be Ready before its stand-in goes.
                              The default is 30.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                          startupTimeoutSeconds:
                            default: 600
                            description: |-
                              startupTimeoutSeconds is how long a replica may take to get a pod that is Ready, the time to
                              schedule it included. The default is 600. The Go client always sends it, so set it there.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                          unreadyTimeoutSeconds:
                            description: |-
                              unreadyTimeoutSeconds is how long a pod that was Ready may be not Ready. If it flaps,
                              that time adds up until it has stayed Ready for 30 seconds. The default is 30.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                          unschedulableTimeoutSeconds:
                            description: unschedulableTimeoutSeconds is how long a
                              pod may be unschedulable. The default is 120.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                        type: object
                      policyName:
                        description: policyName is priority, proportional or tiered.
                          Without it, the pools get equal shares.
                        enum:
                        - priority
                        - proportional
                        - tiered
                        type: string
                      priorities:
                        description: priorities configures the priority policy.
                        properties:
                          targetOrder:
                            description: |-
                              targetOrder lists target names. Each target fills to its maxReplicas before the next gets
                              any. A target that is not listed gets only its minReplicas.
                            items:
                              maxLength: 253
                              type: string
                            maxItems: 128
                            minItems: 2
                            type: array
                            x-kubernetes-list-type: atomic
                            x-kubernetes-validations:
                            - message: must not repeat an entry
                              rule: self.all(i, name, self.indexOf(name) == i)
                        required:
                        - targetOrder
                        type: object
                      proportions:
                        description: proportions configures the proportional policy.
                        properties:
                          targetProportions:
                            additionalProperties:
                              description: Weight is a target's share of replicas,
                                relative to the other weights beside it.
                              format: int32
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                            description: |-
                              targetProportions maps target names to weights. A target without a weight gets only its
                              minReplicas. A Balancer rounds in favour of the larger weights (D'Hondt), and then of the
                              first name. A Spread rounds to the nearest.
                            maxProperties: 128
                            minProperties: 2
                            type: object
                            x-kubernetes-validations:
                            - message: at least one weight must be above 0
                              rule: self.exists(n, self[n] > 0)
                        required:
                        - targetProportions
                        type: object
                      tiers:
                        description: tiers configures the tiered policy. A tier fills
                          to its cap before the next gets any.
                        items:
                          description: Tier is one step of the tiered policy.
                          properties:
                            maxReplicas:
                              description: maxReplicas caps the tier. A target's minReplicas
                                counts in the first tier that names it.
                              format: int32
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                            targetProportions:
                              additionalProperties:
                                description: Weight is a target's share of replicas,
                                  relative to the other weights beside it.
                                format: int32
                                maximum: 2147483647
                                minimum: 0
                                type: integer
                              description: |-
                                targetProportions maps target names to weights, which divide only this tier's replicas.
                                Rounding is to the nearest (Webster), and ties differ from one object to the next.
                              maxProperties: 128
                              minProperties: 1
                              type: object
                              x-kubernetes-validations:
                              - message: at least one weight must be above 0
                                rule: self.exists(n, self[n] > 0)
                          required:
                          - targetProportions
                          type: object
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .policyName
                      message: is required with priorities, proportions or tiers
                      reason: FieldValueRequired
                      rule: has(self.policyName) || !(has(self.priorities) || has(self.proportions)
                        || has(self.tiers))
                    - fieldPath: .priorities
                      message: is required when policyName is priority
                      reason: FieldValueRequired
                      rule: self.?policyName.orValue('none') != 'priority' || has(self.priorities)
                    - fieldPath: .proportions
                      message: is required when policyName is proportional
                      reason: FieldValueRequired
                      rule: self.?policyName.orValue('none') != 'proportional' ||
                        has(self.proportions)
                    - fieldPath: .tiers
                      message: is required when policyName is tiered
                      reason: FieldValueRequired
                      rule: self.?policyName.orValue('none') != 'tiered' || has(self.tiers)
                  pools:
                    description: pools are the sets of nodes that share the replicas.
                    items:
                      description: Pool is a set of nodes.
                      properties:
                        maxReplicas:
                          description: |-
                            maxReplicas is what the whole pool gets at most. When it is lowered, the pool shrinks as
                            pods become Ready elsewhere.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        minReplicas:
                          description: minReplicas is what the whole pool gets at
                            least, before the policy divides the rest.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        name:
                          description: name identifies the pool in the policy, in
                            status and in its pods' labels.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: must be lower-case letters, digits and '-', and
                              start and end with a letter or digit
                            rule: '!format.dns1123Label().validate(self).hasValue()'
                        nodeSelector:
                          additionalProperties:
                            description: LabelValue is the value of a label or of
                              a taint.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          description: nodeSelector is added to that of the pod template.
                            Where both have a key, the pool's wins.
                          maxProperties: 32
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a label key
                            rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                        patch:
                          description: |-
                            patch is a strategic merge patch for the pool's new pods. It may set metadata.labels,
                            metadata.annotations and spec.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        spreadBy:
                          description: |-
                            spreadBy is a node label, such as topology.kubernetes.io/zone. The pool gets a target for
                            each of its values, and they share the pool's replicas evenly.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label key
                            rule: '!format.qualifiedName().validate(self).hasValue()'
                        tolerations:
                          description: tolerations are added to those of the pod template.
                          items:
                            description: Toleration is a pod's toleration, with the
                              rules that the API server has for one.
                            properties:
                              effect:
                                description: effect is the taint's effect. Without
                                  it, all effects match.
                                enum:
                                - ""
                                - NoSchedule
                                - PreferNoSchedule
                                - NoExecute
                                type: string
                              key:
                                description: key is the taint's key. Without it, all
                                  keys match.
                                maxLength: 317
                                type: string
                                x-kubernetes-validations:
                                - message: must be a taint's key
                                  rule: size(self) == 0 || !format.qualifiedName().validate(self).hasValue()
                              operator:
                                description: operator is Equal, the default, or Exists.
                                enum:
                                - ""
                                - Equal
                                - Exists
                                type: string
                              tolerationSeconds:
                                description: tolerationSeconds is how long a pod stays
                                  on a node with a NoExecute taint.
                                format: int64
                                type: integer
                              value:
                                description: value is the taint's value.
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .operator
                              message: must be Exists when there is no key
                              rule: (has(self.key) && size(self.key) > 0) || (has(self.operator)
                                && self.operator == 'Exists')
                            - fieldPath: .value
                              message: must be empty when operator is Exists
                              rule: '!has(self.operator) || self.operator != ''Exists''
                                || !has(self.value) || size(self.value) == 0'
                            - fieldPath: .effect
                              message: must be NoExecute when tolerationSeconds is
                                set
                              rule: '!has(self.tolerationSeconds) || (has(self.effect)
                                && self.effect == ''NoExecute'')'
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                        values:
                          description: |-
                            values lists the values of spreadBy, for a pool that scales from zero. Without it they come
                            from the nodes that the pool's pods can run on.
                          items:
                            description: LabelValue is the value of a label or of
                              a taint.
                            maxLength: 63
                            minLength: 1
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 63
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .minReplicas
                        message: must not be above maxReplicas
                        rule: '!has(self.minReplicas) || !has(self.maxReplicas) ||
                          self.minReplicas <= self.maxReplicas'
                      - fieldPath: .spreadBy
                        message: is required when values are listed
                        reason: FieldValueRequired
                        rule: '!has(self.values) || has(self.spreadBy)'
                      - fieldPath: .spreadBy
                        message: must not also be a key of nodeSelector
                        rule: '!has(self.spreadBy) || !has(self.nodeSelector) || !(self.spreadBy
                          in self.nodeSelector)'
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                    x-kubernetes-validations:
                    - message: must not make more than 63 targets, one for each pool
                        and value
                      rule: 'self.map(p, has(p.values) ? size(p.values) : 1).sum()
                        <= 63'
                  strategy:
                    description: |-
                      strategy limits the extra and the unavailable pods while replicas move between targets.
                      Percentages are of the workload's replicas.
                    properties:
                      maxSurge:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          maxSurge is how many pods above the replicas may be on working nodes, as stand-ins or during a
                          move. A percentage rounds up. The default is 100%.
                        maxLength: 11
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number from 0 to 2147483647, or a percentage
                            below 10000%
                          rule: 'type(self) == int ? self >= 0 && self <= 2147483647
                            : self.matches(''^(0|[1-9][0-9]{0,3})%$'')'
                      maxUnavailable:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          maxUnavailable is how far below the replicas a move may take the available pods. A percentage
                          rounds down. The default is 0.
                        maxLength: 11
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number from 0 to 2147483647, or a percentage
                            up to 100%
                          rule: 'type(self) == int ? self >= 0 && self <= 2147483647
                            : self.matches(''^(100|[1-9]?[0-9])%$'')'
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .maxUnavailable
                      message: must be above 0 when maxSurge is 0
                      rule: '!has(self.maxSurge) || !(string(self.maxSurge) in [''0'',
                        ''0%'']) || (has(self.maxUnavailable) && !(string(self.maxUnavailable)
                        in [''0'', ''0%'']))'
                required:
                - pools
                type: object
                x-kubernetes-validations:
                - fieldPath: .policy.priorities.targetOrder
                  message: every entry must be the name of a pool
                  rule: '!has(self.policy) || !has(self.policy.priorities) || self.policy.?policyName.orValue(''none'')
                    != ''priority'' || self.policy.priorities.targetOrder.all(n, self.pools.exists(p,
                    p.name == n))'
                - fieldPath: .policy.proportions.targetProportions
                  message: every key must be the name of a pool
                  rule: '!has(self.policy) || !has(self.policy.proportions) || self.policy.?policyName.orValue(''none'')
                    != ''proportional'' || self.policy.proportions.targetProportions.all(n,
                    self.pools.exists(p, p.name == n))'
                - fieldPath: .policy.tiers
                  message: every key of targetProportions must be the name of a pool
                  rule: '!has(self.policy) || !has(self.policy.tiers) || self.policy.?policyName.orValue(''none'')
                    != ''tiered'' || self.policy.tiers.all(tier, tier.targetProportions.all(n,
                    self.pools.exists(p, p.name == n)))'
              workloadKinds:
                default:
                - Deployment
                description: 'workloadKinds lists the kinds that match: Deployment,
                  which is the default, and Argo''s Rollout.'
                items:
                  enum:
                  - Deployment
                  - Rollout
                  type: string
                maxItems: 2
                minItems: 1
                type: array
                x-kubernetes-list-type: set
            required:
            - namespaceSelector
            - template
            type: object
          status:
            default:
              observedGeneration: -1
            description: status counts the workloads, and says which are left out.
            properties:
              balancedWorkloads:
                description: |-
                  balancedWorkloads is the number of workloads whose pods are all available, and split as the
                  template says.
                format: int32
                type: integer
              conditions:
                description: conditions are Ready, Stalled, Degraded and Overlapping.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              degradedWorkloads:
                description: degradedWorkloads is the number of workloads whose Spread
                  is Degraded.
                format: int32
                type: integer
              leftOut:
                description: leftOut groups those workloads by reason.
                items:
                  description: LeftOutGroup has the workloads that a policy leaves
                    out for one reason.
                  properties:
                    count:
                      description: count is how many there are.
                      format: int32
                      type: integer
                    reason:
                      description: |-
                        reason is SystemNamespace, Manager, OptedOut, OwnSpread, BalancerTarget, PlacementConflict,
                        OtherPolicy, NameTaken or SpreadRefused.
                      type: string
                    workloads:
                      description: workloads lists the first 50, by namespace and
                        name.
                      items:
                        description: LeftOutWorkload names a workload that a policy
                          leaves out.
                        properties:
                          kind:
                            description: kind is Deployment or Rollout.
                            type: string
                          message:
                            description: message says why it is left out.
                            type: string
                          name:
                            description: name is the workload's name.
                            type: string
                          namespace:
                            description: namespace is the workload's namespace.
                            type: string
                        required:
                        - kind
                        - message
                        - name
                        - namespace
                        type: object
                      maxItems: 50
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - count
                  - reason
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - reason
                x-kubernetes-list-type: map
              leftOutWorkloads:
                description: leftOutWorkloads is the number of workloads that match,
                  and get no Spread from this policy.
                format: int32
                type: integer
              matchedWorkloads:
                description: matchedWorkloads is the number of workloads that the
                  selectors match, those left out included.
                format: int32
                type: integer
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status describes. It is -1 until
                  the controller has seen the policy, so that no tool takes a new one for healthy.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: balancer-manager/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    controller-gen.kubebuilder.io/version: v0.23.0
  name: spreads.balancer.x-k8s.io
spec:
  group: balancer.x-k8s.io
  names:
    kind: Spread
    listKind: SpreadList
    plural: spreads
    singular: spread
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workloadRef.name
      name: Workload
      type: string
    - jsonPath: .status.desiredReplicas
      name: Desired
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.misplacedReplicas
      name: Misplaced
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Spread divides the pods of an existing workload among pools of nodes. It steers new pods, and
          replaces those that are in the wrong place. It never changes the workload.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says which workload to spread, and over which nodes.
            properties:
              policy:
                description: policy divides the replicas among the pools, and says
                  when a pool has failed.
                properties:
                  fallback:
                    description: |-
                      fallback says when a target has failed. Without it, other targets stand in for a replica
                      that is not scheduled within 120 seconds, or not Ready within 600.
                    properties:
                      maxProbes:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          maxProbes is how many probe pods a failed target keeps once its stand-ins are Ready. These are
                          ordinary pods, unrelated to readiness probes. They ask the node autoscaler for capacity, and show
                          when the target has recovered. A percentage is of the blocked replicas, and rounds up. The default is 1.
                        maxLength: 11
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: 'must be a number from 1 to 2147483647, or a percentage
                            from 1% to 100%: without a probe pod, a target could never
                            show that it has recovered'
                          rule: 'type(self) == int ? self >= 1 && self <= 2147483647
                            : self.matches(''^(100|[1-9][0-9]?)%$'')'
                      onDrain:
                        description: |-
                          onDrain starts stand-ins for pods on nodes that are cordoned or being drained. Without it, they
                          start only when a pod of the same target is unschedulable.
                        type: boolean
                      stabilizationSeconds:
                        description: |-
                          stabilizationSeconds is how long a recovered pod must be Ready before its stand-in goes.
                          The default is 30.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      startupTimeoutSeconds:
                        default: 600
                        description: |-
                          startupTimeoutSeconds is how long a replica may take to get a pod that is Ready, the time to
                          schedule it included. The default is 600. The Go client always sends it, so set it there.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      unreadyTimeoutSeconds:
                        description: |-
                          unreadyTimeoutSeconds is how long a pod that was Ready may be not Ready. If it flaps,
                          that time adds up until it has stayed Ready for 30 seconds. The default is 30.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      unschedulableTimeoutSeconds:
                        description: unschedulableTimeoutSeconds is how long a pod
                          may be unschedulable. The default is 120.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                    type: object
                  policyName:
                    description: policyName is priority, proportional or tiered. Without
                      it, the pools get equal shares.
                    enum:
                    - priority
                    - proportional
                    - tiered
                    type: string
                  priorities:
                    description: priorities configures the priority policy.
                    properties:
                      targetOrder:
                        description: |-
                          targetOrder lists target names. Each target fills to its maxReplicas before the next gets
                          any. A target that is not listed gets only its minReplicas.
                        items:
                          maxLength: 253
                          type: string
                        maxItems: 128
                        minItems: 2
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: must not repeat an entry
                          rule: self.all(i, name, self.indexOf(name) == i)
                    required:
                    - targetOrder
                    type: object
                  proportions:
                    description: proportions configures the proportional policy.
                    properties:
                      targetProportions:
                        additionalProperties:
                          description: Weight is a target's share of replicas, relative
                            to the other weights beside it.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        description: |-
                          targetProportions maps target names to weights. A target without a weight gets only its
                          minReplicas. A Balancer rounds in favour of the larger weights (D'Hondt), and then of the
                          first name. A Spread rounds to the nearest.
                        maxProperties: 128
                        minProperties: 2
                        type: object
                        x-kubernetes-validations:
                        - message: at least one weight must be above 0
                          rule: self.exists(n, self[n] > 0)
                    required:
                    - targetProportions
                    type: object
                  tiers:
                    description: tiers configures the tiered policy. A tier fills
                      to its cap before the next gets any.
                    items:
                      description: Tier is one step of the tiered policy.
                      properties:
                        maxReplicas:
                          description: maxReplicas caps the tier. A target's minReplicas
                            counts in the first tier that names it.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        targetProportions:
                          additionalProperties:
                            description: Weight is a target's share of replicas, relative
                              to the other weights beside it.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                          description: |-
                            targetProportions maps target names to weights, which divide only this tier's replicas.
                            Rounding is to the nearest (Webster), and ties differ from one object to the next.
                          maxProperties: 128
                          minProperties: 1
                          type: object
                          x-kubernetes-validations:
                          - message: at least one weight must be above 0
                            rule: self.exists(n, self[n] > 0)
                      required:
                      - targetProportions
                      type: object
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-validations:
                - fieldPath: .policyName
                  message: is required with priorities, proportions or tiers
                  reason: FieldValueRequired
                  rule: has(self.policyName) || !(has(self.priorities) || has(self.proportions)
                    || has(self.tiers))
                - fieldPath: .priorities
                  message: is required when policyName is priority
                  reason: FieldValueRequired
                  rule: self.?policyName.orValue('none') != 'priority' || has(self.priorities)
                - fieldPath: .proportions
                  message: is required when policyName is proportional
                  reason: FieldValueRequired
                  rule: self.?policyName.orValue('none') != 'proportional' || has(self.proportions)
                - fieldPath: .tiers
                  message: is required when policyName is tiered
                  reason: FieldValueRequired
                  rule: self.?policyName.orValue('none') != 'tiered' || has(self.tiers)
              pools:
                description: pools are the sets of nodes that share the replicas.
                items:
                  description: Pool is a set of nodes.
                  properties:
                    maxReplicas:
                      description: |-
                        maxReplicas is what the whole pool gets at most. When it is lowered, the pool shrinks as
                        pods become Ready elsewhere.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    minReplicas:
                      description: minReplicas is what the whole pool gets at least,
                        before the policy divides the rest.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    name:
                      description: name identifies the pool in the policy, in status
                        and in its pods' labels.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be lower-case letters, digits and '-', and start
                          and end with a letter or digit
                        rule: '!format.dns1123Label().validate(self).hasValue()'
                    nodeSelector:
                      additionalProperties:
                        description: LabelValue is the value of a label or of a taint.
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                      description: nodeSelector is added to that of the pod template.
                        Where both have a key, the pool's wins.
                      maxProperties: 32
                      type: object
                      x-kubernetes-validations:
                      - message: every key must be a label key
                        rule: self.all(key, !format.qualifiedName().validate(key).hasValue())
                    patch:
                      description: |-
                        patch is a strategic merge patch for the pool's new pods. It may set metadata.labels,
                        metadata.annotations and spec.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    spreadBy:
                      description: |-
                        spreadBy is a node label, such as topology.kubernetes.io/zone. The pool gets a target for
                        each of its values, and they share the pool's replicas evenly.
                      maxLength: 317
                      type: string
                      x-kubernetes-validations:
                      - message: must be a label key
                        rule: '!format.qualifiedName().validate(self).hasValue()'
                    tolerations:
                      description: tolerations are added to those of the pod template.
                      items:
                        description: Toleration is a pod's toleration, with the rules
                          that the API server has for one.
                        properties:
                          effect:
                            description: effect is the taint's effect. Without it,
                              all effects match.
                            enum:
                            - ""
                            - NoSchedule
                            - PreferNoSchedule
                            - NoExecute
                            type: string
                          key:
                            description: key is the taint's key. Without it, all keys
                              match.
                            maxLength: 317
                            type: string
                            x-kubernetes-validations:
                            - message: must be a taint's key
                              rule: size(self) == 0 || !format.qualifiedName().validate(self).hasValue()
                          operator:
                            description: operator is Equal, the default, or Exists.
                            enum:
                            - ""
                            - Equal
                            - Exists
                            type: string
                          tolerationSeconds:
                            description: tolerationSeconds is how long a pod stays
                              on a node with a NoExecute taint.
                            format: int64
                            type: integer
                          value:
                            description: value is the taint's value.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .operator
                          message: must be Exists when there is no key
                          rule: (has(self.key) && size(self.key) > 0) || (has(self.operator)
                            && self.operator == 'Exists')
                        - fieldPath: .value
                          message: must be empty when operator is Exists
                          rule: '!has(self.operator) || self.operator != ''Exists''
                            || !has(self.value) || size(self.value) == 0'
                        - fieldPath: .effect
                          message: must be NoExecute when tolerationSeconds is set
                          rule: '!has(self.tolerationSeconds) || (has(self.effect)
                            && self.effect == ''NoExecute'')'
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    values:
                      description: |-
                        values lists the values of spreadBy, for a pool that scales from zero. Without it they come
                        from the nodes that the pool's pods can run on.
                      items:
                        description: LabelValue is the value of a label or of a taint.
                        maxLength: 63
                        minLength: 1
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                      maxItems: 63
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .minReplicas
                    message: must not be above maxReplicas
                    rule: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas
                      <= self.maxReplicas'
                  - fieldPath: .spreadBy
                    message: is required when values are listed
                    reason: FieldValueRequired
                    rule: '!has(self.values) || has(self.spreadBy)'
                  - fieldPath: .spreadBy
                    message: must not also be a key of nodeSelector
                    rule: '!has(self.spreadBy) || !has(self.nodeSelector) || !(self.spreadBy
                      in self.nodeSelector)'
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: must not make more than 63 targets, one for each pool and
                    value
                  rule: 'self.map(p, has(p.values) ? size(p.values) : 1).sum() <=
                    63'
              replicas:
                description: |-
                  replicas can no longer be set: scale the workload instead. A stored value is read once, to
                  give the replicas back to the Deployment.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: 'is no longer supported: remove it, and scale the workload
                    instead'
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() && self == oldSelf.value()
              rollout:
                description: 'rollout can no longer be set: the workload''s own strategy
                  applies.'
                properties:
                  maxConcurrentTargets:
                    description: maxConcurrentTargets has no effect.
                    format: int32
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: 'is no longer supported: remove it, and set the workload''s
                    own strategy instead'
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() && self == oldSelf.value()
              strategy:
                description: |-
                  strategy limits the extra and the unavailable pods while replicas move between targets.
                  Percentages are of the workload's replicas.
                properties:
                  maxSurge:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      maxSurge is how many pods above the replicas may be on working nodes, as stand-ins or during a
                      move. A percentage rounds up. The default is 100%.
                    maxLength: 11
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0 to 2147483647, or a percentage
                        below 10000%
                      rule: 'type(self) == int ? self >= 0 && self <= 2147483647 :
                        self.matches(''^(0|[1-9][0-9]{0,3})%$'')'
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      maxUnavailable is how far below the replicas a move may take the available pods. A percentage
                      rounds down. The default is 0.
                    maxLength: 11
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0 to 2147483647, or a percentage
                        up to 100%
                      rule: 'type(self) == int ? self >= 0 && self <= 2147483647 :
                        self.matches(''^(100|[1-9]?[0-9])%$'')'
                type: object
                x-kubernetes-validations:
                - fieldPath: .maxUnavailable
                  message: must be above 0 when maxSurge is 0
                  rule: '!has(self.maxSurge) || !(string(self.maxSurge) in [''0'',
                    ''0%'']) || (has(self.maxUnavailable) && !(string(self.maxUnavailable)
                    in [''0'', ''0%'']))'
              workloadRef:
                description: workloadRef is the Deployment or Argo Rollout whose pods
                  are spread.
                properties:
                  apiVersion:
                    default: apps/v1
                    description: apiVersion is apps/v1 for a Deployment, and argoproj.io/v1alpha1
                      for a Rollout.
                    enum:
                    - apps/v1
                    - argoproj.io/v1alpha1
                    type: string
                  kind:
                    default: Deployment
                    description: kind is Deployment or Rollout.
                    enum:
                    - Deployment
                    - Rollout
                    type: string
                  name:
                    description: name is the workload's name.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be the name of a workload: lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: '!format.dns1123Subdomain().validate(self).hasValue()'
                required:
                - name
                type: object
                x-kubernetes-validations:
                - fieldPath: .name
                  message: 'cannot be changed: delete the Spread, and create another'
                  rule: self.name == oldSelf.name && self.kind == oldSelf.kind
                - fieldPath: .apiVersion
                  message: must be apps/v1 for a Deployment, and argoproj.io/v1alpha1
                    for a Rollout
                  rule: (self.kind == 'Rollout') == (self.apiVersion == 'argoproj.io/v1alpha1')
            required:
            - pools
            - workloadRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .policy.priorities.targetOrder
              message: every entry must be the name of a pool
              rule: '!has(self.policy) || !has(self.policy.priorities) || self.policy.?policyName.orValue(''none'')
                != ''priority'' || self.policy.priorities.targetOrder.all(n, self.pools.exists(p,
                p.name == n))'
            - fieldPath: .policy.proportions.targetProportions
              message: every key must be the name of a pool
              rule: '!has(self.policy) || !has(self.policy.proportions) || self.policy.?policyName.orValue(''none'')
                != ''proportional'' || self.policy.proportions.targetProportions.all(n,
                self.pools.exists(p, p.name == n))'
            - fieldPath: .policy.tiers
              message: every key of targetProportions must be the name of a pool
              rule: '!has(self.policy) || !has(self.policy.tiers) || self.policy.?policyName.orValue(''none'')
                != ''tiered'' || self.policy.tiers.all(tier, tier.targetProportions.all(n,
                self.pools.exists(p, p.name == n)))'
          status:
            default:
              observedGeneration: -1
            description: status says where the pods are, and why.
            properties:
              conditions:
                description: conditions are Ready, RolledOut, Stalled, Degraded, Contested,
                  Steering and Movable.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              desiredReplicas:
                description: desiredReplicas is the workload's replica count.
                format: int32
                type: integer
              extraReplicas:
                description: |-
                  extraReplicas is the number of pods that the Spread has started beside the workload's own:
                  replacements that the ReplicaSet has yet to adopt, and probe pods.
                format: int32
                type: integer
              misplacedReplicas:
                description: misplacedReplicas is the number of the workload's pods
                  that should be somewhere else.
                format: int32
                type: integer
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status describes. It is -1 until
                  the controller has seen the Spread, so that no tool takes a new one for healthy.
                format: int64
                type: integer
              observedWorkloadGeneration:
                description: observedWorkloadGeneration is the generation of the Deployment
                  that this status describes.
                format: int64
                type: integer
              readyReplicas:
                description: readyReplicas is the number of Ready pods, extra ones
                  included.
                format: int32
                type: integer
              replicas:
                description: replicas is the number of the workload's own pods.
                format: int32
                type: integer
              targets:
                description: targets has an entry for each pool and value, in the
                  order of the pools.
                items:
                  description: |-
                    SpreadTargetStatus says what a pool has in one value of its spreadBy label, and why. Its name is
                    that of the pool, then a dot and the value, and its replicas are the pods that it has.
                  properties:
                    blockedReplicas:
                      description: blockedReplicas is the number of replicas that
                        are past their timeout, or on a dead node.
                      format: int32
                      type: integer
                    desiredReplicas:
                      description: desiredReplicas is the size that the target is
                        moving to, stand-ins and probe pods included.
                      format: int32
                      type: integer
                    history:
                      description: history holds the controller's timers, so that
                        a new leader continues them.
                      properties:
                        carrying:
                          description: carrying is set while the target keeps replicas
                            because their replacements are not available.
                          type: boolean
                        edits:
                          description: |-
                            edits counts recent changes that others made to the workload's replicas. They set the
                            backoff before the next one is reverted.
                          properties:
                            count:
                              description: count is the number of events.
                              format: int32
                              type: integer
                            last:
                              description: last is the time of the latest.
                              format: date-time
                              type: string
                          required:
                          - count
                          - last
                          type: object
                        failures:
                          description: failures counts the target's recent failures.
                            They delay the return of its share.
                          properties:
                            count:
                              description: count is the number of events.
                              format: int32
                              type: integer
                            last:
                              description: last is the time of the latest.
                              format: date-time
                              type: string
                          required:
                          - count
                          - last
                          type: object
                        fault:
                          description: fault is set while some of the target's replicas
                            need stand-ins.
                          properties:
                            cause:
                              description: cause is why the target failed.
                              type: string
                            recovering:
                              description: |-
                                recovering is set while the target has its share: when only a few of its pods do not work,
                                or on its way back from a failure.
                              type: boolean
                            silent:
                              description: silent is set while some of its pods are
                                in a zone whose nodes have stopped sending heartbeats.
                              type: boolean
                            since:
                              description: since is when it failed.
                              format: date-time
                              type: string
                            workingReplicas:
                              description: workingReplicas is how many of the target's
                                replicas work, and need no stand-in.
                              format: int32
                              type: integer
                          required:
                          - cause
                          - since
                          - workingReplicas
                          type: object
                        growing:
                          description: growing is set from a scale-up until the target's
                            new pods have started.
                          type: boolean
                        scheduling:
                          description: scheduling is the timer for replicas with no
                            scheduled pod. Recreating a pod does not reset it.
                          properties:
                            replicas:
                              description: replicas is how many have waited all that
                                time.
                              format: int32
                              type: integer
                            since:
                              description: since is when the wait began.
                              format: date-time
                              type: string
                          required:
                          - replicas
                          - since
                          type: object
                        starting:
                          description: starting is the timer for replicas with no
                            Ready pod. Recreating a pod does not reset it.
                          properties:
                            replicas:
                              description: replicas is how many have waited all that
                                time.
                              format: int32
                              type: integer
                            since:
                              description: since is when the wait began.
                              format: date-time
                              type: string
                          required:
                          - replicas
                          - since
                          type: object
                        unavailableSince:
                          description: unavailableSince is when the workload went
                            missing, or began to refuse reads or writes.
                          format: date-time
                          type: string
                      type: object
                    leavingReplicas:
                      description: leavingReplicas is the number of Ready pods on
                        nodes that are going away.
                      format: int32
                      type: integer
                    message:
                      description: message says the same in a sentence.
                      type: string
                    name:
                      description: name is the target's name in the spec.
                      type: string
                    pool:
                      description: pool is the name of its pool.
                      type: string
                    readyReplicas:
                      description: readyReplicas is the number of Ready pods, leaving
                        ones included.
                      format: int32
                      type: integer
                    reason:
                      description: reason says in one word why the target has what
                        it has.
                      type: string
                    replicas:
                      description: replicas is what a Balancer's target is scaled
                        to, or how many pods a Spread's target has.
                      format: int32
                      type: integer
                    shareReplicas:
                      description: shareReplicas is what the policy gives the target
                        while all targets work.
                      format: int32
                      type: integer
                    standInReplicas:
                      description: standInReplicas is how many of desiredReplicas
                        run in place of replicas of other targets.
                      format: int32
                      type: integer
                    startingReplicas:
                      description: startingReplicas is the number of replicas that
                        are not Ready, and within their timeout.
                      format: int32
                      type: integer
                    value:
                      description: value is its value of the pool's spreadBy label.
                      type: string
                  required:
                  - name
                  - pool
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unplacedReplicas:
                description: |-
                  unplacedReplicas is the number of replicas for which no working target has room. They run
                  wherever the scheduler puts them.
                format: int32
                type: integer
              updatedReplicas:
                description: updatedReplicas is the number of the workload's own pods
                  that have its newest template.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: balancer-manager/templates/monitoring/service.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager:metrics-reader
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# Source: balancer-manager/templates/rbac/balancer-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager:balancer-controller
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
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
  - apiGroups: ["apps"]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: ["apps"]
    resources: [deployments/scale]
    verbs: [get, update]
  - apiGroups: ["apps"]
    resources: [replicasets]
    verbs: [get, list, watch]
  - apiGroups: ["apps"]
    resources: [replicasets/scale]
    verbs: [get, update]
  - apiGroups: ["apps"]
    resources: [statefulsets]
    verbs: [get, list, watch]
  - apiGroups: ["apps"]
    resources: [statefulsets/scale]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [replicationcontrollers/scale]
    verbs: [get, update]
  - apiGroups: ["balancer.x-k8s.io"]
    resources: [balancers]
    verbs: [get, list, watch]
  - apiGroups: ["balancer.x-k8s.io"]
    resources: [balancers/scale]
    verbs: [get, update]
---
# Source: balancer-manager/templates/rbac/balancer-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager:balancer-controller:targets
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        balancer.x-k8s.io/aggregate-to-balancer-controller: "true"
---
# Source: balancer-manager/templates/rbac/evacuation-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager:evacuation-controller
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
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
# Source: balancer-manager/templates/rbac/manager.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
rules:
  # The API server authenticates and authorizes whoever asks for /metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Shared informers act as the manager, whichever controller asks for them.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
---
# Source: balancer-manager/templates/rbac/spread-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager:spread-controller
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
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
# Source: balancer-manager/templates/rbac/spread-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager:spread-migration
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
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
# Source: balancer-manager/templates/rbac/spread-policy-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager:spread-policy-controller
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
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
# Source: balancer-manager/templates/rbac/users.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager:view
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [balancer.x-k8s.io]
    resources: [balancers, evacuations, spreads, spreadpolicies]
    verbs: [get, list, watch]
  - apiGroups: [balancer.x-k8s.io]
    resources: [balancers/scale, balancers/status, spreads/status, spreadpolicies/status]
    verbs: [get]
---
# Source: balancer-manager/templates/rbac/users.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: balancer-manager:edit
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [balancer.x-k8s.io]
    resources: [balancers, spreads, spreadpolicies]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [balancer.x-k8s.io]
    resources: [balancers/scale]
    verbs: [update, patch]
---
# Source: balancer-manager/templates/rbac/balancer-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: balancer-manager:balancer-controller
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: balancer-manager:balancer-controller
subjects:
  - kind: ServiceAccount
    name: balancer-manager
    namespace: "balancer-system"
---
# Source: balancer-manager/templates/rbac/balancer-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: balancer-manager:balancer-controller:targets
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: balancer-manager:balancer-controller:targets
subjects:
  - kind: ServiceAccount
    name: balancer-manager
    namespace: "balancer-system"
---
# Source: balancer-manager/templates/rbac/evacuation-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: balancer-manager:evacuation-controller
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: balancer-manager:evacuation-controller
subjects:
  - kind: ServiceAccount
    name: balancer-manager
    namespace: "balancer-system"
---
# Source: balancer-manager/templates/rbac/manager.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: balancer-manager
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: balancer-manager
subjects:
  - kind: ServiceAccount
    name: balancer-manager
    namespace: "balancer-system"
---
# Source: balancer-manager/templates/rbac/spread-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: balancer-manager:spread-controller
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: balancer-manager:spread-controller
subjects:
  - kind: ServiceAccount
    name: balancer-manager
    namespace: "balancer-system"
---
# Source: balancer-manager/templates/rbac/spread-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: balancer-manager:spread-migration
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: balancer-manager:spread-migration
subjects:
  - kind: ServiceAccount
    name: balancer-manager
    namespace: "balancer-system"
---
# Source: balancer-manager/templates/rbac/spread-policy-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: balancer-manager:spread-policy-controller
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: balancer-manager:spread-policy-controller
subjects:
  - kind: ServiceAccount
    name: balancer-manager
    namespace: "balancer-system"
---
# Source: balancer-manager/templates/rbac/log-level-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "balancer-system"
  name: balancer-manager:log-level-controller
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [balancer-manager-logging]
    verbs: [list, watch]
---
# Source: balancer-manager/templates/rbac/manager.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "balancer-system"
  name: balancer-manager
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
rules:
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [balancer-manager]
    verbs: [get, update]
---
# Source: balancer-manager/templates/rbac/manager.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: kube-node-lease
  name: balancer-manager:node-leases
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch]
---
# Source: balancer-manager/templates/rbac/log-level-controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "balancer-system"
  name: balancer-manager:log-level-controller
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: balancer-manager:log-level-controller
subjects:
  - kind: ServiceAccount
    name: balancer-manager
    namespace: "balancer-system"
---
# Source: balancer-manager/templates/rbac/manager.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "balancer-system"
  name: balancer-manager
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: balancer-manager
subjects:
  - kind: ServiceAccount
    name: balancer-manager
    namespace: "balancer-system"
---
# Source: balancer-manager/templates/rbac/manager.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: v0.1.0
  name: balancer-manager:node-leases
  namespace: kube-node-lease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: balancer-manager:node-leases
subjects:
- kind: ServiceAccount
  name: balancer-manager
  namespace: balancer-system
---
# Source: balancer-manager/templates/monitoring/service.yaml
apiVersion: v1
kind: Service
metadata:
  namespace: "balancer-system"
  name: balancer-manager
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: balancer-manager
  ports:
    - name: https
      port: 10270
      targetPort: https
---
# Source: balancer-manager/templates/spread-webhook.yaml
apiVersion: v1
kind: Service
metadata:
  namespace: "balancer-system"
  name: balancer-manager-webhook
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
spec:
  selector:
    app.kubernetes.io/name: balancer-manager
  ports:
    - name: spread-webhook
      port: 9443
      targetPort: spread-webhook
---
# Source: balancer-manager/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "balancer-system"
  name: balancer-manager
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: balancer-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: balancer-manager
        app.kubernetes.io/version: v0.1.0
    spec:
      serviceAccountName: balancer-manager
      priorityClassName: "balancer-manager"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # The standby must outlive the zone whose loss it has to make up for.
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: balancer-manager
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: balancer-manager
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: manager
          image: registry.invalid/balancer-manager:v0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - --controllers=balancer-controller,evacuation-controller,log-level-controller,spread-controller,spread-policy-controller
            - --logging-format=text
            - --v=0
            - --spread-webhook-port=9443
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: https
              containerPort: 10270
            - name: spread-webhook
              containerPort: 9443
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /livez}
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
# Source: balancer-manager/templates/spread-webhook.yaml
# The manager fills this in. It may not create it, so none is left after an uninstall.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: balancer-manager
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
---
# Source: balancer-manager/templates/admission-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: balancers.balancer.x-k8s.io
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [balancer.x-k8s.io]
        apiVersions: ["*"]
        resources: [balancers]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: does-more-than-scale-allows
      expression: >-
        oldObject == null ||
        object.metadata.?annotations[?'balancer.x-k8s.io/source'].orValue('') !=
          oldObject.metadata.?annotations[?'balancer.x-k8s.io/source'].orValue('') ||
        object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) &&
          !oldObject.metadata.?ownerReferences.orValue([]).exists(old, old.?controller.orValue(false) && old.uid == owner.uid)) ||
        object.spec != oldObject.spec && (
          dyn(object.spec).transformMap(k, v, k != 'replicas', v) != dyn(oldObject.spec).transformMap(k, v, k != 'replicas', v) ||
          !['update', 'patch'].exists(verb, authorizer.requestResource.subresource('scale').check(verb).allowed()))
  variables:
    - name: references
      expression: >-
        object.spec.targets.map(t, {
          'group': t.scaleTargetRef.?apiVersion.orValue('').find('^[^/]*/').replace('/', ''),
          'kind': t.scaleTargetRef.kind.lowerAscii(),
          'name': string(t.scaleTargetRef.name)})
    - name: knownResources
      expression: >-
        {"/replicationcontroller":"replicationcontrollers","apps/deployment":"deployments","apps/replicaset":"replicasets","apps/statefulset":"statefulsets","balancer.x-k8s.io/balancer":"balancers"}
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
        size(variables.resources) <= 7 ?
          variables.resources.transformList(i, r, r.split('/', 2) + [variables.references[i].name]) :
        size(variables.distinctResources) <= 7 ?
          variables.distinctResources.map(r, r.split('/', 2) + ['']) :
        [['*', '*', '']]
    - name: refusals
      expression: >-
        variables.subjects.map(s, 'spec.targets: ' + request.userInfo.username + ' may not scale ' + (
          s[1] == '*' ? 'every kind of workload, as is needed for more than 7 kinds of target' :
          (s[2] == '' ? 'all ' : '') + s[1] + (s[0] == '' ? '' : '.' + s[0]) +
          (s[2] == '' ? ', as is needed for more than 7 targets' : ' "' + s[2] + '"')) +
          '; grant update or patch on ' + s[1] + '/scale in namespace ' + request.namespace)
    - name: mayScale0
      expression: >-
        [variables.subjects[0]].all(s, ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).subresource('scale').namespace(request.namespace).name(s[2]).check(verb).allowed()))
    - name: mayScale1
      expression: >-
        [variables.subjects[1]].all(s, ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).subresource('scale').namespace(request.namespace).name(s[2]).check(verb).allowed()))
    - name: mayScale2
      expression: >-
        [variables.subjects[2]].all(s, ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).subresource('scale').namespace(request.namespace).name(s[2]).check(verb).allowed()))
    - name: mayScale3
      expression: >-
        [variables.subjects[3]].all(s, ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).subresource('scale').namespace(request.namespace).name(s[2]).check(verb).allowed()))
    - name: mayScale4
      expression: >-
        [variables.subjects[4]].all(s, ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).subresource('scale').namespace(request.namespace).name(s[2]).check(verb).allowed()))
    - name: mayScale5
      expression: >-
        [variables.subjects[5]].all(s, ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).subresource('scale').namespace(request.namespace).name(s[2]).check(verb).allowed()))
    - name: mayScale6
      expression: >-
        [variables.subjects[6]].all(s, ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).subresource('scale').namespace(request.namespace).name(s[2]).check(verb).allowed()))
  # Whoever may change a workload may scale it. That is not so for our own kinds, whose changes
  # these policies guard.
  validations:
    - expression: >-
        size(variables.subjects) <= 0 || variables.mayScale0 ||
        [variables.subjects[0]].all(s, s[0] != 'balancer.x-k8s.io' && ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).namespace(request.namespace).name(s[2]).check(verb).allowed()))
      messageExpression: string(variables.refusals[0])
      message: "spec.targets: you must be allowed to scale every target"
      reason: Forbidden
    - expression: >-
        size(variables.subjects) <= 1 || variables.mayScale1 ||
        [variables.subjects[1]].all(s, s[0] != 'balancer.x-k8s.io' && ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).namespace(request.namespace).name(s[2]).check(verb).allowed()))
      messageExpression: string(variables.refusals[1])
      message: "spec.targets: you must be allowed to scale every target"
      reason: Forbidden
    - expression: >-
        size(variables.subjects) <= 2 || variables.mayScale2 ||
        [variables.subjects[2]].all(s, s[0] != 'balancer.x-k8s.io' && ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).namespace(request.namespace).name(s[2]).check(verb).allowed()))
      messageExpression: string(variables.refusals[2])
      message: "spec.targets: you must be allowed to scale every target"
      reason: Forbidden
    - expression: >-
        size(variables.subjects) <= 3 || variables.mayScale3 ||
        [variables.subjects[3]].all(s, s[0] != 'balancer.x-k8s.io' && ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).namespace(request.namespace).name(s[2]).check(verb).allowed()))
      messageExpression: string(variables.refusals[3])
      message: "spec.targets: you must be allowed to scale every target"
      reason: Forbidden
    - expression: >-
        size(variables.subjects) <= 4 || variables.mayScale4 ||
        [variables.subjects[4]].all(s, s[0] != 'balancer.x-k8s.io' && ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).namespace(request.namespace).name(s[2]).check(verb).allowed()))
      messageExpression: string(variables.refusals[4])
      message: "spec.targets: you must be allowed to scale every target"
      reason: Forbidden
    - expression: >-
        size(variables.subjects) <= 5 || variables.mayScale5 ||
        [variables.subjects[5]].all(s, s[0] != 'balancer.x-k8s.io' && ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).namespace(request.namespace).name(s[2]).check(verb).allowed()))
      messageExpression: string(variables.refusals[5])
      message: "spec.targets: you must be allowed to scale every target"
      reason: Forbidden
    - expression: >-
        size(variables.subjects) <= 6 || variables.mayScale6 ||
        [variables.subjects[6]].all(s, s[0] != 'balancer.x-k8s.io' && ['update', 'patch'].exists(verb,
          authorizer.group(s[0]).resource(s[1]).namespace(request.namespace).name(s[2]).check(verb).allowed()))
      messageExpression: string(variables.refusals[6])
      message: "spec.targets: you must be allowed to scale every target"
      reason: Forbidden
---
# Source: balancer-manager/templates/admission-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: spreads.balancer.x-k8s.io
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [balancer.x-k8s.io]
        apiVersions: ["*"]
        resources: [spreads]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: does-more-than-scale-allows
      expression: >-
        oldObject == null ||
        object.spec != oldObject.spec && (
          dyn(object.spec).transformMap(k, v, k != 'replicas', v) != dyn(oldObject.spec).transformMap(k, v, k != 'replicas', v) ||
          'replicas' in dyn(object.spec).transformMap(k, v, true))
    # The author of the SpreadPolicy has been checked, so the manager needs no permission to change workloads.
    - name: is-not-kept-by-a-spread-policy
      expression: >-
        request.userInfo.username != 'system:serviceaccount:balancer-system:balancer-manager' ||
        !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'SpreadPolicy')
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
---
# Source: balancer-manager/templates/evacuation-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evacuations.balancer.x-k8s.io
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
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
# Source: balancer-manager/templates/spread-policy-admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: spreadpolicies.balancer.x-k8s.io
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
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
      expression: "'' in variables.allNamed || size(variables.allNamed) > 7 ? [''] : variables.allNamed"
  validations:
    - expression: >-
        size(variables.namespaces) <= 0 || !variables.specs.exists(s, 'Deployment' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('apps').resource('deployments').namespace(variables.namespaces[0]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all deployments.apps in ' +
        (variables.namespaces[0] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[0]) +
        '; grant update or patch on deployments there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 1 || !variables.specs.exists(s, 'Deployment' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('apps').resource('deployments').namespace(variables.namespaces[1]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all deployments.apps in ' +
        (variables.namespaces[1] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[1]) +
        '; grant update or patch on deployments there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 2 || !variables.specs.exists(s, 'Deployment' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('apps').resource('deployments').namespace(variables.namespaces[2]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all deployments.apps in ' +
        (variables.namespaces[2] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[2]) +
        '; grant update or patch on deployments there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 3 || !variables.specs.exists(s, 'Deployment' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('apps').resource('deployments').namespace(variables.namespaces[3]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all deployments.apps in ' +
        (variables.namespaces[3] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[3]) +
        '; grant update or patch on deployments there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 4 || !variables.specs.exists(s, 'Deployment' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('apps').resource('deployments').namespace(variables.namespaces[4]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all deployments.apps in ' +
        (variables.namespaces[4] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[4]) +
        '; grant update or patch on deployments there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 5 || !variables.specs.exists(s, 'Deployment' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('apps').resource('deployments').namespace(variables.namespaces[5]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all deployments.apps in ' +
        (variables.namespaces[5] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[5]) +
        '; grant update or patch on deployments there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 6 || !variables.specs.exists(s, 'Deployment' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('apps').resource('deployments').namespace(variables.namespaces[6]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all deployments.apps in ' +
        (variables.namespaces[6] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[6]) +
        '; grant update or patch on deployments there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 0 || !variables.specs.exists(s, 'Rollout' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('argoproj.io').resource('rollouts').namespace(variables.namespaces[0]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all rollouts.argoproj.io in ' +
        (variables.namespaces[0] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[0]) +
        '; grant update or patch on rollouts there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 1 || !variables.specs.exists(s, 'Rollout' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('argoproj.io').resource('rollouts').namespace(variables.namespaces[1]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all rollouts.argoproj.io in ' +
        (variables.namespaces[1] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[1]) +
        '; grant update or patch on rollouts there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 2 || !variables.specs.exists(s, 'Rollout' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('argoproj.io').resource('rollouts').namespace(variables.namespaces[2]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all rollouts.argoproj.io in ' +
        (variables.namespaces[2] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[2]) +
        '; grant update or patch on rollouts there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 3 || !variables.specs.exists(s, 'Rollout' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('argoproj.io').resource('rollouts').namespace(variables.namespaces[3]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all rollouts.argoproj.io in ' +
        (variables.namespaces[3] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[3]) +
        '; grant update or patch on rollouts there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 4 || !variables.specs.exists(s, 'Rollout' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('argoproj.io').resource('rollouts').namespace(variables.namespaces[4]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all rollouts.argoproj.io in ' +
        (variables.namespaces[4] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[4]) +
        '; grant update or patch on rollouts there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 5 || !variables.specs.exists(s, 'Rollout' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('argoproj.io').resource('rollouts').namespace(variables.namespaces[5]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all rollouts.argoproj.io in ' +
        (variables.namespaces[5] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[5]) +
        '; grant update or patch on rollouts there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
    - expression: >-
        size(variables.namespaces) <= 6 || !variables.specs.exists(s, 'Rollout' in s.workloadKinds) ||
        ['update', 'patch'].exists(verb,
          authorizer.group('argoproj.io').resource('rollouts').namespace(variables.namespaces[6]).check(verb).allowed())
      messageExpression: >-
        'spec.namespaceSelector: ' + request.userInfo.username + ' may not change all rollouts.argoproj.io in ' +
        (variables.namespaces[6] == '' ? 'all namespaces' : 'namespace ' + variables.namespaces[6]) +
        '; grant update or patch on rollouts there'
      message: "spec.namespaceSelector: you must be allowed to change the workloads"
      reason: Forbidden
---
# Source: balancer-manager/templates/admission-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: balancers.balancer.x-k8s.io
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
spec:
  policyName: balancers.balancer.x-k8s.io
  validationActions: [Deny]
---
# Source: balancer-manager/templates/admission-policies.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: spreads.balancer.x-k8s.io
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
spec:
  policyName: spreads.balancer.x-k8s.io
  validationActions: [Deny]
---
# Source: balancer-manager/templates/evacuation-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: evacuations.balancer.x-k8s.io
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
spec:
  policyName: evacuations.balancer.x-k8s.io
  validationActions: [Deny]
---
# Source: balancer-manager/templates/spread-policy-admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: spreadpolicies.balancer.x-k8s.io
  labels:
    app.kubernetes.io/name: balancer-manager
    app.kubernetes.io/version: "v0.1.0"
spec:
  policyName: spreadpolicies.balancer.x-k8s.io
  validationActions: [Deny]
