PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
COMMIT := $(shell git describe --always --dirty --abbrev=12 --exclude '*' 2>/dev/null)
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X cyberbrain/internal/version.commit=$(COMMIT)'
TEST := go test $(if $(RACE),-race)

.PHONY: build install demo test soak fuzz lint cross bench docs dist clean

build:
	$(BUILD) -o bin/cyberbrain ./cmd/cyberbrain

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/cyberbrain '$(DESTDIR)$(PREFIX)/bin/'

demo: build
	@scripts/setup.sh run
	@scripts/demo.sh

# The sandbox treats root and other users differently, so root tests both.
test:
	@scripts/setup.sh bench test node $(if $(RACE),race)
	@scripts/npm.sh mcp @modelcontextprotocol/sdk@1 @modelcontextprotocol/server-filesystem@2026
	$(TEST) ./...
ifeq ($(shell id -u),0)
	$(TEST) -exec '$(CURDIR)/scripts/as-user.sh' ./cmd/... ./internal/gate/... ./internal/workspace/... ./internal/brainstem/...
endif

soak:
	go test ./cmd/cyberbrain -run KillsAtRandomMoments -count 1 -timeout 1h -v -kills 1000 -seed $(or $(SEED),$(shell date +%s))

fuzz:
	@scripts/fuzz.sh $(TIME)

lint:
	@scripts/lint.sh

cross:
	GOOS=darwin GOARCH=arm64 go build ./...
	GOOS=windows GOARCH=amd64 go build ./...
	GOOS=linux GOARCH=arm64 go build ./...

bench: build
	@scripts/setup.sh bench
	CGO_ENABLED=0 go build -o bin/bench ./scripts/bench
	@scripts/as-user.sh bin/bench $(ONLY)

docs:
	go run ./scripts/manual > docs/commands.md

dist: build
	@scripts/dist.sh $(BUILD)

clean:
	rm -rf bin dist
