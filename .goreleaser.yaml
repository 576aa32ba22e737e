# `make release` builds these into dist/. On a tag, `goreleaser release` also publishes them.
version: 2
project_name: rouse

before:
  hooks:
  - sh -c 'mkdir -p bin/completions && go build -o bin/rouse ./cmd/rouse && for shell in bash zsh fish; do bin/rouse completion $shell >bin/completions/rouse.$shell || exit; done'

env: [CGO_ENABLED=0]

builds:
- main: ./cmd/rouse
  goos: [linux, darwin]
  goarch: [amd64, arm64]
  # No flag for the compiler, as one that differs from make's would have it compile everything again.
  ldflags: -s -w -X rouse.dev/rouse/internal/cli.Version=v{{ .Version }}
  mod_timestamp: "{{ .CommitTimestamp }}"

archives:
- files:
  - LICENSE
  - README.md
  - docs
  - deploy/monitoring
  - {src: bin/completions/*, dst: completions, strip_parent: true}

nfpms:
- formats: [deb]
  maintainer: The Rouse project
  description: |-
    serverless platform in one binary
    Runs container images and functions that sleep when idle and wake on a
    request, with the APIs of Knative Serving and Kubeless.
  license: Apache-2.0
  section: net
  dependencies: [runc, ca-certificates, init-system-helpers]
  contents:
  - {src: deploy/debian/rouse.service, dst: /lib/systemd/system/rouse.service}
  - {src: deploy/debian/rouse.env, dst: /etc/rouse/rouse.env, type: config|noreplace, file_info: {mode: 0600}}
  - {src: bin/completions/rouse.bash, dst: /usr/share/bash-completion/completions/rouse}
  - {src: bin/completions/rouse.zsh, dst: /usr/share/zsh/vendor-completions/_rouse}
  - {src: bin/completions/rouse.fish, dst: /usr/share/fish/vendor_completions.d/rouse.fish}
  - {src: LICENSE, dst: /usr/share/doc/rouse/copyright}
  - {src: README.md, dst: /usr/share/doc/rouse/README.md}
  - {src: docs, dst: /usr/share/doc/rouse/docs, type: tree}
  - {src: deploy/monitoring, dst: /usr/share/rouse/monitoring, type: tree}
  scripts:
    postinstall: deploy/debian/postinst.sh
    preremove: deploy/debian/prerm.sh
    postremove: deploy/debian/postrm.sh
