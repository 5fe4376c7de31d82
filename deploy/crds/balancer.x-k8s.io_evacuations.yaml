---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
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
