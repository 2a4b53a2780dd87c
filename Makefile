# make                set up .venv with an editable install and the development tools
# make build          rebuild the C after an edit
# make run            run the trained example through the library
# make test           run the tests; TESTS=... narrows them
# make lint           check style, types and import directions
# make lint-actions   check the GitHub workflow with actionlint, which micromamba fetches
# make format         format the Python and the C
# make test-installs  install a manylinux wheel, the sdist and the git repository afresh, and use them
# make sanitize       run the C hosts and the CPU kernels under AddressSanitizer and UBSan
# make test-clang     build with Clang and test the devices, on every x86-64 instruction set
# make test-arm       build for aarch64, and run a share of the tests under qemu; see .ci/arm

PYTHON ?= python3
VENV ?= .venv
# CMake keeps to a folder's first compiler, so `CC=clang make` gets a folder of its own.
BUILD ?= build/dev$(if $(filter default,$(origin CC)),,-$(notdir $(lastword $(CC))))
WERROR ?= OFF
SANITIZE ?= OFF
WORKERS ?= auto
# With AVX-512 VNNI, the tests can run avxvnni in another encoding.
EVEX ?= $(if $(shell grep --max-count=1 avx512_vnni /proc/cpuinfo),ON,OFF)

BIN := $(abspath $(VENV))/bin
python_path = $(shell "$(BIN)/python" -c 'import sysconfig; print(sysconfig.get_path("$(1)"))')
C_FILES = $(shell git ls-files --cached --others --exclude-standard '*.[ch]' '*.cl')
PIP_INSTALL = "$(BIN)/pip" install --quiet --disable-pip-version-check
export PATH := $(BIN):$(PATH)

.PHONY: all build run test lint lint-actions format test-installs sanitize test-clang test-arm clean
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
	--config-settings=cmake.define.NNAPI_PY_EVEX=$(EVEX) \
	--config-settings=cmake.define.NNAPI_PY_SANITIZE=$(SANITIZE) --editable

$(VENV)/.core: pyproject.toml $(VENV)/.tools
	$(INSTALL_EDITABLE) .
	touch $@

$(VENV)/.dev: $(VENV)/.core
	$(INSTALL_EDITABLE) '.[dev]'
	touch $@

$(BUILD)/CMakeCache.txt: | $(VENV)/.core
	test -e $@ || $(INSTALL_EDITABLE) .

build: $(BUILD)/CMakeCache.txt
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

ACTIONLINT = build/actionlint/bin/actionlint
$(ACTIONLINT):
	micromamba create --quiet --yes --prefix "$(CURDIR)/build/actionlint" -c conda-forge actionlint

lint-actions: $(ACTIONLINT)
	$(ACTIONLINT)

format: all
	ruff format
	@clang-format -i $(C_FILES)

test-installs: all
	pytest --numprocesses=$(WORKERS) -m installs capi_tests/capi

# Python is not built with the sanitizers, so their runtime is preloaded. It never frees all that
# it allocates, so leaks are not reported.
sanitize:
	$(MAKE) all VENV=.venv-sanitize BUILD=build/sanitize SANITIZE=ON EVEX=OFF
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	.venv-sanitize/bin/pytest --numprocesses=$(WORKERS) --capture=sys -k 'not system' \
		$(or $(TESTS),capi_tests/capi/test_c_hosts.py capi_tests/devices/cpu)

# Its environment holds only the compiled parts, and borrows all other packages.
CLANG_VENV = build/clang/venv
VNNI_STAND_IN = $(if $(filter ON,$(EVEX)),EVEX,EMULATE)
test-clang: $(VENV)/.dev
	cmake -S . -B build/clang -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER=clang \
		-DNNAPI_PY_WERROR=$(WERROR) -DNNAPI_PY_$(VNNI_STAND_IN)=ON -DPython_EXECUTABLE="$(BIN)/python"
	cmake --build build/clang
	"$(BIN)/python" -m venv --without-pip $(CLANG_VENV)
	site=$$(echo $(CLANG_VENV)/lib/python3*/site-packages) && \
		cmake --install build/clang --prefix $$site > /dev/null && \
		printf '%s\n' "$(CURDIR)" "$(call python_path,platlib)" > $$site/borrowed.pth
	CC=clang $(CLANG_VENV)/bin/python -m pytest --numprocesses=$(WORKERS) \
		$(or $(TESTS),capi_tests/capi/test_c_hosts.py capi_tests/devices/cpu)

test-arm: $(VENV)/.tools
	WERROR=$(WERROR) .ci/arm test

clean:
	rm -rf build $(VENV) .venv-sanitize
