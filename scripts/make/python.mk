# Checks on real interpreters and libraries. They need micromamba, and keep their conda-forge
# environments in ~/.cache/seep-cases.
PYTHONS ?= 3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.15 3.13t 3.14t
python_packages = $(if $(filter %t,$(1)),python-freethreading=$(1:t=),python=$(1) 'python_abi=*=*_cp$(subst .,,$(1))')
PYTEST_PYTHONS ?= 3.8 3.12 3.14
PYTEST_PACKAGES := pytest pytest-xdist pytest-rerunfailures pytest-timeout
LIBRARY_PACKAGES := python=3.12 numpy=2.5.4 pandas=3.0.6 pytorch-cpu=2.13.0 distributed=2026.8.0 \
	flask=3.1.3 aiohttp=3.14.5

.PHONY: cases test-pythons test-pytests test-libraries test-field test-cpython bench-field python-checks
.PHONY: test-wheels bench-wheels

python-checks:
	@scripts/install-packages build python-checks
	@$(MAKE) -s -j$(JOBS) all

cases: python-checks
	examples/cases/table --seep $(BUILD)/seep --out $(BUILD)/cases $(CASES)

test-pythons: python-checks
	@set -e; $(foreach version,$(PYTHONS),pythons="$$pythons \
		$$(scripts/conda-environment python-$(version) $(call python_packages,$(version)))/bin/python3";) \
		SEEP_TEST_PYTHONS=$$pythons SEEP_TEST_EXITS=200 $(PYTEST) tests/e2e/test_python.py \
		tests/e2e/test_python_leaks.py tests/e2e/test_thinning.py tests/e2e/test_heavy_start_up.py \
		tests/e2e/test_attach.py::test_a_threaded_python_service_ten_times_over

test-pytests: python-checks
	@set -e; $(foreach version,$(PYTEST_PYTHONS),pythons="$$pythons $$(scripts/conda-environment \
		pytest-$(version) $(call python_packages,$(version)) $(PYTEST_PACKAGES))/bin/python3";) \
		SEEP_TEST_PYTESTS=$$pythons $(PYTEST) tests/e2e/test_pytest_runs.py

test-libraries: python-checks
	@set -e; folder=$$(scripts/conda-environment libraries $(LIBRARY_PACKAGES)); \
		SEEP_TEST_PYTHONS=$$folder/bin/python3 $(PYTEST) tests/libraries

test-field: python-checks
	$(PYTEST) tests/field

bench-field: python-checks bench-programs
	$(BENCH)field.py

test-wheels: python-checks
	$(PYTEST) tests/wheels

bench-wheels: python-checks bench-programs
	$(BENCH)wheels.py

test-cpython: python-checks
	@scripts/install-packages cpython-tests
	$(PYTEST) tests/cpython
