# The slow checks of `--keep`, and its benchmark. MINUTES shortens that.
.PHONY: test-keep bench-weeks

test-keep:
	@scripts/install-packages build test test-keep
	@$(MAKE) -s -j$(JOBS) all
	KEEP_FULL=1 $(PYTEST) tests/e2e/test_keep.py tests/e2e/test_many_processes.py tests/e2e/test_metrics.py

bench-weeks:
	@scripts/install-packages build bench test-keep
	@$(MAKE) -s -j$(JOBS) all
	$(BENCH)weeks.py $(MINUTES)
