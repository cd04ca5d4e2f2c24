"""A seccomp filter that the shim cannot read may cost some recording, and never the program."""

import os
import re
import socket

import pytest
from harness import ROOT, SEEP, SHIM, execute, live_bytes, report, seep
from processes import preloading, warnings

OPTIONAL = re.findall(r"X\((\w+), OPTIONAL\)", (ROOT / "include/shim_calls.h").read_text())
DISPENSABLE = ",".join([*OPTIONAL, "mkdirat", "nanosleep", "readlinkat", "sendfile", "writev"])


@pytest.fixture
def filtered(build):
    return lambda calls, *command: [build("harm/killing_filter.c"), calls, *command]


def test_the_filter_of_these_tests_knows_each_optional_call():
    source = (ROOT / "tests/programs/harm/killing_filter.c").read_text()
    assert OPTIONAL and all(f"CALL({name})" in source for name in OPTIONAL)


@pytest.mark.parametrize("allocator", ["", ":libjemalloc.so.2"], ids=["glibc", "jemalloc"])
def test_an_inherited_filter_changes_no_result(build, filtered, tmp_path, allocator):
    def run(name, *prefix):
        (tmp_path / name).mkdir()
        variables = [f"LD_PRELOAD={SHIM}{allocator}", f"SEEP_OUT={tmp_path / name}"]
        steps = [build("steps.c"), "many=200000", "loop=1000", "[", "late", "]"]
        done = execute(*prefix, "env", *variables, *steps)
        assert (done.stdout, done.stderr) == ("ok\n", "")
        assert all(socket.gethostname() in file.name for file in (tmp_path / name).glob("*.seep"))
        result = report(tmp_path / name)
        parent, child = result["processes"]
        assert (parent["ppid"], child["ppid"]) == (os.getpid(), parent["pid"])
        assert live_bytes(result, "leak_late") == 2000 and not warnings(result)
        return parent["resident"]

    plain, confined = run("plain"), run("confined", *filtered(DISPENSABLE, "exec"))
    for part in ("heap_live", "allocator_free", "other"):
        assert confined[part] == pytest.approx(plain[part], rel=0.25, abs=1 << 20), part


@pytest.mark.parametrize("how", ["exec", "system"])
def test_a_program_that_starts_under_a_fatal_filter_gets_no_shim(build, filtered, trace, how):
    done = execute(*filtered("pwrite64", how, build("steps.c")), env=preloading(trace))
    assert done.stdout == "ok\n"
    seep("check", trace, status=2)


def test_a_filter_against_prctl_or_fallocate_kills_no_plain_run(build, filtered, tmp_path):
    run, steps = [SEEP, "run", "-q", "--force", "-o", tmp_path, "--"], build("steps.c")
    assert execute(*run, *filtered("prctl", "exec", steps)).stdout == "ok\n"
    assert execute(*filtered("fallocate", "exec", *run, steps)).stdout == "ok\n"


def test_snapshots_neither_pin_nor_write_the_programs_memory(build, filtered, trace):
    run = [SEEP, "run", "-q", "-o", trace, "--", build("answers/wrappers.c")]
    execute(*filtered("process_vm_readv,process_vm_writev", "exec", *run))
    assert report(trace)["leaks"][0]["held_by"]
