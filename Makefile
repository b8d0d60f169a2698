export CGO_ENABLED := 0
# As in a release, so that Go compiles each package once.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath
export GOBIN := $(CURDIR)/bin
export PATH := $(GOBIN):$(PATH)

LINTER := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
C := $(wildcard child/*/*.c child/*/*/*.c */child/*.c emulator/plugin/*.c emulator/launcher/*.c)
EMULATED_C := $(filter emulator/child/% child/guided/%,$(C))
# One file of each kind includes all of a guest's own headers.
GUEST_C := child/rewind/sites.c child/leaks/search.c emulator/child/static.c
CXX_SOURCES := $(wildcard clangplug/pass/*.cpp clangplug/pass/*/*.cpp)
TARGETS := $(filter-out %/planted.c %/plant.h,$(wildcard test/bench/targets/*))
# The programs in testdata have planted bugs, but for these.
TEST_TOOLS := $(addprefix test/testdata/,forbid.c store_driver.c mutator.c new_fuzzer.c peer.c)
HEADERS := $(filter-out %/control.h,$(wildcard child/*/*.h child/*/*/*.h */child/*.h clangplug/pass/*.h clangplug/pass/*/*.h emulator/plugin/*.h))
WARNINGS := -Wall -Wextra -Werror
# By default the analyser would explore each function for seven times as long.
WARNINGS += -Xclang -analyzer-config -Xclang max-nodes=30000
C_FLAGS := -std=gnu2x -D_GNU_SOURCE -DMAP_OFFSET=0 -DPACKED_PATH='""' -DUNPACKED_SIZE=0 -fno-builtin -I. $(WARNINGS) -Wno-missing-field-initializers
GUEST_FLAGS := -DEMULATED -DSTATIC_GUEST -DGUIDED -D_FILE_OFFSET_BITS=64
RUNTIME_C := $(EMULATED_C) child/program/harness.c $(wildcard $(addsuffix /*.c,minshadow/child $(addprefix child/,base replace identity stacks heap libc libc/stdio server network rewind leaks start)))
CXX_FLAGS := -std=c++17 -fno-rtti -I. -isystem /usr/lib/llvm-19/include $(WARNINGS)

.PHONY: build demo test test-thorough test-minio lint lint-go lint-c matrix bench dist

build:
	go install ./cmd/...

demo: build
	scripts/install-packages demo
	examples/demo/run

test:
	scripts/install-packages test
	go test -p 1 -timeout 30m ./...

test-thorough:
	scripts/install-packages test
	THOROUGH=1 go test -p 1 -timeout 60m ./...

test-minio:
	go test -count 1 ./test/campaign -run 'TestWorkersShare.*/s3|TestSharingNamesTheCure' -minio

lint: lint-go lint-c

lint-go:
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	go vet ./...
	go run $(LINTER) run

lint-c:
	scripts/install-packages lint
	clang-format-19 --dry-run -Werror $(C) $(CXX_SOURCES) $(HEADERS) $(TARGETS) $(TEST_TOOLS)
	printf '%s\n' $(filter-out $(EMULATED_C) child/libfuzzer/%,$(C)) | xargs -P 2 -I {} clang-tidy-19 --quiet {} -- $(C_FLAGS)
	clang-tidy-19 --quiet $(EMULATED_C) -- $(C_FLAGS) -DEMULATED
	printf '%s\n' aarch64-linux-gnu arm-linux-gnueabihf | xargs -P 2 -I {} clang-tidy-19 --quiet $(GUEST_C) -- $(C_FLAGS) $(GUEST_FLAGS) --target={}
	printf '%s\n' aarch64-linux-gnu arm-linux-gnueabihf | xargs -P 2 -I {} clang-19 -fsyntax-only $(RUNTIME_C) $(C_FLAGS) $(GUEST_FLAGS) --target={}
	printf '%s\n' aarch64 arm | xargs -P 2 -I {} clang-tidy-19 --quiet emulator/plugin/plugin.c emulator/plugin/inspect.c -- $(C_FLAGS) -DGUEST_{}
	printf '%s\n' $(shell grep -l LIBFUZZER $(C)) child/libfuzzer/*.c | sort -u | xargs -P 2 -I {} clang-tidy-19 --quiet {} -- $(C_FLAGS) -DLIBFUZZER
	clang-tidy-19 --quiet child/base/base.c child/heap/finding.c child/heap/traces.c -- $(C_FLAGS) -DALONE
	mkdir -p bin && printf '#include "%s" // NOLINT\n' $(CXX_SOURCES) >bin/pass.cpp
	clang-tidy-19 --quiet bin/pass.cpp -- $(CXX_FLAGS)

matrix:
	scripts/matrix $(ROWS)

bench: build
	scripts/install-packages bench
	go run ./test/bench $(BENCH_FLAGS)

VERSION ?= $(shell git describe --tags --always --dirty)
NAME = sanshift-$(VERSION)-linux-amd64
DIST ?= dist

dist:
	mkdir -p $(DIST)/$(NAME)
	GOOS=linux GOARCH=amd64 go build -trimpath -ldflags '-X main.release=$(VERSION)' -o $(DIST)/$(NAME)/bin/ ./cmd/...
	cp -r LICENSE README.md CHANGELOG.md docs $(DIST)/$(NAME)
	install -D -t $(DIST)/$(NAME)/scripts scripts/build-qemu scripts/debian-root
	tar -C $(DIST) -czf $(DIST)/$(NAME).tar.gz $(NAME)
	rm -r $(DIST)/$(NAME)
