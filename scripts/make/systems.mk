# The checks of other systems, and of the packages. They need root, and the first micromamba.
.PHONY: test-wheel test-aarch64 test-debian test-vm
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

# The guest has no compiler.
VM_PROGRAMS := $(addprefix $(BUILD)/vm/,server gauntlet hog peers rewriter)
BUILD_FOR_VM = mkdir -p $(@D) && $(CC) -O2 -g -w -pthread -Iinclude $< -lm -o $@

$(BUILD)/vm/%: tests/vm/%.c
	$(BUILD_FOR_VM)

$(BUILD)/vm/%: tests/programs/attach/%.c
	$(BUILD_FOR_VM)

test-vm:
	@scripts/install-packages build test-vm
	@$(MAKE) -s -j$(JOBS) all $(VM_PROGRAMS)
	scripts/in-vm $(BUILD) python3 -m pytest -v --color=no --tb=short -p no:cacheprovider tests/vm
