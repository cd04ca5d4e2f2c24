"""Programs that break allocation trackers. tests/programs/awkward/awkward.h has their rules."""

import re
import resource

import pytest
from harness import PROGRAMS, SEEP, compile_program, execute, report
from processes import expected_and_found, preloading, warnings

SOURCES = sorted((PROGRAMS / "awkward").glob("*.c*"))
SKIPPED = 77


def no_core_files():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def build_with_plugins(source, folder, compile_program=compile_program):
    text, program = source.read_text(), folder / source.stem
    if "PLUGIN" in text:
        compile_program(source, f"{program}.so", "-DPLUGIN", "-shared", "-fPIC")
    if "PLUGIN == 2" in text:
        compile_program(source, f"{program}2.so", "-DPLUGIN=2", "-shared", "-fPIC")
    return compile_program(source, program)


def check_run(text, command, folder, env=None, report_flags=()):
    folder.mkdir()
    done = execute(*command, status=None, env=env, cwd=folder, preexec_fn=no_core_files, input="")
    if done.returncode == SKIPPED:
        pytest.skip(done.stderr.strip())
    signal = int((re.findall(r"EXIT: signal (\d+)", text) or [0])[0])
    assert done.returncode in ((-signal, 128 + signal) if signal else (0,)), done.stderr
    assert done.stdout == "ok\n"

    result = report(folder / "trace", *report_flags)
    expected, found = expected_and_found(text, result)
    assert found == expected

    wanted = re.findall(r"WARNS: (.+)", text)
    assert len(warnings(result)) == len(wanted), warnings(result)
    assert all(word in line for word, line in zip(wanted, warnings(result), strict=True))
    assert wanted or done.stderr == ""


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_program_is_unchanged_and_counted_exactly(source, tmp_path):
    text, program = source.read_text(), build_with_plugins(source, tmp_path)
    check_run(text, [SEEP, "run", "-q", "-o", "trace", "--", program], tmp_path / "run")
    check_run(text, [program], tmp_path / "preload", preloading("trace"))
