---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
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
