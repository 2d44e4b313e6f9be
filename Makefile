# A tag, or else the changelog's newest release and the commit.
RELEASE   := $(shell awk '/^.. [0-9]/ {print $$2; exit}' CHANGELOG.md)
VERSION   ?= $(shell git describe --tags --dirty 2>/dev/null || echo v$(RELEASE)-$$(git describe --always --dirty 2>/dev/null || echo dev))
PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64
PACKAGES  ?= ./...

LINT_VERSION := v2.15.0
LINT         := .tools/golangci-lint-$(LINT_VERSION)/golangci-lint

COMMANDS := ./cmd/api ./cmd/worker ./cmd/scheduler ./cmd/fanline
BUILD     = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/fanline/fanline/internal/app.version=$(VERSION)'
# Lint, vet and the tests all build with these flags, so that everything is compiled only once.
CHECKED   = GOFLAGS='$(shell go env GOFLAGS) -race -gcflags=all=-dwarf=false -ldflags=-w'

# Debian keeps pgbouncer off an ordinary user's PATH.
export PATH := $(PATH):/usr/sbin

.PHONY: build test lint demo bench corners bystander chaos dist servers check-deploy

# Four static binaries in bin/.
build:
	$(BUILD) -o bin/ $(COMMANDS)

test:
	@scripts/install-servers.sh postgres redis pgbouncer cc curl jq
	$(CHECKED) go test -vet=off $(PACKAGES)

lint: $(LINT)
	@scripts/install-servers.sh cc
	$(CHECKED) $(LINT) run ./...
	$(CHECKED) go vet ./...

# The alert rules need promtool; the manifests need kubectl, kube-apiserver and etcd.
check-deploy:
	deploy/check-alerts.sh
	deploy/check-k8s.sh

demo: servers
	go run ./cmd/fanline dev --demo

bench: servers
	go run ./bench $(ARGS)

corners: servers build
	go run ./bench/corners $(ARGS)

# About five minutes. ARGS='-abuses batches,strong-reads' runs only those.
bystander: servers build
	go run ./bench/bystander $(ARGS)

# About ten minutes. ARGS='-seed 7' deals other faults; see docs/failures.md.
chaos: servers
	go test ./test/chaos -run TestChaos -count=1 -v -parallel 4 -timeout 30m -faults 104 $(ARGS)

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
