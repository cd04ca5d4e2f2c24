# The slow checks of `seep attach`, and its benchmark. The first needs micromamba.
.PHONY: test-attach bench-attach

test-attach:
	@scripts/install-packages build test real-programs
	@$(MAKE) -s -j$(JOBS) all
	ATTACH_ROUNDS=1000 $(PYTEST) tests/e2e/test_attach_harm.py
	$(PYTEST) tests/real/test_attach.py

bench-attach: bench-programs
	$(BENCH)attach.py
