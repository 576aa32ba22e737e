# Every build has the same flags: the first takes minutes, and other flags would repeat it.
export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/bin:$(PATH):/usr/sbin:/sbin

# Only the steps that run containers are raised to root, so the build's files stay the user's.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo env "PATH=$(PATH)")
IN_CLUSTER = $(AS_ROOT) $(foreach name,$(filter CI ROUSE_%,$(.VARIABLES)),$(if $(AS_ROOT),"$(name)=$($(name))")) "$(CURDIR)/tools/cluster.sh" run

IMAGE ?= dev.local/rouse:latest
IMAGE_PROGRAMS := $(wildcard ./cmd/rouse-*)

.PHONY: build image example run toolchains test test-crashes test-cgroup2 fuzz bench cluster-inputs test-cluster bench-cluster lint generate release

build:
	go build -o bin/rouse ./cmd/rouse

# GOARCH is the image's; the tool that packs it must run here. PUSH=1 also pushes it.
image:
	GOOS=linux go build -ldflags '-s -w' -o bin/image/ $(IMAGE_PROGRAMS)
	GOOS= GOARCH= go run ./tools/image -o bin/rouse-image.tar -arch $(shell go env GOARCH) $(if $(filter 1,$(PUSH)),-push) \
		$(IMAGE) $(IMAGE_PROGRAMS:./cmd/%=bin/image/%)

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

# As root it also installs Debian packages, so `make test` leaves it to you, and skips the languages and the browser that you lack.
toolchains:
	@for language in tools/languages/*.sh; do $$language install || exit; done
	@tools/browser.sh

test:
	@tools/fetch.sh kubectl runc crun docker-registry pebble iptables weed kinesalite prometheus goreleaser jq
	@tools/test.sh

# CRASHES is the number of rounds, and the seed.
CRASHES ?= 50,1
test-crashes:
	@tools/fetch.sh runc iptables
	$(AS_ROOT) env ROUSE_E2E_CRASH=$(CRASHES) go test ./test/e2e -v -count 1 -timeout 60m -run TestKillsAtRandomMoments

# FLAGS is the time for each target, and the packages.
fuzz:
	@tools/fuzz.sh $(FLAGS)

# Debian's kernel under QEMU, with an emulated processor, so that it runs anywhere and takes its time.
test-cgroup2:
	@tools/fetch.sh kubectl runc crun iptables
	@tools/vm/test.sh $(FLAGS)

bench: build example
	@tools/fetch.sh runc wrk traefik nginx
	go build -o bin/ ./bench ./bench/nap
	@$(AS_ROOT) bin/bench $(FLAGS)

# The cluster has no link to the outside, so all that runs in it is fetched and built first.
cluster-inputs: build image
	@tools/fetch.sh $(shell cat tools/cluster/tools.txt)

test-cluster: cluster-inputs
	@tools/fetch.sh traefik docker-registry weed prometheus
	@tools/cluster/runtimes.sh
	@tools/cluster/crds.sh
	go build -o bin/app ./test/app
	go test -c -tags cluster -o bin/e2e-cluster.test ./test/e2e
	@cd test/e2e && $(IN_CLUSTER) ../../bin/e2e-cluster.test -test.v -test.timeout 65m $(FLAGS)

bench-cluster: cluster-inputs example
	@tools/fetch.sh wrk
	go build -o bin/ ./bench ./bench/beacon
	go run ./tools/pack -o bin/beacon.tar dev.local/beacon bin/beacon
	@$(IN_CLUSTER) bin/bench -cluster -wakes 20 $(FLAGS)

# A cache shared with another checkout gives findings under that one's paths, where their nolint comments may be gone.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/golangci-cache
lint:
	@tools/fetch.sh golangci-lint shellcheck
	go vet ./...
	go vet -tags cluster ./test/e2e
	golangci-lint run ./...
	golangci-lint run --build-tags cluster ./test/e2e
	shellcheck tools/*.sh tools/cluster/*.sh tools/languages/*.sh tools/vm/*.sh deploy/debian/*.sh test/e2e/testdata/manual/*.sh .ci/run
	shellcheck --shell=sh --exclude=SC1091 internal/build/language/*/*.sh
	for language in tools/languages/*.sh; do $$language lint || exit; done

# It publishes nothing. The first takes some 20 minutes, for the three other kinds of machine.
release:
	@tools/fetch.sh goreleaser
	goreleaser release --snapshot --clean

generate:
	go generate ./...
