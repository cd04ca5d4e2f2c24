# Benchmarks. docs/performance.md has their method and their results.
BENCH = SEEP_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 tests/bench/

.PHONY: bench bench-long bench-programs

bench: bench-programs $(BUILD)/bench/venv/bin/memray
	$(BENCH)overhead.py
	$(BENCH)plain_run.py
	$(BENCH)scaling.py
	$(BENCH)attach.py

bench-long: bench-programs
	$(BENCH)long_job.py

bench-programs:
	@scripts/install-packages build bench
	@$(MAKE) -s -j$(JOBS) all $(BUILD)/bench/churn $(BUILD)/bench/workers $(BUILD)/bench/reopen \
		$(BUILD)/bench/libraries

$(BUILD)/bench/%: tests/bench/%.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -pthread $< -o $@

$(BUILD)/bench/venv/bin/memray: | bench-programs
	/usr/bin/python3 -m venv $(BUILD)/bench/venv
	$(BUILD)/bench/venv/bin/pip install -q memray==1.19.2
