# The checks that need an NVIDIA GPU. Without one, each is reported as skipped.
.PHONY: test-gpu

test-gpu:
	@scripts/install-packages build test-gpu
	@$(MAKE) -s -j$(JOBS) all
	$(PYTEST) tests/gpu/test_hardware.py
