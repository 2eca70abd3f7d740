# go-nvml's own C code calls what its header has deprecated.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations
# scripts/tools links what it installs into bin/.
export PATH := $(CURDIR)/bin:$(PATH)

# The race detector needs a C compiler.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

MODELS = .tools/models

# Tests that keep an engine busy for long: test-engines runs them, and test does not.
SLOW = ^Test(Trained.*|AgainstAUsersOllama|TwoRealEnginesAgree|EnergyWithTheDefaultThresholds|CommandsInTheManualRun|Examples)$$

# These derive and verify rows by the thousand, which the race detector slows tenfold. The commands' tests run the same code under it.
HEAVY = ./row ./row/compare ./row/legacy ./row/publish ./row/report ./internal/test/projecttest

.PHONY: apidiff build model demo test test-engines tools lint generate fuzz soak bench bench-peers dist install-check slurm-check gpu-check server-check

build:
	go build -o bin/ ./cmd/...

model: $(MODELS)/smollm2-q8_0.gguf $(MODELS)/smollm2-q4_0.gguf

$(MODELS)/smollm2-f16.gguf: $(filter-out %_test.go,$(wildcard internal/tools/testmodel/*.go internal/gguf/ggufwrite/*.go))
	@go build -o .tools/ ./internal/tools/testmodel
	.tools/testmodel $(MODELS)/smollm2 $@

$(MODELS)/smollm2-q%.gguf: $(MODELS)/smollm2-f16.gguf
	@scripts/tools llama.cpp
	@echo "quantizing $@"
	@llama-quantize $< $@.partial Q$* >$@.log 2>&1 || { tail $@.log >&2; exit 1; }
	@mv $@.partial $@ && rm $@.log

demo: build
	@scripts/demo

# A test whose tool cannot be had skips with the reason; in CI it fails.
test: build
	@$(MAKE) --no-print-directory tools || echo "Some tools are missing; the tests that need them will skip." >&2
	go test -timeout 30m -skip '$(SLOW)' $(HEAVY)
	go test $(RACE) -timeout 30m -skip '$(SLOW)' $$(go list ./... | grep -vxF "$$(go list $(HEAVY))")

# One package at a time, since engines that share cores slow each other many times over.
test-engines: build
	@$(MAKE) --no-print-directory -k tools model || echo "Some tools or the model are missing; the tests that need them will skip." >&2
	@scripts/servers transformers mlx || echo "A server is missing; the tests that need it will skip." >&2
	go test $(RACE) -timeout 30m -p 1 -run '$(SLOW)' ./...

tools:
	@status=0; for step in "tools ollama llama.cpp bubblewrap" nut ajv tokenizers; do scripts/$$step || status=1; done; exit $$status

# A shared cache holds paths into other checkouts, and a nolint comment is missed once such a path is gone.
lint:
	@scripts/tools golangci-lint
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)); test -z "$$unformatted" || { echo "not formatted:" $$unformatted >&2; exit 1; }
	go vet ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache" golangci-lint run ./...

apidiff:
	scripts/apidiff

generate:
	go run ./internal/tools/genschemas

fuzz:
	scripts/fuzz $(or $(FUZZTIME),30s)

soak:
	BENCHROW_KILLS=100 go test -count=1 -timeout 30m -run Kills -v ./internal/test/faulttest

bench: build model
	@scripts/tools ollama llama.cpp bubblewrap
	@scripts/tokenizers
	go test -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 30m ./internal/test/bench

# TOOLS and CASES choose some, as in `make bench-peers TOOLS=benchrow,aiperf CASES=held,256`.
bench-peers: build model
	@scripts/tools bubblewrap
	scripts/servers llama-benchy aiperf guidellm inference-perf
	go build -o .tools/ ./internal/tools/benchpeers
	bwrap --dev-bind / / --unshare-net --unshare-pid --proc /proc --die-with-parent .tools/benchpeers -tools '$(TOOLS)' -cases '$(CASES)'

dist:
	scripts/dist

install-check:
	scripts/install-check

slurm-check: build
	scripts/slurm-check

server-check: build model
	@scripts/tools ollama llama.cpp bubblewrap
	scripts/servers transformers mlx vllm sglang
	scripts/server-check $(OUT)

gpu-check:
	go build -trimpath -o bin/ ./internal/tools/gpucheck
	bin/gpucheck
