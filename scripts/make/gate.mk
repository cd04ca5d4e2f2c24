# The slow checks of `seep check` and of holders.
.PHONY: test-gate bench-holders

# 50 leaking runs and 50 sound ones, and each scene ten times, while every processor has a busy loop of its own.
test-gate:
	@scripts/install-packages build test
	@$(MAKE) -s -j$(JOBS) all
	@trap 'kill $$load' EXIT; trap 'exit 1' INT TERM; \
	for i in $$(seq $$(nproc)); do while :; do :; done & load="$$load $$!"; done; \
	GATE_ROUNDS=50 $(PYTEST) tests/e2e/test_check.py -k noise && \
	GATE_ROUNDS=10 $(PYTEST) tests/e2e/test_scenes.py

bench-holders:
	@scripts/install-packages build bench
	@$(MAKE) -s -j$(JOBS) all $(BUILD)/bench/pause
	@/usr/bin/python3 tests/bench/pause.py $(BUILD) $(RUNS)
