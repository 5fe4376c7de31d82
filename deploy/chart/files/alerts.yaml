# Prometheus rules. docs/operations.md says what to do about each. They take the maximum over the
# replicas of the manager, since two of them report a Balancer for a moment after a failover.
groups:
  - name: balancer-manager
    rules:
      - alert: BalancerManagerHasNoLeader
        expr: absent(leader_election_master_status{job="balancer-manager"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of balancer-manager is leading.
          description: Failures get no stand-ins, new pods of Spreads are not steered, and targets of Balancers are not scaled.

      - alert: BalancerReplicasNotReady
        expr: max by (kind, namespace, balancer) (balancer_desired_replicas) - max by (kind, namespace, balancer) (balancer_ready_replicas) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A Balancer or Spread has fewer Ready pods than it should.
          description: "{{ $labels.namespace }}/{{ $labels.balancer }} is {{ $value }} short of its replicas, even counting stand-ins."

      - alert: BalancerReplicasUnplaced
        expr: max by (kind, namespace, balancer) (balancer_unplaced_replicas) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Some replicas of a Balancer or Spread fit in no working target.
          description: "{{ $labels.namespace }}/{{ $labels.balancer }} has no room for {{ $value }} of its replicas."

      - alert: BalancerHalted
        expr: max by (kind, namespace, balancer) (balancer_halted) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A Balancer or Spread has stopped acting on its workloads.
          description: "The Ready condition of {{ $labels.namespace }}/{{ $labels.balancer }} says why."

      # A probe pod that is recreated is not blocked for a while, which must not restart the alert's clock.
      - alert: BalancerTargetBlocked
        expr: max by (kind, namespace, balancer, target) (max_over_time(balancer_target_replicas{state="blocked"}[10m])) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: A target has not recovered for an hour.
          description: "Target {{ $labels.target }} of {{ $labels.namespace }}/{{ $labels.balancer }} has blocked replicas."

      - alert: SpreadNeedsAttention
        expr: max by (namespace, balancer, condition, reason) (balancer_warning{kind="Spread", condition=~"Steering|Stalled"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A Spread is not steering new pods, or is stalled.
          description: "The {{ $labels.condition }} condition of {{ $labels.namespace }}/{{ $labels.balancer }} has the reason {{ $labels.reason }}."

      - alert: AutoscalerOnSpread
        expr: max by (namespace, balancer, autoscaler) (balancer_autoscaler_on_spread) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An autoscaler points at a Spread, so it scales nothing.
          description: "Point HorizontalPodAutoscaler {{ $labels.namespace }}/{{ $labels.autoscaler }} at the Deployment of Spread {{ $labels.balancer }}."

      - alert: BalancerScaleWritesFailing
        expr: sum(rate(balancer_scale_writes_total{result="error"}[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The API server keeps refusing to scale a target.
          description: Look for Balancers with the reason WriteRefused.

      - alert: BalancerSyncsFailing
        expr: sum by (queue) (rate(balancer_sync_errors_total[10m])) / sum by (queue) (rate(balancer_sync_duration_seconds_count[10m])) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Syncs keep failing.
          description: "{{ $value | humanizePercentage }} of those in the queue {{ $labels.queue }} end in an error."

      - alert: BalancerSyncsSlow
        expr: histogram_quantile(0.99, sum by (queue, le) (rate(balancer_sync_duration_seconds_bucket[10m]))) > 2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Syncs are slow.
          description: "The 99th percentile in the queue {{ $labels.queue }} is {{ $value | humanizeDuration }}."

      - alert: BalancerSyncPanicked
        expr: sum by (queue) (increase(balancer_sync_panics_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A sync has panicked.
          description: This is a bug. The leader's log has the object and the stack.
