export CGO_ENABLED := 0

ifeq ($(shell uname),Darwin)
USER_CACHE := $(HOME)/Library/Caches
else
USER_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)
endif
export ONEROW_TOOLS ?= $(USER_CACHE)/onerow/tools

TEST_FLAGS ?=
CHAOS_ROUNDS ?= 500
CHAOS_SEED ?= 1

.PHONY: build tools test lint chaos bench

build:
	go build -o bin/onerow ./cmd/onerow

# Installs what is missing of PostgreSQL, PyIceberg, Temporal's CLI and the rest.
tools:
	@scripts/install-tools.sh test

# The tests start their own servers on loopback, and stop them.
test: tools
	go test -timeout 30m $(TEST_FLAGS) ./...

lint:
	@scripts/install-tools.sh lint
	go vet ./...
	"$(ONEROW_TOOLS)/bin/bin/golangci-lint" run
	"$(ONEROW_TOOLS)/go/bin/workflowcheck" -test=false ./workflows

# Round N has seed N, so "make chaos CHAOS_SEED=N CHAOS_ROUNDS=1" repeats it.
chaos: tools
	go test ./cmd/onerow -v -count 1 -timeout 3h -parallel 6 -run '^TestChaos' -chaos.rounds $(CHAOS_ROUNDS) -chaos.seed $(CHAOS_SEED)

bench: build tools
	go run ./bench/lake
	go run ./bench/maintain
	go run ./bench/postgres
	go run ./bench/stream
