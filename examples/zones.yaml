# Equal shares in every zone that has nodes. When a zone fails, the others run its replicas.
apiVersion: balancer.x-k8s.io/v1alpha1
kind: Spread
metadata:
  name: web
spec:
  workloadRef:
    name: web
  pools:
    - name: zone
      spreadBy: topology.kubernetes.io/zone
