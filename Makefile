ifeq ($(shell uname),Darwin)
USER_CACHE := $(HOME)/Library/Caches
else
USER_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)
endif
export ONEROW_TOOLS ?= $(USER_CACHE)/onerow/tools

PACKAGES ?= ./...
TEST_FLAGS ?=
CHAOS_ROUNDS ?= 500
STREAM_CHAOS_ROUNDS ?= 100
CHAOS_SEED ?= 1

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
# The tags drop the parts of Temporal's server and of Google's client that onerow never calls.
BUILD_FLAGS ?= -trimpath -buildvcs=auto -ldflags=-s -tags=release,disable_grpc_modules

.PHONY: build dist wheel tools test lint chaos bench

build:
	go build -buildvcs=auto -o bin/onerow ./cmd/onerow

# Archives and their checksums, in dist/. The first build for each platform takes minutes.
dist:
	BUILD_FLAGS='$(BUILD_FLAGS)' scripts/dist.sh $(PLATFORMS)

# A Python wheel for this machine, in dist/. GOOS and GOARCH choose another.
wheel:
	BUILD_FLAGS='$(BUILD_FLAGS)' scripts/wheel.sh

# Installs what it can of PostgreSQL, Spark, Trino, Temporal's CLI and the rest.
tools:
	@scripts/install-tools.sh test

# The tests start their own servers on loopback, and stop them.
test: tools
	go test -timeout 45m $(TEST_FLAGS) $(PACKAGES)
	@if [ -s "$(ONEROW_TOOLS)/left-out" ]; then echo "The tests that need these were skipped:"; cat "$(ONEROW_TOOLS)/left-out"; fi

lint:
	@scripts/install-tools.sh lint
	go vet ./...
	"$(ONEROW_TOOLS)/bin/bin/golangci-lint" run
	"$(ONEROW_TOOLS)/go/bin/workflowcheck" -test=false ./workflows
	"$(ONEROW_TOOLS)/python-lint/bin/ruff" check --no-cache
	"$(ONEROW_TOOLS)/python-lint/bin/mypy"

# Round N has seed N, so "make chaos CHAOS_SEED=N CHAOS_ROUNDS=1" repeats it.
chaos: tools
	go test ./e2e -v -count 1 -timeout 3h -parallel 6 -run '^TestChaos' -chaos.rounds $(CHAOS_ROUNDS) -chaos.seed $(CHAOS_SEED)
	go test ./e2e/streams -v -count 1 -timeout 3h -run '^TestChaos$$' -chaos.rounds $(STREAM_CHAOS_ROUNDS) -chaos.seed $(CHAOS_SEED)

bench: build tools
	@scripts/install-tools.sh bench
	go run ./bench/lake
	go run ./bench/maintain
	go run ./bench/features
	go run ./bench/limits
	go run ./bench/soak
	go run ./bench/postgres
	go run ./bench/stream
