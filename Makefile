# make           set up .venv with an editable install and the development tools
# make build     rebuild the C after an edit
# make run       run the trained example through the library
# make test      run the tests; TESTS=... narrows them
# make lint      check style, types and import directions
# make format    format the Python and the C

PYTHON ?= python3
VENV ?= .venv
BUILD ?= build/dev
WERROR ?= OFF
SANITIZE ?= OFF

BIN := $(abspath $(VENV))/bin
C_FILES = $(shell find include nnapi_py capi_tests examples_c benchmarks -name '*.[ch]' -not -path '*/build/*')
SITE = $(shell "$(BIN)/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
export PATH := $(BIN):$(PATH)

.PHONY: all build run test lint format clean

all: build $(VENV)/.dev

# The build tools stay in the environment, so that `make build` can reuse $(BUILD).
$(VENV)/.tools:
	$(PYTHON) -m venv $(VENV)
	"$(BIN)/pip" install --quiet --disable-pip-version-check scikit-build-core cffi setuptools \
		$(if $(shell command -v cmake),,cmake) $(if $(shell command -v ninja),,ninja)
	touch $@

INSTALL = "$(BIN)/pip" install --quiet --disable-pip-version-check --no-build-isolation \
	--config-settings=build-dir=$(BUILD) \
	--config-settings=cmake.define.NNAPI_PY_WERROR=$(WERROR) \
	--config-settings=cmake.define.NNAPI_PY_SANITIZE=$(SANITIZE)

$(VENV)/.core: pyproject.toml $(VENV)/.tools
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.core
	$(INSTALL) --editable '.[dev]'
	touch $@

build: $(VENV)/.core
	cmake -S . -B $(BUILD) -DNNAPI_PY_WERROR=$(WERROR) > /dev/null
	cmake --build $(BUILD)
	cmake --install $(BUILD) --prefix "$(SITE)" > /dev/null

run: build
	$(MAKE) -C examples_c run NNAPI_PY="$(BIN)/nnapi-py"

test: all
	pytest --numprocesses=auto $(TESTS)

lint: all
	ruff check
	ruff format --check
	mypy
	lint-imports
	clang-format --dry-run --Werror $(C_FILES)

format: all
	ruff format
	clang-format -i $(C_FILES)

clean:
	rm -rf build $(VENV)
