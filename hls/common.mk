# Shared by the Makefiles in hls/, overlays/ and cross/.
ROOT := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))..)
PYTHON ?= python3
# pynq pins numpy<2, so the board's checks have an environment of their own.
BOARD_VENV ?= $(ROOT)/build/hls/venv
READY := $(BOARD_VENV)/.ready

# $(call require,PROGRAM,where it comes from)
require = @command -v $(1) >/dev/null || { echo "$(1) is missing: $(2)" >&2; exit 1; }
FROM_AMD := install AMD Vitis, then source its settings64.sh
FROM_DEBIAN_CROSS := install Debian's gcc-aarch64-linux-gnu and libc6-dev-arm64-cross

.DELETE_ON_ERROR:

$(READY): $(ROOT)/pyproject.toml $(wildcard $(ROOT)/edge_app/align/kernel/*.[ch] $(ROOT)/edge_app/board/native/*.[ch])
	$(PYTHON) -m venv $(BOARD_VENV)
	$(BOARD_VENV)/bin/pip install --quiet --no-compile --editable "$(ROOT)[board]" pytest hypothesis
	touch $@
