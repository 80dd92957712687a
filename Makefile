# Each target sets up what it needs, under .venv/ and build/.
PYTHON ?= python3
BIN := .venv/bin
DATA ?= ../shared/data
BUILD_INPUTS := pyproject.toml setup.py $(wildcard edge_app/align/kernel/*.[ch] edge_app/board/native/*.[ch])

.PHONY: demo test lint test-board test-tflite bench models
.DELETE_ON_ERROR:

demo: .venv/.rig
	$(BIN)/fishgauge demo

test: .venv/.dev
	.ci/debian-packages $(SERVERS)
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.dev .venv/.train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

SERVERS := mosquitto postgresql ffmpeg systemd openssl chromium poppler-utils

test-board:
	.ci/debian-packages g++ tcl qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
	$(MAKE) -C hls test

# The oldest rig: tflite-runtime alone and numpy 1.26, with the package installed from a wheel.
test-tflite:
	$(PYTHON) -m venv --clear build/tflite
	build/tflite/bin/pip install --quiet --no-compile ".[tflite]" pytest hypothesis
	build/tflite/bin/pip uninstall --quiet --yes ai-edge-litert
	build/tflite/bin/python -c "import tflite_runtime"
	build/tflite/bin/pytest tests/chain/test_chain_real_footage.py tests/chain/test_chain_pipeline.py \
		-k "river_fish_is_measured or holds_station or demo"

bench: .venv/.dev
	$(BIN)/python bench/align.py --data $(DATA)
	$(BIN)/python bench/analyze.py
	$(BIN)/python bench/cores.py

# Trains everything that ships, into build/models/, in about three hours of one core.
# QUICK=1 tries the whole recipe with a few steps each.
or_quick = $(if $(QUICK),$(2),$(1))
OUT := build/$(call or_quick,models,models-quick)
CUT := build/cutouts
SALMON := $(CUT)/salmon/cutouts.json
REEF := $(CUT)/reef/cutouts.json
LIFTED := $(CUT)/lifted/cutouts.json
STILLS := $(DATA)/ozfish/train.json
FILMS := $(DATA)/clips/train.json
BOXES := $(DATA)/boxes/train.json
# A set that is named more often is drawn from more often.
SCENES := $(STILLS) $(STILLS) $(STILLS) $(STILLS) $(FILMS) $(FILMS) $(FILMS) $(BOXES) \
	--cutouts $(STILLS) $(STILLS) $(STILLS) $(FILMS) $(FILMS) $(SALMON) $(SALMON) $(REEF) $(LIFTED)
FEW_PATCHES := --preset XS --patches 200
BREAM := $(OUT)/seabream
TRAIN := MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=4000000000 $(BIN)/fishgauge train
# The detector goes on from the weights of 0.2.0, whose own recipe is in that commit.
START := fe3fd8c:weights/detector.safetensors

$(SALMON): | .venv/.train
	$(TRAIN) cutouts $(DATA)/salmon/train.json --out $(@D)
$(REEF): | .venv/.train
	$(TRAIN) cutouts $(DATA)/species/fish4knowledge/train --fill 0.55 --per-folder 30 --out $(@D)
$(LIFTED): | .venv/.train
	$(TRAIN) cutouts $(BOXES) --fixed-camera --out $(@D)

models: .venv/.train $(SALMON) $(REEF) $(LIFTED)
	rm -rf $(BREAM) && mkdir -p $(BREAM)/crops
	git show $(START) > $(OUT)/start.safetensors
	$(TRAIN) detector $(SCENES) --start-from $(OUT)/start.safetensors \
		--steps $(call or_quick,36000,5) --keep 0.2 --out $(OUT)/detector.tflite
	$(TRAIN) verifier $(SCENES) --start-from $(OUT)/detector.safetensors --detector $(OUT)/detector.tflite \
		--steps $(call or_quick,7000,5) --out $(OUT)/verifier.tflite
	$(TRAIN) score $(FILMS) $(STILLS) $(BOXES) --detector $(OUT)/detector.tflite --verifier $(OUT)/verifier.tflite \
		$(call or_quick,--frames 16 --stills 60,--frames 1 --stills 3) --out $(OUT)/score.json
	$(TRAIN) outline --drawn $(FILMS) --segmented $(STILLS) --landmarked $(SALMON) --scenery $(BOXES) \
		--start-from $(OUT)/detector.safetensors --steps $(call or_quick,12500,5) --out $(OUT)/outline.tflite
	$(TRAIN) landmarks $(SALMON) --backgrounds $(BOXES) --strangers $(STILLS) $(REEF) \
		--detector $(OUT)/detector.tflite $(call or_quick,--preset SM --patches 60000,$(FEW_PATCHES)) --out $(OUT)/salmon-18.ert
	$(TRAIN) mean-fish $(SALMON) --out $(OUT)/mean_salmon.png
	cp $(DATA)/species/deepfish/train/acanthopagrus/*.jpg edge_app/models/seabream-18-examples.json $(BREAM)/crops
	$(TRAIN) transfer $(BREAM)/crops/seabream-18-examples.json --to $(STILLS) $(FILMS) \
		--crops $(DATA)/species/deepfish/train/acanthopagrus $(call or_quick,,--most 20) --out $(BREAM)/many
	$(TRAIN) landmarks $(BREAM)/many/fish.json --model-labels --backgrounds $(BOXES) \
		--detector $(OUT)/detector.tflite $(call or_quick,--preset SM --patches 30000,$(FEW_PATCHES)) --out $(OUT)/seabream-18.ert

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.rig: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[demo]"
	touch $@

.venv/.dev: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	# The reference for IDF1 and HOTA. Its own requirements would replace the headless OpenCV.
	$(BIN)/pip install --quiet --no-deps --ignore-requires-python trackeval==1.3.0 tabulate
	touch $@

# The version that trained the shipped networks.
.venv/.train: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[train]" torch==2.13.0
	touch $@
