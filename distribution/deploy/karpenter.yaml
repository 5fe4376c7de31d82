# The identity and rights of karpenter.
# It runs as its own ServiceAccount with --use-service-account-credentials, and else as the host's.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: karpenter
  namespace: balancer-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: distribution-manager:karpenter
rules:
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims, nodeoverlays]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [create, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodeclaims/status, nodeclaims/finalizers, nodepools, nodepools/status, nodepools/finalizers, nodeoverlays/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, podtemplates, replicationcontrollers, services]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [update, patch, delete]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses, volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Used only with --karpenter-ignore-dra-requests=false.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [get, list, watch]
  # Used only with the PredictionEnabled feature gate.
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # Used only with the CapacityBuffer feature gate.
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers, capacitybuffers/status]
    verbs: [get, list, watch, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: distribution-manager:karpenter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: distribution-manager:karpenter
subjects:
  - kind: ServiceAccount
    name: karpenter
    namespace: balancer-system
  - kind: ServiceAccount
    name: balancer-manager
    namespace: balancer-system
---
# The kwok provider. Another provider brings its own role instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: distribution-manager:karpenter:kwok
rules:
  - apiGroups: [karpenter.kwok.sh]
    resources: [kwoknodeclasses]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: distribution-manager:karpenter:kwok
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: distribution-manager:karpenter:kwok
subjects:
  - kind: ServiceAccount
    name: karpenter
    namespace: balancer-system
  - kind: ServiceAccount
    name: balancer-manager
    namespace: balancer-system
---
# The host may act as this controller.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: distribution-manager:act-as:karpenter
  namespace: balancer-system
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [karpenter]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: distribution-manager:act-as:karpenter
  namespace: balancer-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: distribution-manager:act-as:karpenter
subjects:
  - kind: ServiceAccount
    name: balancer-manager
    namespace: balancer-system
