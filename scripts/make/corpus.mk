# The corpus: stored traces whose true answers are known. docs/testing.md explains it.
.PHONY: corpus corpus-record corpus-store
CORPUS_TOOL = SEEP_BUILD=$(abspath $(BUILD)) /usr/bin/python3 -B tests/corpus/
RECORDED = $(or $(CORPUS),$(BUILD)/corpus)
SEEDS ?= 1

corpus: all
	@$(CORPUS_TOOL)score.py $(CORPUS) $(if $(OUTPUTS),--outputs $(OUTPUTS))

# These two need root, and the first micromamba.
corpus-record:
	@scripts/install-packages build test real-programs python-checks
	@$(MAKE) -s -j$(JOBS) all
	$(CORPUS_TOOL)record.py --seeds $(SEEDS) $(RECORDED) $(CASES)

corpus-store: all
	$(CORPUS_TOOL)store.py $(RECORDED)
