---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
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
