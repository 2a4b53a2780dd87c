# make                       build the examples
# make run                   read some handwritten digits
# make run DRAWING=mine.txt  read a drawing of your own
#
# For Android: make CC=aarch64-linux-android31-clang NNAPI_FLAGS="-lneuralnetworks -landroid -llog"

NNAPI_PY ?= nnapi-py
NNAPI_FLAGS ?= $(or $(shell "$(NNAPI_PY)" config --cflags --libs), \
	$(error cannot run "$(NNAPI_PY)": install nnapi-py, or give its path as NNAPI_PY))
CFLAGS ?= -O2 -Wall -Wextra

SAMPLES = $(patsubst %,digits/drawings/%.txt,3 7 typed)
LINK = $(CC) $(CFLAGS) $(filter %.c,$^) -o $@ $(LDFLAGS) $(NNAPI_FLAGS)

# A relative DRAWING starts from where make was typed, even with make -C.
export DRAWING_PATH := $(if $(filter /%,$(firstword $(DRAWING))),,$(PWD)/)$(DRAWING)

.PHONY: all run clean

all: build/minimal build/mask build/digits build/ndk_style

run: build/digits
	@build/digits digits/weights.bin $(if $(DRAWING),"$$DRAWING_PATH",$(SAMPLES))

build/minimal: minimal.c | build
	$(LINK)

build/mask: mask.c builder.h | build
	$(LINK)

build/ndk_style: ndk_style.c builder.h | build
	$(LINK)

build/digits: digits/digits.c digits/drawing.c digits/drawing.h builder.h | build
	$(LINK)

build:
	mkdir -p $@

clean:
	rm -rf build
