# The checks of other systems, and of the packages. They need root, and the first micromamba.
.PHONY: test-wheel test-aarch64 test-debian
# The second has glibc 2.43 or later.
RELEASE ?= trixie unstable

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
	for release in $(RELEASE); do scripts/in-debian $$release make test || exit; done
