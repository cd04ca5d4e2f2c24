# The checks of other systems, and of the packages. They need root, and the first micromamba.
.PHONY: test-wheel test-aarch64 test-debian
RELEASE ?= trixie

test-wheel:
	@scripts/install-packages build test-packages
	@$(MAKE) -s -j$(JOBS) all
	$(PYTEST) tests/packages

test-aarch64:
	@scripts/install-packages build test-aarch64
	@$(MAKE) -s -j$(JOBS) all
	@MAKEFLAGS= scripts/build-aarch64 $(BUILD)/aarch64
	$(PYTEST) tests/aarch64

test-debian:
	@scripts/install-packages test-debian
	scripts/in-debian $(RELEASE) make test
