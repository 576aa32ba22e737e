# Every build has the same flags: the first takes minutes, and other flags would repeat it.
export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/bin:$(PATH):/usr/sbin:/sbin

# Only the steps that run containers are raised to root, so the build's files stay the user's.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo env "PATH=$(PATH)")

.PHONY: build example run test bench lint generate

build:
	go build -o bin/rouse ./cmd/rouse

example:
	go build -o bin/hello ./examples/hello
	go run ./tools/pack -o bin/hello.tar dev.local/hello bin/hello

run: build example
	@tools/fetch.sh runc
	@$(AS_ROOT) tools/demo.sh $(FLAGS)

test:
	@tools/fetch.sh kubectl runc docker-registry pebble iptables
	@tools/test.sh

bench: build example
	@tools/fetch.sh runc wrk
	go build -o bin/bench ./bench
	@$(AS_ROOT) bin/bench $(FLAGS)

lint:
	@tools/fetch.sh golangci-lint shellcheck
	go vet ./...
	golangci-lint run ./...
	shellcheck tools/*.sh .ci/run

generate:
	go generate ./...
