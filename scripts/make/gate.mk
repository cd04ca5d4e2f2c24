# The slow checks of `seep check` and of holders.
.PHONY: test-gate bench-holders

# 50 leaking runs and 50 sound ones, and each scene ten times, while every processor has a busy loop of its own.
test-gate:
	@scripts/install-packages build test
	@$(MAKE) -s -j$(JOBS) all
	@trap 'kill $$load' EXIT; trap 'exit 1' INT TERM; \
	for i in $$(seq $$(nproc)); do while :; do :; done & load="$$load $$!"; done; \
	GATE_ROUNDS=50 $(PYTEST) tests/e2e/test_check.py -k noise && \
	GATE_ROUNDS=10 $(PYTEST) tests/e2e/test_scenes.py && \
	CLONE_ROUNDS=20 $(PYTEST) tests/e2e/test_clones.py -k 50_ms

bench-holders:
	@scripts/install-packages build bench
	@$(MAKE) -s -j$(JOBS) all $(BUILD)/bench/stalls
	$(BENCH)snapshots.py
	$(BENCH)inspecting.py
