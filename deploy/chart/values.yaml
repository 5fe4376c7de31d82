image:
  # No image is published. Push your own with `make image-push IMAGE=... VERSION=...`, and name both here.
  # The default names no registry that exists, so that it cannot pull somebody else's image.
  repository: registry.invalid/balancer-manager
  # The default is the chart's appVersion.
  tag: ""
  # A digest wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A controller that is switched off gets no role and no ServiceAccount.
controllers:
  balancer:
    enabled: true
    # More signs that a node is down, about to go or being drained, as for --node-signal.
    # They apply to Spreads too.
    nodeSignals: []
    # More kinds that Balancers may target, as in
    #   - {group: argoproj.io, kind: Rollout, resource: rollouts}
    extraTargetKinds: []
  spread:
    enabled: true
    # The API server must be able to reach this port of the manager's pods.
    webhookPort: 9443
    # The permission to delete the Deployments and Balancers that Spreads used to own.
    # Switch it off once no Spread is Migrating.
    migration: true
  # Keeps a Spread for each workload that a SpreadPolicy matches.
  spreadPolicy:
    enabled: true
  # Taints the nodes of Evacuations, for which it may patch any node.
  evacuation:
    enabled: true
  logLevel:
    enabled: true
  # Replaces the admission controller of the Vertical Pod Autoscaler. Switch the stock one off.
  vpaAdmission:
    enabled: false
    # A Secret with tls.crt, tls.key and ca.crt for vpa-webhook.NAMESPACE.svc, as cert-manager
    # makes one. Without it, Helm makes one that lasts ten years.
    tlsSecretName: ""
    # Where the stock updater looks for the status Lease: its own namespace.
    statusLeaseNamespace: kube-system

# Runs each controller as its own ServiceAccount, so that the audit log tells them apart.
useServiceAccountCredentials: false

logging:
  verbosity: 0
  format: text
extraArgs: []
extraEnv: []

crds:
  # Installs and upgrades the CRDs with the release. Uninstalling never deletes them.
  enabled: true

admissionPolicy:
  # Refuses a Balancer or a Spread from anybody who could not scale or change its workloads,
  # and the deletion of the CRDs.
  enabled: true

monitoring:
  # Needs the Prometheus operator's CRDs. Brings a ServiceAccount that may only read /metrics.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  # Needs the Prometheus operator's CRDs.
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

replicas: 2
podDisruptionBudget:
  enabled: true
# Without a name, the chart brings a class of the highest priority below the system's.
priorityClassName: ""
# There is no memory limit, since the caches grow with the cluster's pods.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations: []
podLabels: {}
podAnnotations: {}
