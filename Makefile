# make                set up .venv with an editable install and the development tools
# make build          rebuild the C after an edit
# make run            run the trained example through the library
# make test           run the tests; TESTS=... narrows them
# make lint           check style, types and import directions
# make format         format the Python and the C
# make test-installs  install a wheel and the git repository afresh, and use them
# make sanitize       run the C hosts and the CPU kernels under AddressSanitizer and UBSan
# make cross          compile the portable kernels for aarch64

PYTHON ?= python3
VENV ?= .venv
BUILD ?= build/dev
WERROR ?= OFF
SANITIZE ?= OFF
WORKERS ?= auto

BIN := $(abspath $(VENV))/bin
python_path = $(shell "$(BIN)/python" -c 'import sysconfig; print(sysconfig.get_path("$(1)"))')
C_FILES = $(shell git ls-files --cached --others --exclude-standard '*.[ch]' '*.cl')
PIP_INSTALL = "$(BIN)/pip" install --quiet --disable-pip-version-check
export PATH := $(BIN):$(PATH)

.PHONY: all build run test lint format test-installs sanitize cross clean
.NOTPARALLEL:

all: build $(VENV)/.dev

# The build tools stay in the environment, so that `make build` can reuse $(BUILD).
$(VENV)/.tools:
	$(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) scikit-build-core cffi setuptools \
		$(if $(shell command -v cmake),,cmake) $(if $(shell command -v ninja),,ninja)
	touch $@

INSTALL_EDITABLE = $(PIP_INSTALL) --no-build-isolation --config-settings=build-dir=$(BUILD) \
	--config-settings=cmake.define.NNAPI_PY_WERROR=$(WERROR) \
	--config-settings=cmake.define.NNAPI_PY_SANITIZE=$(SANITIZE) --editable

$(VENV)/.core: pyproject.toml $(VENV)/.tools
	$(INSTALL_EDITABLE) .
	touch $@

$(VENV)/.dev: $(VENV)/.core
	$(INSTALL_EDITABLE) '.[dev]'
	touch $@

build: $(VENV)/.core
	@cmake -S . -B $(BUILD) -DNNAPI_PY_WERROR=$(WERROR) > /dev/null
	@cmake --build $(BUILD)
	@cmake --install $(BUILD) --prefix "$(call python_path,platlib)" > /dev/null

run: build
	$(MAKE) -C examples_c run NNAPI_PY="$(BIN)/nnapi-py"

test: all
	pytest --numprocesses=$(WORKERS) $(TESTS)

lint: all
	ruff check
	ruff format --check
	mypy
	lint-imports
	@clang-format --dry-run --Werror $(C_FILES)

format: all
	ruff format
	@clang-format -i $(C_FILES)

test-installs: all
	pytest --numprocesses=$(WORKERS) -m installs capi_tests/capi

# Python is not built with the sanitizers, so their runtime is preloaded. It never frees all that
# it allocates, so leaks are not reported.
sanitize:
	$(MAKE) all VENV=.venv-sanitize BUILD=build/sanitize SANITIZE=ON
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	.venv-sanitize/bin/pytest --numprocesses=$(WORKERS) --capture=sys -k 'not system' \
		$(or $(TESTS),capi_tests/capi/test_c_hosts.py capi_tests/devices/cpu)

cross: $(VENV)/.tools
	cmake -S . -B build/aarch64 -G Ninja -DCMAKE_BUILD_TYPE=Release -DNNAPI_PY_WERROR=$(WERROR) \
		-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
		-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DPython_EXECUTABLE="$(BIN)/python" \
		-DPython_INCLUDE_DIR="$(call python_path,include)"
	cmake --build build/aarch64 --target nnapi_cpu_kernels

clean:
	rm -rf build $(VENV) .venv-sanitize
