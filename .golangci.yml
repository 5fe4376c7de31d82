version: "2"

run:
  relative-path-mode: cfg
  build-tags: [packaging]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/balancermanager/balancer-manager]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (^|/)main(_test)?\.go$
        linters: [forbidigo]
        text: only main ends the process
      # Not a nolint directive: staticcheck does not report this on every run, and nolintlint then fails.
      - path: karpenter/karpenter\.go$
        linters: [staticcheck]
        text: GetEventRecorderFor

  settings:
    forbidigo:
      forbid:
        - pattern: ^(os\.Exit|k?log\.(Fatal|Exit|FlushAndExit).*)$
          msg: only main ends the process
        - pattern: OrDie$
          msg: return the error

    nolintlint:
      require-explanation: true
      require-specific: true

    # The arrows of the architecture. The longest matching prefix decides.
    depguard:
      rules:
        api:
          files: ["**/pkg/apis/**", "**/pkg/client/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/balancermanager/balancer-manager/pkg/apis
            - github.com/balancermanager/balancer-manager/pkg/client
          deny:
            - pkg: github.com/balancermanager/balancer-manager
              desc: the API and its clients depend on nothing else of ours
        host:
          files: ["**/pkg/manager/**", "**/options/*.go"]
          list-mode: lax
          allow:
            - github.com/balancermanager/balancer-manager/pkg/controllers/registry
          deny:
            - pkg: github.com/balancermanager/balancer-manager/pkg/controllers
              desc: the host knows controllers only through the registry
        shared:
          files: ["${config-path}/internal/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/balancermanager/balancer-manager/pkg/controllers
              desc: what controllers share depends on none of them
            - pkg: github.com/balancermanager/balancer-manager/pkg/manager
              desc: what controllers share must run in any host
            - pkg: github.com/balancermanager/balancer-manager/options
              desc: what controllers share must run in any host
        controllers:
          files: ["**/controllers/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/balancermanager/balancer-manager/pkg/manager
              desc: a controller must run in any host
            - pkg: github.com/balancermanager/balancer-manager/options
              desc: a controller owns its flags
        other-controllers:
          files: ["**/controllers/**", "!**/pkg/controllers/balancer/**", "!**/pkg/controllers/spread/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/balancermanager/balancer-manager/pkg/controllers/registry
          deny: &each-other
            - pkg: github.com/balancermanager/balancer-manager/pkg/controllers
              desc: controllers do not import each other
        balancer-controller:
          files: ["**/pkg/controllers/balancer/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/balancermanager/balancer-manager/pkg/controllers/balancer
            - github.com/balancermanager/balancer-manager/pkg/controllers/registry
          deny: *each-other
        spread-controller:
          files: ["**/pkg/controllers/spread/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/balancermanager/balancer-manager/pkg/controllers/registry
            - github.com/balancermanager/balancer-manager/pkg/controllers/spread
          deny: *each-other
        pure-steps:
          files:
            - "**/internal/{core,core/place,conditions,facts}/*.go"
            - "${config-path}/internal/plan/*.go"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: k8s.io/client-go
              desc: the pure steps do no I/O
            - pkg: github.com/balancermanager/balancer-manager/pkg/client
              desc: the pure steps do no I/O
            - pkg: k8s.io/utils/clock
              desc: the pure steps are told the time
