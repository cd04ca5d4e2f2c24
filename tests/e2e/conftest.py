import functools

import pytest

pytest.register_assert_rewrite("harness")

from harness import compile_program  # noqa: E402


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build("leak.c", *flags) compiles a file of tests/programs once, and returns its path."""

    @functools.lru_cache(maxsize=None)
    def build_once(source, *flags):
        name = str(source).rsplit("/", 1)[-1].split(".")[0]
        return compile_program(source, tmp_path_factory.mktemp("bin") / name, *flags)

    return build_once


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"
