# What kwok does in a kubelet's place. Nodes and pods get no addresses, so nothing can dial them.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-up}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: NotIn, values: ["True"]}
  next:
    statusTemplate: |
      phase: Running
      conditions:
      {{ range NodeConditions }}
      - {type: {{ Quote .type }}, status: {{ Quote .status }}, reason: {{ Quote .reason }}, message: "",
         lastHeartbeatTime: {{ Quote Now }}, lastTransitionTime: {{ Quote Now }}}
      {{ end }}
---
# This also matches the pods of a node that has come back, which were marked not Ready meanwhile.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-ready}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending, Running]}
    - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: NotIn, values: ["True"]}
    - {key: '.spec.containers.[0].image', operator: NotIn, values: [app.test/crashing, "app.test/crashing:v1", app.test/manual]}
  delay:
    durationFrom:
      expressionFrom: 'if .spec.containers.[0].image == "app.test/slow" then "2s" else "0s" end'
  next:
    statusTemplate: |
      {{ $now := Now }}
      {{ $start := or .status.startTime $now }}
      phase: Running
      startTime: {{ Quote $start }}
      conditions:
      - {type: Initialized, status: "True", lastTransitionTime: {{ Quote $start }}}
      - {type: ContainersReady, status: "True", lastTransitionTime: {{ Quote $now }}}
      - {type: Ready, status: "True", lastTransitionTime: {{ Quote $now }}}
      containerStatuses:
      {{ range .spec.containers }}
      - {name: {{ Quote .name }}, image: {{ Quote .image }}, ready: true, started: true, restartCount: 0,
         state: {running: {startedAt: {{ Quote $start }}}}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-unready}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending]}
    - {key: '.spec.containers.[0].image', operator: In, values: [app.test/crashing, "app.test/crashing:v1", app.test/manual]}
  next:
    statusTemplate: |
      {{ $now := Now }}
      phase: Running
      startTime: {{ Quote $now }}
      conditions:
      - {type: Initialized, status: "True", lastTransitionTime: {{ Quote $now }}}
      - {type: ContainersReady, status: "False", lastTransitionTime: {{ Quote $now }}}
      - {type: Ready, status: "False", lastTransitionTime: {{ Quote $now }}}
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ Quote .name }}
        image: {{ Quote .image }}
        ready: false
        {{ if eq .image "app.test/crashing" "app.test/crashing:v1" }}
        restartCount: 1
        state: {waiting: {reason: CrashLoopBackOff}}
        {{ else }}
        restartCount: 0
        started: true
        state: {running: {startedAt: {{ Quote $now }}}}
        {{ end }}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-gone}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: Exists}
  next:
    delete: true
