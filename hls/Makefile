# The ERT kernel. docs/kernel.md describes it.
#
#   make csim       the testbench, with g++
#   make mutants    show that the testbench fails on broken kernels
#   make library    the kernel for `aligner = "csim"`
#   make test       all three, then every test in tests/board
#   make bench      bus traffic, modelled latency and block RAM; ARGS go to bench/kernel.py
#
# With Vitis HLS:
#
#   make vitis-csim, synth, cosim, ip (for Vivado) or xo (for v++)
.DEFAULT_GOAL := csim
include common.mk

BUILD := $(ROOT)/build/hls
AP_TYPES := $(BUILD)/headers/hls4ml/templates/vivado/ap_types
CASES := $(BUILD)/cases
HEADERS := $(wildcard kernel/*.h csim/*.h) $(ROOT)/edge_app/align/kernel/ert.h $(ROOT)/edge_app/board/native/round.h \
	$(AP_TYPES)/ap_int.h

CXXFLAGS ?= -O2
# C++14 is what Vitis HLS takes. AMD's integers read themselves before they are set.
FLAGS := -std=c++14 -fPIC -fvisibility=hidden -Icsim -Ikernel -I$(ROOT)/edge_app/align/kernel \
	-I$(ROOT)/edge_app/board/native \
	-isystem $(AP_TYPES) -Wall -Wextra -Wno-unknown-pragmas -Wno-unused-label \
	-Wno-uninitialized -Wno-maybe-uninitialized

.PHONY: csim mutants library test pytest bench clean vitis-csim synth cosim ip xo has-vitis

csim: $(BUILD)/testbench $(CASES)/.written
	cd $(CASES) && $(BUILD)/testbench *.case

mutants: $(BUILD)/testbench.o $(CASES)/.written
	$(BOARD_VENV)/bin/python mutants.py $(CASES) $(CXX) $(FLAGS) $<

library: $(BUILD)/ert_csim.so $(BUILD)/ert_csim.hwh $(READY)

test:
	$(call require,aarch64-linux-gnu-gcc,$(FROM_DEBIAN_CROSS))
	$(call require,qemu-aarch64,install Debian's qemu-user)
	$(call require,tclsh,install Debian's tcl)
	$(MAKE) --jobs=2 --output-sync pytest csim mutants

# The import first, since the tests would skip without it.
pytest: library
	$(BOARD_VENV)/bin/python -c "import pynq"
	cd $(ROOT) && $(BOARD_VENV)/bin/python -m pytest tests/board

bench: library
	cd $(ROOT) && $(BOARD_VENV)/bin/python bench/kernel.py $(ARGS)

clean:
	rm -rf $(BUILD)

# hls4ml's wheel carries AMD's ap_int.h and hls_stream.h.
$(AP_TYPES)/ap_int.h: | $(READY)
	$(BOARD_VENV)/bin/pip install --quiet --no-deps --no-compile --upgrade --target $(BUILD)/headers "hls4ml~=1.3.0"

$(CASES)/.written: cases.py $(wildcard $(ROOT)/edge_app/board/*.py $(ROOT)/edge_app/align/*.py $(ROOT)/edge_app/models/*.ert) $(READY)
	rm -rf $(CASES)
	$(BOARD_VENV)/bin/python cases.py $(CASES)
	touch $@

vpath %.cpp kernel csim
$(BUILD)/%.o: %.cpp $(HEADERS)
	$(CXX) $(FLAGS) $(CXXFLAGS) -c $< -o $@

$(BUILD)/testbench: $(BUILD)/testbench.o $(BUILD)/ert_kernel.o
	$(CXX) $(CXXFLAGS) $^ -o $@

$(BUILD)/ert_csim.so: $(BUILD)/library.o $(BUILD)/ert_kernel.o
	$(CXX) $(CXXFLAGS) -shared $^ -o $@

$(BUILD)/ert_csim.hwh: csim/describe.py kernel/ert_kernel.h
	mkdir -p $(@D)
	$(PYTHON) $^ > $@

# Newer releases have only vitis-run.
VITIS_HLS := $(if $(shell command -v vitis_hls),vitis_hls -f,vitis-run --mode hls --tcl)

has-vitis:
	@command -v $(firstword $(VITIS_HLS)) >/dev/null || \
		{ echo "vitis_hls and vitis-run are missing: $(FROM_AMD)" >&2; exit 1; }

vitis-csim synth cosim ip xo: has-vitis
	$(MAKE) $(CASES)/.written
	cd $(BUILD) && STEP=$@ CASES=$(CASES) $(VITIS_HLS) $(CURDIR)/vitis_hls.tcl
