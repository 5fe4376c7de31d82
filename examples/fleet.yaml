# Karpenter: 70% on spot, evenly over the zones, for each Deployment in the namespaces labelled spread=spot.
apiVersion: balancer.x-k8s.io/v1alpha1
kind: SpreadPolicy
metadata:
  name: mostly-spot
spec:
  namespaceSelector:
    matchLabels: {spread: spot}
  template:
    pools:
      - name: on-demand
        nodeSelector: {karpenter.sh/capacity-type: on-demand}
        spreadBy: topology.kubernetes.io/zone
      - name: spot
        nodeSelector: {karpenter.sh/capacity-type: spot}
        spreadBy: topology.kubernetes.io/zone
    policy:
      policyName: proportional
      proportions:
        targetProportions: {on-demand: 30, spot: 70}
