version: "2"

linters:
  enable: [depguard, errorlint, misspell, nolintlint, unconvert]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      rules:
        request-path:
          files: ["**/internal/{access,egress,gateway,measure,mutual,pool,scale,upstream}/**", "**/internal/backend/*.go", "!$test"]
          list-mode: strict
          # A closed list, so that no Kubernetes client can come in through another package.
          allow:
            - $gostd
            - github.com/go-jose/go-jose/v4
            - github.com/tg123/go-htpasswd
            - golang.org/x/
            - rouse.dev/rouse/internal/access
            - rouse.dev/rouse/internal/backend$
            - rouse.dev/rouse/internal/egress
            - rouse.dev/rouse/internal/measure
            - rouse.dev/rouse/internal/mutual
            - rouse.dev/rouse/internal/pool
            - rouse.dev/rouse/internal/scale
            - rouse.dev/rouse/internal/socket
            - rouse.dev/rouse/internal/upstream
        cluster-request-path:
          files: ["**/internal/{footprint,replica,sidecar,socket,link,observer,probe,telemetry}/**", "**/cmd/rouse-{gateway,queue}/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/coder/websocket
            - github.com/prometheus/client_
            - go.opentelemetry.io/otel
            - golang.org/x/sys/unix
            - golang.org/x/time/rate
            - rouse.dev/rouse/internal/access
            - rouse.dev/rouse/internal/backend$
            - rouse.dev/rouse/internal/backlog$
            - rouse.dev/rouse/internal/backlog/remote
            - rouse.dev/rouse/internal/certs
            - rouse.dev/rouse/internal/delivery$
            - rouse.dev/rouse/internal/footprint
            - rouse.dev/rouse/internal/gateway
            - rouse.dev/rouse/internal/intake
            - rouse.dev/rouse/internal/link
            - rouse.dev/rouse/internal/measure
            - rouse.dev/rouse/internal/mutual
            - rouse.dev/rouse/internal/observer
            - rouse.dev/rouse/internal/pool
            - rouse.dev/rouse/internal/probe
            - rouse.dev/rouse/internal/replica
            - rouse.dev/rouse/internal/scale
            - rouse.dev/rouse/internal/sidecar
            - rouse.dev/rouse/internal/socket
            - rouse.dev/rouse/internal/telemetry
            - rouse.dev/rouse/internal/upstream
        everywhere:
          deny:
            - {pkg: knative.dev, desc: Rouse speaks Knative's API and shares none of its code}
            - {pkg: github.com/kubeless, desc: Rouse speaks Kubeless's API and shares none of its code}
            - {pkg: k8s.io/kubernetes, desc: it needs replace lines in go.mod}
        wiring:
          files: ["**/internal/**", "**/api/**", "!**/internal/cli/up*.go", "!**/internal/platform/**", "!$test"]
          deny:
            - {pkg: rouse.dev/rouse/internal/platform, desc: only `rouse up` starts the platform}
            - {pkg: rouse.dev/rouse/internal/cli, desc: nothing depends on the command line}
        public-api:
          files: ["**/rouse/api/**", "**/api/{serving,functions,networking,eventing,sources}/**"]
          deny:
            - {pkg: rouse.dev/rouse/internal, desc: other modules import the API types}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
