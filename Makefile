# Every build has the same flags: the first takes minutes, and other flags would repeat it.
export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/bin:$(PATH):/usr/sbin:/sbin

# Only the steps that run containers are raised to root, so the build's files stay the user's.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo env "PATH=$(PATH)")

.PHONY: build example run toolchains test bench lint generate

build:
	go build -o bin/rouse ./cmd/rouse

example:
	go build -o bin/hello ./examples/hello
	go run ./tools/pack -o bin/hello.tar dev.local/hello bin/hello

# It asks for root only where FLAGS has --isolation container.
run: build
ifeq ($(filter container --isolation=container,$(FLAGS)),)
	@tools/demo.sh $(FLAGS)
else
	@tools/fetch.sh runc
	@$(AS_ROOT) tools/demo.sh $(FLAGS)
endif

# As root it also installs Debian packages, so `make test` leaves it to you, and skips the languages that you lack.
toolchains:
	@for language in tools/languages/*.sh; do $$language install || exit; done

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
	shellcheck tools/*.sh tools/languages/*.sh .ci/run
	shellcheck --shell=sh --exclude=SC1091 internal/build/language/*/*.sh
	for language in tools/languages/*.sh; do $$language lint || exit; done

generate:
	go generate ./...
