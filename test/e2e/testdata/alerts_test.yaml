# For `promtool test rules`. Each test has series that must fire, and some that must not.
rule_files:
  - ../../../deploy/chart/files/alerts.yaml

tests:
  - name: a failover is quiet, and then the leader goes and later the standby
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="balancer-manager", pod="a"}', values: 1x5 0x24 stale}
      - {series: 'leader_election_master_status{job="balancer-manager", pod="b"}', values: 0x6 1x8 stale}
      - {series: 'leader_election_master_status{job="kube-scheduler"}', values: 1x60}
    alert_rule_test:
      - {alertname: BalancerManagerHasNoLeader, eval_time: 6m}
      - {alertname: BalancerManagerHasNoLeader, eval_time: 19m}
      - alertname: BalancerManagerHasNoLeader
        eval_time: 22m
        exp_alerts: &no-leader
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of balancer-manager is leading.
              description: Failures get no stand-ins, new pods of Spreads are not steered, and targets of Balancers are not scaled.
      - {alertname: BalancerManagerHasNoLeader, eval_time: 50m, exp_alerts: *no-leader}

  - name: a shortage counts across a failover, and stand-ins cover one
    interval: 1m
    input_series:
      - {series: 'balancer_desired_replicas{namespace="shop", balancer="short", pod="a"}', values: 9x8 stale}
      - {series: 'balancer_ready_replicas{namespace="shop", balancer="short", pod="a"}', values: 6x8 stale}
      - {series: 'balancer_desired_replicas{namespace="shop", balancer="short", pod="b"}', values: _x7 9x20}
      - {series: 'balancer_ready_replicas{namespace="shop", balancer="short", pod="b"}', values: _x7 6x20}
      - {series: 'balancer_desired_replicas{namespace="shop", balancer="covered"}', values: 9x30}
      - {series: 'balancer_ready_replicas{namespace="shop", balancer="covered"}', values: 6x3 12x3 9x22}
    alert_rule_test:
      - {alertname: BalancerReplicasNotReady, eval_time: 14m}
      - alertname: BalancerReplicasNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, balancer: short}
            exp_annotations:
              summary: A Balancer or Spread has fewer Ready pods than it should.
              description: shop/short is 3 short of its replicas, even counting stand-ins.

  - name: unplaced replicas
    interval: 1m
    input_series:
      - {series: 'balancer_unplaced_replicas{namespace="shop", balancer="full"}', values: 2x20}
      - {series: 'balancer_unplaced_replicas{namespace="shop", balancer="brief"}', values: 2x5 0x15}
    alert_rule_test:
      - alertname: BalancerReplicasUnplaced
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, balancer: full}
            exp_annotations:
              summary: Some replicas of a Balancer or Spread fit in no working target.
              description: shop/full has no room for 2 of its replicas.

  - name: a halted Balancer
    interval: 1m
    input_series:
      - {series: 'balancer_halted{namespace="shop", balancer="invalid"}', values: 1x20}
      - {series: 'balancer_halted{namespace="shop", balancer="adopting"}', values: 1x5 0x15}
    alert_rule_test:
      - alertname: BalancerHalted
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, balancer: invalid}
            exp_annotations:
              summary: A Balancer or Spread has stopped acting on its workloads.
              description: The Ready condition of shop/invalid says why.

  - name: a target stays blocked although its probe is recreated
    interval: 1m
    input_series:
      - {series: 'balancer_target_replicas{namespace="shop", balancer="web", target="spot", state="blocked"}', values: 3x29 stale _x4 1x40}
      - {series: 'balancer_target_replicas{namespace="shop", balancer="web", target="back", state="blocked"}', values: 3x29 stale}
      - {series: 'balancer_target_replicas{namespace="shop", balancer="web", target="sure", state="stand_in"}', values: 3x70}
    alert_rule_test:
      - {alertname: BalancerTargetBlocked, eval_time: 59m}
      - alertname: BalancerTargetBlocked
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, balancer: web, target: spot}
            exp_annotations:
              summary: A target has not recovered for an hour.
              description: Target spot of shop/web has blocked replicas.

  - name: one Spread does not steer for long, another for a moment, and a third only has a failed pool
    interval: 1m
    input_series:
      - {series: 'balancer_warning{kind="Spread", namespace="shop", balancer="web", condition="Steering", reason="AdmissionNotReached"}', values: 1x30}
      - {series: 'balancer_warning{kind="Spread", namespace="shop", balancer="brief", condition="Steering", reason="PodRefused"}', values: 1x5 stale}
      - {series: 'balancer_warning{kind="Spread", namespace="shop", balancer="covered", condition="Degraded", reason="NodeDown"}', values: 1x30}
    alert_rule_test:
      - {alertname: SpreadNeedsAttention, eval_time: 14m}
      - alertname: SpreadNeedsAttention
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, balancer: web, condition: Steering, reason: AdmissionNotReached}
            exp_annotations:
              summary: A Spread is not steering new pods, or is stalled.
              description: The Steering condition of shop/web has the reason AdmissionNotReached.

  - name: both replicas see an autoscaler on a Spread, and another is corrected in time
    interval: 1m
    input_series:
      - {series: 'balancer_autoscaler_on_spread{namespace="shop", balancer="web", autoscaler="keda-hpa-web", pod="a"}', values: 1x10}
      - {series: 'balancer_autoscaler_on_spread{namespace="shop", balancer="web", autoscaler="keda-hpa-web", pod="b"}', values: 1x10}
      - {series: 'balancer_autoscaler_on_spread{namespace="shop", balancer="api", autoscaler="api", pod="a"}', values: 1x2 stale}
    alert_rule_test:
      - alertname: AutoscalerOnSpread
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, balancer: web, autoscaler: keda-hpa-web}
            exp_annotations:
              summary: An autoscaler points at a Spread, so it scales nothing.
              description: Point HorizontalPodAutoscaler shop/keda-hpa-web at the Deployment of Spread web.

  - name: conflicts and a single error are quiet, and lasting errors are not
    interval: 1m
    input_series:
      - {series: 'balancer_scale_writes_total{result="conflict"}', values: 0+50x70}
      - {series: 'balancer_scale_writes_total{result="error"}', values: 0 1x39 2+1x30}
    alert_rule_test:
      - {alertname: BalancerScaleWritesFailing, eval_time: 17m}
      - alertname: BalancerScaleWritesFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The API server keeps refusing to scale a target.
              description: Look for Balancers with the reason WriteRefused.

  - name: one queue fails, is slow and panics, and the other is well
    interval: 1m
    input_series:
      - {series: 'balancer_sync_duration_seconds_count{queue="balancer"}', values: 0+100x40}
      - {series: 'balancer_sync_duration_seconds_count{queue="spread"}', values: 0+100x40}
      - {series: 'balancer_sync_errors_total{queue="balancer"}', values: 0+1x40}
      - {series: 'balancer_sync_errors_total{queue="spread"}', values: 0+50x40}
      - {series: 'balancer_sync_duration_seconds_bucket{queue="balancer", le="1"}', values: 0+100x40}
      - {series: 'balancer_sync_duration_seconds_bucket{queue="balancer", le="+Inf"}', values: 0+100x40}
      - {series: 'balancer_sync_duration_seconds_bucket{queue="spread", le="4"}', values: 0+50x40}
      - {series: 'balancer_sync_duration_seconds_bucket{queue="spread", le="+Inf"}', values: 0+100x40}
      - {series: 'balancer_sync_panics_total{queue="balancer"}', values: 0x40}
      - {series: 'balancer_sync_panics_total{queue="spread"}', values: 0x5 1x35}
    alert_rule_test:
      - alertname: BalancerSyncsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, queue: spread}
            exp_annotations:
              summary: Syncs keep failing.
              description: 50% of those in the queue spread end in an error.
      - alertname: BalancerSyncsSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, queue: spread}
            exp_annotations:
              summary: Syncs are slow.
              description: The 99th percentile in the queue spread is 4s.
      - alertname: BalancerSyncPanicked
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, queue: spread}
            exp_annotations:
              summary: A sync has panicked.
              description: This is a bug. The leader's log has the object and the stack.
      - {alertname: BalancerSyncPanicked, eval_time: 30m}
