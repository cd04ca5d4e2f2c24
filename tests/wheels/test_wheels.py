"""Wheels that have an allocator built in."""

import re

import pytest
from harness import SEEP, execute, line_of, record, report, seep
from wheel_python import JOBS, python


@pytest.mark.parametrize(
    "name, pool",
    [
        ("pyarrow", "mimalloc"),
        ("pyarrow", "jemalloc"),
        ("polars", ""),
        ("duckdb", ""),
        ("pandas", ""),
    ],
)
def test_a_leak_has_its_line_and_the_librarys_own_count(tmp_path, name, pool):
    command = ["run", "-q", "-o", tmp_path / "leaky", "--", python(), JOBS, name, "leaky"]
    own_count = int(seep(*command, env={"ARROW_DEFAULT_MEMORY_POOL": pool} if pool else {}).stdout)
    result = report(tmp_path / "leaky")
    leak = result["leaks"][0]
    assert (leak["verdict"], leak["domain"]) == ("growing", "heap")
    assert leak["at"]["line"] == line_of(JOBS, f"# {name} keeps")
    assert name == "duckdb" or leak["path"] == "__main__.results[…]"
    assert not own_count or leak["live_bytes"] == pytest.approx(own_count, rel=0.05)
    assert not result["unexplained"]["bytes_per_second"] and not result["warnings"]


@pytest.mark.parametrize("name", ["pyarrow", "polars", "duckdb", "pandas"])
def test_its_fix_passes(tmp_path, name):
    seep("check", record(tmp_path / "fixed", python(), JOBS, name, "fixed"))


def outcomes(*command, cwd):
    printed = execute(*command, status=None, timeout=900, cwd=cwd).stdout
    return re.findall(r"^(PASSED|FAILED|ERROR) (\S+)", printed, re.M)


@pytest.mark.parametrize(
    "tests",
    [
        ["--pyargs", *(f"pyarrow.tests.test_{name}" for name in ("array", "table", "memory"))],
        [
            "--doctest-modules",
            "--pyargs",
            *(f"polars.expr.{name}" for name in ("string", "list", "array", "datetime")),
        ],
    ],
    ids=["pyarrow", "polars"],
)
def test_their_own_tests_give_the_same_results(tmp_path, tests):
    """polars' wheel has no tests but the examples in its manual."""
    (tmp_path / "names.py").write_text(
        "import doctest, polars, pytest\n"
        "doctest.register_optionflag('IGNORE_RESULT')\n"
        "@pytest.fixture(autouse=True)\n"
        "def names(doctest_namespace): doctest_namespace['pl'] = polars\n"
    )
    command = [python(), "-m", "pytest", "-q", "-rA", "-pno:cacheprovider", "-pnames", *tests]
    native = outcomes(*command, cwd=tmp_path)
    assert sum(result == "PASSED" for result, _ in native) > 100
    assert outcomes(SEEP, "run", "-q", "-o", "trace", "--", *command, cwd=tmp_path) == native
