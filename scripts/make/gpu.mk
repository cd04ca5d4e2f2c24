# The checks of GPU frameworks. GPU_PYTHON names an interpreter that has them.
GPU_PYTHON ?= python3
TORCH_PACKAGES := python=3.12 numpy pytorch-cpu=2.13.0 transformers=5.17.0

.PHONY: test-gpu test-frameworks bench-training

# Without an NVIDIA GPU, each check is reported as skipped. With one, a training step is timed too.
test-gpu:
	@scripts/install-packages build test-gpu
	@$(MAKE) -s -j$(JOBS) all
	GPU_PYTHON=$(GPU_PYTHON) $(PYTEST) tests/gpu/test_hardware.py
	@! command -v nvidia-smi >/dev/null || $(BENCH)training.py $(GPU_PYTHON)

# These two need micromamba, and no GPU.
test-frameworks:
	@scripts/install-packages build test-gpu python-checks lint
	@$(MAKE) -s -j$(JOBS) all
	TORCH_PACKAGES='$(TORCH_PACKAGES)' $(PYTEST) tests/gpu/test_frameworks.py

bench-training: bench-programs
	$(BENCH)training.py $$(scripts/conda-environment torch $(TORCH_PACKAGES))/bin/python
