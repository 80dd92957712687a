# fishgauge for the board's Cortex-A53, built and tried on an x86 Debian machine.
#
#   make bundle              the aarch64 wheel, and an offline install bundle for a PYNQ image
#   make qemu VIDEO=FILE     install the bundle under qemu; run the aligner's tests and `analyze`
#   make budget              count a rig's instructions under qemu; CONFIG=FILE for another rig
.DEFAULT_GOAL := bundle
include ../hls/common.mk

BUILD := $(ROOT)/build/cross
# 3.10 is PYNQ 3's, 3.12 is PYNQ 4's, and 3.11 is Debian 12's, which qemu runs.
PYTHONS ?= 3.10 3.11 3.12
CONFIG ?= $(ROOT)/examples/rig.toml
CROSS_CC := aarch64-linux-gnu-gcc
BUNDLE := $(BUILD)/fishgauge-bundle.tar.gz
SOURCES := pyproject.toml setup.py fishgauge README.md LICENSE NOTICE edge_app
SYSROOT := $(BUILD)/sysroot
ARM_PYTHON ?= $(SYSROOT)/usr/bin/python3
QEMU := qemu-aarch64 -cpu cortex-a53 -L $(SYSROOT)
INSTALLED := $(BUILD)/opt/bin

.PHONY: bundle qemu budget clean has-compiler has-qemu has-video

bundle: has-compiler $(BUNDLE)
	@echo "Wrote $(BUNDLE)"

# From the build folder, so that Python finds the installed package and not the source. The
# sanitiser test would compile for this machine.
qemu: has-compiler has-qemu has-video $(INSTALLED)/fishgauge $(BUILD)/pytest/pytest
	cd $(BUILD) && PYTHONPATH=pytest $(QEMU) $(INSTALLED)/python -m pytest -p no:cacheprovider \
		-k 'not asan' $(ROOT)/tests/align
	$(QEMU) $(INSTALLED)/python $(INSTALLED)/fishgauge analyze "$(abspath $(VIDEO))" --out $(BUILD)/analyzed

budget: has-compiler has-qemu $(INSTALLED)/fishgauge $(BUILD)/count_instructions.so $(BUILD)/school.mp4
	$(MAKE) -C $(ROOT)/hls library
	cd $(BUILD) && $(BOARD_VENV)/bin/python $(ROOT)/bench/a53_fabric.py fabric \
		$(QEMU) -plugin ./count_instructions.so,to=count $(INSTALLED)/python \
		$(ROOT)/bench/a53_budget.py count fabric school.mp4 --config $(abspath $(CONFIG)) $(ARGS)

clean:
	rm -rf $(BUILD)

has-compiler:
	$(call require,$(CROSS_CC),$(FROM_DEBIAN_CROSS))

has-qemu:
	$(call require,qemu-aarch64,install Debian's qemu-user)

has-video:
	@test -f "$(VIDEO)" || { echo "VIDEO=$(VIDEO) is not a file; give its absolute path" >&2; exit 1; }

# The extension keeps to Python's stable ABI, and both machines are 64-bit and little-endian, so
# this Python's headers serve. The link stands in where Debian splits pyconfig.h by architecture.
$(BUNDLE): bundle.py install.sh $(READY) $(shell cd $(ROOT) && find $(SOURCES) -type f ! -name '*.pyc' -printf '$(ROOT)/%p ')
	rm -rf $(BUILD)/source $(BUILD)/wheel $(BUILD)/fishgauge-bundle
	mkdir -p $(BUILD)/source/include
	tar -C $(ROOT) --exclude='*.so' --exclude=__pycache__ -c $(SOURCES) | tar -C $(BUILD)/source -x
	ln -s /usr/include/x86_64-linux-gnu $(BUILD)/source/include/aarch64-linux-gnu
	CC=$(CROSS_CC) LDSHARED="$(CROSS_CC) -shared" CFLAGS="-mcpu=cortex-a53 -Iinclude" \
		$(BOARD_VENV)/bin/pip wheel --quiet --no-deps --wheel-dir $(BUILD)/wheel $(BUILD)/source \
		--config-settings=--build-option=--plat-name=linux_aarch64
	$(BOARD_VENV)/bin/python bundle.py $(BUILD)/wheel/*.whl $(BUILD)/fishgauge-bundle $(PYTHONS)
	cp -r $(ROOT)/systemd $(ROOT)/examples $(ROOT)/bench $(BUILD)/fishgauge-bundle
	tar -C $(BUILD) --exclude=__pycache__ -czf $@ fishgauge-bundle

$(SYSROOT)/proc/cpuinfo: sysroot.sh
	sh $< $(SYSROOT)

$(INSTALLED)/fishgauge: $(BUNDLE) $(SYSROOT)/proc/cpuinfo
	tar -C $(BUILD) -xzf $<
	EMULATOR="$(QEMU)" PYTHON=$(ARM_PYTHON) sh $(BUILD)/fishgauge-bundle/install.sh $(BUILD)/opt

$(BUILD)/pytest/pytest: | $(READY) $(SYSROOT)/proc/cpuinfo
	$(BOARD_VENV)/bin/pip install --quiet --target $(@D) --only-binary=:all: --platform manylinux2014_aarch64 \
		--python-version $$($(QEMU) $(ARM_PYTHON) -c 'import platform; print(platform.python_version())') \
		pytest hypothesis exceptiongroup tomli

# qemu 9 dropped version 1 of its plugin interface.
$(BUILD)/count_instructions.so: count_instructions.c
	mkdir -p $(@D)
	$(CC) -O2 -Wall -Wextra -shared -fPIC $< -o $@ \
		-DPLUGIN_VERSION=$$(qemu-aarch64 --version | grep -q 'version [0-8]\.' && echo 1 || echo 2)

$(BUILD)/school.mp4: $(ROOT)/bench/school.py | $(READY)
	$(call require,ffmpeg,install Debian's ffmpeg)
	mkdir -p $(@D)
	$(BOARD_VENV)/bin/python $< $@
