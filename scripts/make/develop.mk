# Targets for trying, testing and measuring seep. These install the packages that they need.
JOBS ?= $(shell nproc)
# Most tests wait as much as they compute, but many at once would disturb each other's timing.
TEST_JOBS ?= 2
PYTEST = SEEP_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m pytest -q -rs -p no:cacheprovider
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
ANALYZER_PARTS = $(filter-out %/main.c.o,$(ANALYZER_OBJECTS))

.PHONY: demo test test-long test-builds unit-tests lint

demo:
	@scripts/install-packages build
	@$(MAKE) -s -j$(JOBS) all $(BUILD)/examples/server
	$(BUILD)/seep run -q --force -o $(BUILD)/demo -- $(BUILD)/examples/server
	$(BUILD)/seep report $(BUILD)/demo

$(BUILD)/examples/%: examples/%.c include/seep.h
	@mkdir -p $(@D)
	$(CC) -O2 -g -Iinclude $< -o $@

# The analyzer is built a second time under ASan and UBSan. The unit tests link that build, and the
# end-to-end tests read their traces with it.
test-builds:
	@scripts/install-packages build test
	@$(MAKE) -s -j$(JOBS) all
	@$(MAKE) -s -j$(JOBS) --output-sync BUILD=$(BUILD)/checked CFLAGS='-O1 -g1 $(SANITIZE)' unit-tests \
		$(BUILD)/checked/seep $(BUILD)/checked/tests/compare_walk

test: test-builds
	$(PYTEST) -n $(TEST_JOBS) tests/e2e --part quick

# The rest of each sweep, of the browser's tests and of installation.
test-long: test-builds
	$(PYTEST) -n $(TEST_JOBS) tests/e2e --part long

# They are seeded, so each runs only when it is built anew.
# Before 2.76, GLib's own allocator would hide leaks from ASan.
unit-tests: $(UNIT_TESTS:=.passed)
$(UNIT_TESTS:=.passed): %.passed: %
	@G_SLICE=always-malloc $< && touch $@

$(BUILD)/tests/%: tests/unit/%.c $(ANALYZER_PARTS) $(wildcard tests/unit/*.h)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(ANALYZER_FLAGS) $(filter-out %.h,$^) $(ANALYZER_LIBS) -lcmocka -o $@

$(BUILD)/lint/bin/ruff:
	/usr/bin/python3 -m venv $(BUILD)/lint
	$(BUILD)/lint/bin/pip install -q ruff==0.6.9 mypy==1.11.2 pytest==8.3.5

lint:
	@scripts/install-packages build test lint
	@$(MAKE) -s -j$(JOBS) all $(BUILD)/lint/bin/ruff
	@PATH=$(abspath $(BUILD))/lint/bin:$$PATH BUILD=$(BUILD) SHIM_FLAGS='$(SHIM_FLAGS)' \
		ANALYZER_FLAGS='$(filter-out -DSEEP_VERSION%,$(ANALYZER_FLAGS))' \
		TEST_FLAGS='$(shell pkg-config --cflags python3)' scripts/lint
