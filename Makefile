# make            bin/trace-triage: reads logs and traces. Needs only Go.
# make test       The tests that need no GPU. Needs only Go.
# make gpu        Also the replay worker and the recorders. Needs the headers of CUDA 12.4 to 13.x and g++, no GPU.
# make gpu-test   The tests on a real GPU. Without Go, it uses the binaries that are there.
# make install    Everything, under PREFIX. Without the headers, log triage alone.
# make dist       The release archive.
# make lint       gofmt, go vet and golangci-lint, also on the code behind build tags, ruff and mypy.

GO ?= go
PREFIX ?= /usr/local

VERSION := $(shell sed -n 's/^const Version = "\(.*\)"/\1/p' internal/host/toolkit/versions.go)
HELPERS := libexec/trace-triage
WORKER := $(HELPERS)/trace-triage-worker
RECORDER := $(HELPERS)/libtrace-triage-record.so
FLIGHT := $(HELPERS)/libtrace-triage-watch.so
GOBUILDFLAGS := -trimpath -buildvcs=false

# The first toolkit with the header: the user's choice, nvcc's, conda's, the system's.
NVCC_HOMES = $(foreach nvcc,$(shell command -v nvcc),$(dir $(nvcc)).. $(dir $(realpath $(nvcc)))..)
CUDA_ROOTS = $(or $(CUDA_HOME),$(CUDA_PATH) $(NVCC_HOMES) $(CONDA_PREFIX) /usr/local/cuda /opt/cuda /usr)
cuda_dir = $(abspath $(dir $(firstword $(wildcard $(foreach root,$(CUDA_ROOTS),$(addprefix $(root)/,$(1)))))))
CUDA_INCLUDE = $(call cuda_dir,include/cuda.h targets/*/include/cuda.h)
CUPTI_INCLUDE = $(call cuda_dir,include/cupti.h targets/*/include/cupti.h extras/CUPTI/include/cupti.h)
CUDA_STUBS = $(call cuda_dir,$(addsuffix /stubs/libcuda.so,lib64 lib targets/*/lib lib/*-linux-gnu))

# cuda/include adapts CUDA 13 to gorgonia.org/cu, so it comes first. The stub serves
# only the link: with no rpath to it, the worker loads the driver's libcuda.
CGO = CGO_ENABLED=1 CGO_CFLAGS='-O2 "-I$(CURDIR)/cuda/include" -I$(CUDA_INCLUDE) -Wno-deprecated-declarations' CGO_LDFLAGS='-L$(CUDA_STUBS)'

.PHONY: build test gpu worker cuda-headers recorder-test sanitizer-test gpu-test-binary install dist lint clean

build:
	CGO_ENABLED=0 $(GO) build $(GOBUILDFLAGS) -o bin/trace-triage ./cmd/trace-triage

test:
	CGO_ENABLED=0 $(GO) test ./...

gpu: build worker $(RECORDER) $(FLIGHT)

define CUDA_ADVICE
$(1) was not found under: $(strip $(CUDA_ROOTS))
Set CUDA_HOME to a toolkit of CUDA 12.4 to 13.x. To get just what the build needs:
  conda create -p "$$HOME/cuda" -c conda-forge cuda-version=12.9 cuda-cudart-dev cuda-driver-dev cuda-cupti-dev cuda-nvtx-dev cuda-crt-dev_linux-64
  make gpu CUDA_HOME="$$HOME/cuda"
Log triage needs none of this: run plain "make"
endef

cuda-headers:
	$(if $(CUDA_INCLUDE),,$(error $(call CUDA_ADVICE,cuda.h)))
	$(if $(CUPTI_INCLUDE),,$(error $(call CUDA_ADVICE,cupti.h)))
	$(if $(wildcard $(CUDA_INCLUDE)/nvtx3/nvToolsExt.h),,$(error $(call CUDA_ADVICE,nvtx3/nvToolsExt.h)))
	$(if $(CUDA_STUBS),,$(error $(call CUDA_ADVICE,stubs/libcuda.so)))
	@grep -Eq '^#define CUDA_VERSION (120[4-9]0|13[0-9]{3})' $(CUDA_INCLUDE)/cuda.h || \
		{ echo "$(CUDA_INCLUDE)/cuda.h is not from CUDA 12.4 to 13.x: set CUDA_HOME to a toolkit that is" >&2; exit 1; }

worker: cuda-headers
	$(CGO) $(GO) build $(GOBUILDFLAGS) -tags cuda -o $(WORKER) ./cmd/trace-triage-worker

# Objects are kept apart by the headers that they were built with.
OBJECTS = build/objects$(CUDA_INCLUDE)
objects_of = $(patsubst %.cc,$(OBJECTS)/%.o,$(wildcard cuda/$(1)/*.cc cuda/common/*.cc))
-include $(wildcard $(OBJECTS)/cuda/*/*.d)

$(OBJECTS)/%.o: %.cc | cuda-headers
	@mkdir -p $(@D)
	$(CXX) -std=c++17 -O2 -Wall -Wextra -fPIC -fvisibility=hidden -pthread -MMD -MP $(CXXFLAGS) \
		-Icuda/common $(addprefix -I,$(sort $(CUDA_INCLUDE) $(CUPTI_INCLUDE))) -c $< -o $@

$(OBJECTS)/cuda/record/cupy.o: cuda/record/cupy_hook.py

# These libraries are loaded into other people's programs: each exports only what its exports.map
# lists, brings its own C++ library, and opens CUPTI and the driver at run time.
$(RECORDER): $(call objects_of,record) cuda/record/exports.map
$(FLIGHT): $(call objects_of,watch) cuda/watch/exports.map
$(RECORDER) $(FLIGHT):
	@mkdir -p $(@D)
	$(CXX) -shared -pthread $(CXXFLAGS) $(filter %.o,$^) -o $@ -static-libstdc++ -static-libgcc \
		-Wl,--version-script=$(filter %.map,$^) -Wl,--no-undefined $(LDFLAGS) -ldl

# Runs both libraries against a mock of the driver, so it needs no GPU. They also run inside each
# interpreter that PYTHONS lists, and inside its PyTorch if it has one.
recorder-test: build $(RECORDER) $(FLIGHT)
	CUDA_INCLUDES='-I$(CUDA_INCLUDE) -I$(CUPTI_INCLUDE)' CGO_ENABLED=0 $(GO) test -count=1 -timeout 30m -tags cuda -run Library \
		./internal/program/recording ./internal/command/watch

# Has the installed compute-sanitizer read every set of options, which needs no GPU.
sanitizer-test:
	CGO_ENABLED=0 $(GO) test -count=1 -tags cuda -run InstalledSanitizer ./internal/host/toolkit

include internal/gputest/gpu-test.mk

gpu-test: $(if $(shell command -v $(GO)),gpu gpu-test-binary)

gpu-test-binary:
	CGO_ENABLED=0 $(GO) test -c $(GOBUILDFLAGS) -tags gpu -o $(GPU_TEST) ./internal/gputest

install_command = install -d "$(1)/bin" && install bin/trace-triage "$(1)/bin"
install_into = $(install_command) && install -d "$(1)/$(HELPERS)" && install $(WORKER) $(RECORDER) $(FLIGHT) "$(1)/$(HELPERS)"

# sh and zsh leave the ~ of PREFIX=~/.local as it is.
INSTALL_ROOT = $(DESTDIR)$(patsubst ~/%,$$HOME/%,$(PREFIX))

# A CUDA_HOME that lacks the headers is a mistake, and stops the build.
ifneq ($(CUDA_HOME)$(and $(CUDA_INCLUDE),$(CUPTI_INCLUDE)),)
install: gpu
	$(call install_into,$(INSTALL_ROOT))
else
install: build
	$(call install_command,$(INSTALL_ROOT))
	@echo 'Installed log triage, run, show and the diff of traces. Without the headers of CUDA and CUPTI, the worker and'
	@echo 'the recorders are left out: watch, record, replay, the diff of a program and minimize need them, but not'
	@echo 'minimize --param or --lines. "make gpu" says what to get.'
endif

RELEASE = trace-triage-$(VERSION)-linux-$(shell $(GO) env GOARCH)

dist: gpu gpu-test-binary
	rm -rf build/$(RELEASE)
	$(call install_into,build/$(RELEASE))
	install $(GPU_TEST) build/$(RELEASE)/$(HELPERS)
	cp -R README.md docs testdata build/$(RELEASE)
	cp internal/gputest/gpu-test.mk build/$(RELEASE)/Makefile
	mkdir -p dist
	tar -C build --owner=0 --group=0 -czf dist/$(RELEASE).tar.gz $(RELEASE)

# golangci-lint caches findings by content, but with the paths of the checkout that it saw first. In a shared cache,
# the findings of a deleted checkout come back, and without its files their nolint comments are lost.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/build/lint-cache
lint: cuda-headers
	@unformatted=$$(gofmt -l cmd cuda internal minimize parser replay) && test -z "$$unformatted" || \
		{ echo "gofmt would change: $$unformatted" >&2; exit 1; }
	$(GO) vet ./...
	$(CGO) $(GO) vet -tags cuda,gpu ./...
	golangci-lint run ./...
	$(CGO) golangci-lint run --build-tags cuda,gpu ./...
	ruff check --no-cache
	mypy --strict --cache-dir build/mypy-cache cuda

clean:
	rm -rf bin libexec build dist
