# The slow checks of recording and reading: real programs, and the fuzzer.
FUZZ_SECONDS ?= 120
FUZZ := $(BUILD)/fuzz

.PHONY: real-programs real-verdicts test-healthy test-julia fuzz fuzz-core

real-programs:
	@scripts/install-packages build real-programs
	@$(MAKE) -s -j$(JOBS) all
	$(PYTEST) tests/real/test_real_programs.py tests/real/test_newer_libraries.py tests/real/test_runtimes.py

# ROUNDS=10 repeats each run, with another pattern of load.
test-julia:
	@scripts/install-packages build real-programs
	@$(MAKE) -s -j$(JOBS) all
	$(PYTEST) tests/real/test_julia.py

real-verdicts:
	@scripts/install-packages build real-programs
	@$(MAKE) -s -j$(JOBS) all
	$(PYTEST) tests/real/test_verdicts.py

test-healthy:
	@scripts/install-packages build real-programs healthy-programs
	@$(MAKE) -s -j$(JOBS) all
	$(PYTEST) tests/real/test_healthy.py

# Starts from a real trace, checkpoint and pack. What it finds stays in the corpus for the next run; an input that fails
# is left in $(FUZZ), and $(FUZZ)/reader FILE runs it again.
fuzz:
	@scripts/install-packages build test
	@$(MAKE) -s -j$(JOBS) all
	@$(MAKE) -s -j$(JOBS) BUILD=$(FUZZ) CC=clang $(FUZZ)/reader \
		CFLAGS='-O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION'
	$(CC) -O2 -g -Iinclude tests/programs/steps.c -o $(FUZZ)/steps
	$(BUILD)/seep run -q --force -o $(FUZZ)/seeds -- $(FUZZ)/steps early [ marked-loop=100 ] late
	@mkdir -p $(FUZZ)/corpus
	tar -xf tests/fixtures/checkpoint-1/traces.tar.xz -C $(FUZZ)
	python3 tests/fuzz/plain_checkpoint.py $(FUZZ)/midway/*-checkpoint >$(FUZZ)/seeds/checkpoint
	head -c 8000 $(FUZZ)/packed/*-pack >$(FUZZ)/seeds/pack
	DEBUGINFOD_URLS= ASAN_OPTIONS=detect_leaks=0 $(FUZZ)/reader -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-malloc_limit_mb=256 -detect_leaks=0 -artifact_prefix=$(FUZZ)/ $(FUZZ)/corpus $(FUZZ)/seeds

# The same for the reader of cores. It starts from one of a shell, which needs cores to go to the
# working folder.
fuzz-core:
	@scripts/install-packages build test
	@$(MAKE) -s -j$(JOBS) BUILD=$(FUZZ) CC=clang $(FUZZ)/core \
		CFLAGS='-O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION'
	@mkdir -p $(FUZZ)/cores
	-cd $(FUZZ)/cores && sh -c 'ulimit -c unlimited; kill -ABRT $$$$'
	DEBUGINFOD_URLS= ASAN_OPTIONS=detect_leaks=0 $(FUZZ)/core -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-malloc_limit_mb=256 -detect_leaks=0 -artifact_prefix=$(FUZZ)/ $(FUZZ)/cores

$(BUILD)/reader $(BUILD)/core: $(BUILD)/%: tests/fuzz/%.c $(ANALYZER_PARTS)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(ANALYZER_FLAGS) $^ $(ANALYZER_LIBS) -o $@
