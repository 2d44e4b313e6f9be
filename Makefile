# A tag, or else the changelog's newest release and the commit.
RELEASE   := $(shell awk '/^.. [0-9]/ {print $$2; exit}' CHANGELOG.md)
VERSION   ?= $(shell git describe --tags --dirty 2>/dev/null || echo v$(RELEASE)-$$(git describe --always --dirty 2>/dev/null || echo dev))
PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64
# The longest package goes first, so that it does not run alone at the end.
PACKAGES  ?= ./test/chaos ./...
QUICK     ?= ./client $(addsuffix /...,$(filter-out ./internal/dev ./internal/testkit,$(wildcard ./internal/*))) $(filter-out ./test/chaos,$(wildcard ./test/*))
# Tests at once in a package. Most of their time is spent waiting for servers.
PARALLEL  ?= 4

LINT_VERSION := v2.15.0
LINT         := .tools/golangci-lint-$(LINT_VERSION)/golangci-lint

COMMANDS := ./cmd/api ./cmd/worker ./cmd/scheduler ./cmd/fanline
# The programs, the demo, the benchmarks and the quick tests all build with these flags, and so share compiled packages.
PLAIN     = CGO_ENABLED=0 GOFLAGS='$(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false -ldflags=-w'
STAMP     = -ldflags '-s -w -X github.com/fanline/fanline/internal/app.version=$(VERSION)'
BUILD     = $(PLAIN) go build $(STAMP)
# Lint, vet and the full tests share another set, for the race detector.
CHECKED   = GOFLAGS='$(shell go env GOFLAGS) -race -gcflags=all=-dwarf=false -ldflags=-w'

# Debian keeps pgbouncer off an ordinary user's PATH.
export PATH := $(PATH):/usr/sbin

.PHONY: build quick test lint demo bench corners bystander chaos recovery dist servers check-deploy notice

# Four static binaries in bin/.
build: notice
	$(BUILD) -o bin/ $(COMMANDS)

# Go compiles in silence, which on a first build looks like a hang.
notice:
	@[ "$$($(PLAIN) go list -f '{{.Stale}}' github.com/jackc/pgx/v5)" = false ] || \
		echo 'The first build compiles every dependency, which can take a few minutes. Later ones take seconds.'

# For everyday work: no race detector, no real programs, and none of the tests marked slow.
quick: servers notice
	$(PLAIN) go test -vet=off -short -parallel $(PARALLEL) $(QUICK)

test:
	@scripts/install-servers.sh postgres redis pgbouncer cc curl jq
	$(CHECKED) GORACE=atexit_sleep_ms=0 go test -vet=off -parallel $(PARALLEL) $(PACKAGES)

lint: $(LINT)
	@scripts/install-servers.sh cc
	$(CHECKED) $(LINT) run ./...
	$(CHECKED) go vet ./...

# The alert rules need promtool; the manifests need kubectl, kube-apiserver and etcd.
check-deploy:
	deploy/check-alerts.sh
	deploy/check-k8s.sh

demo: servers notice
	$(BUILD) -o bin/ ./cmd/fanline
	bin/fanline dev --demo

bench: servers
	$(PLAIN) go run ./bench $(ARGS)

corners: servers build
	$(PLAIN) go run ./bench/corners $(ARGS)

# About five minutes. ARGS='-abuses batches,strong-reads' runs only those.
bystander: servers build
	$(PLAIN) go run ./bench/bystander $(ARGS)

# About ten minutes. ARGS='-seed 7' deals other faults; see docs/failures.md.
chaos: servers
	$(PLAIN) go test ./test/chaos -run TestChaos -count=1 -v -parallel 4 -timeout 30m -faults 72 $(ARGS)

# About eight minutes, and it needs the machine to itself. ARGS='-rows import,edges' runs only those.
recovery: servers
	$(PLAIN) go test ./test/chaos -run TestRecovery -count=1 -v -timeout 30m -rows all $(ARGS)

# One archive per platform in dist/.
dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=fanline-$(VERSION)-$$os-$$arch; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o dist/$$name/ $(COMMANDS); \
		cp -R $(wildcard *.md LICENSE) docs deploy dist/$$name/; \
		tar -C dist --exclude '*.go' -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done

servers:
	@scripts/install-servers.sh postgres redis

# Installed by version, so its dependencies stay out of go.mod.
$(LINT):
	GOBIN='$(CURDIR)/$(@D)' go install -gcflags=all=-dwarf=false -ldflags=-w github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
