"""`seep attach` on real processes: what it finds, and what it refuses."""

import errno
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from attach_harness import (
    LATER,
    attach,
    attached,
    holder,
    holds_trace,
    let_go,
    needs_ptrace,
    ready,
    wait_until,
)
from harness import (
    PROGRAMS,
    ROOT,
    SEEP,
    SHIM,
    execute,
    functions,
    growing,
    line_of,
    one_line,
    record,
    report,
    seep,
)
from processes import in_namespaces, needs_root, preloading, started

sys.path.append(str(ROOT / "tests/gpu"))
from gpu_harness import simulated_driver  # noqa: E402

pytestmark = needs_ptrace
PYTHONS = os.environ.get("SEEP_TEST_PYTHONS", sys.executable).split()
ALLOCATING_LINE = line_of("attach/server.c", "/* allocates */")


@pytest.fixture(scope="module")
def server(build):
    return build("attach/server.c")


def assert_finds_the_journal(trace):
    leak = report(trace)["leaks"][0]
    assert (leak["verdict"], leak["at"]["line"]) == ("growing", ALLOCATING_LINE)
    assert leak["bytes_per_iteration"] == pytest.approx(1000, rel=0.1)
    assert holder(leak) == "journal"


# ---- The answer ----


@pytest.mark.parametrize(
    "flags", ["", "-fno-plt -Wl,-z,now", "-no-pie -fno-pic", "-Wl,-z,lazy -Wl,--hash-style=sysv"]
)
@pytest.mark.long(but=1)
def test_the_line_the_rate_and_an_older_holder(build, trace, flags):
    with ready(build("attach/server.c", *flags.split())) as process:
        done = attach(trace, process.pid, "1s")
        assert not holds_trace(process.pid) and process.poll() is None
    assert "GROWING" in done.stderr and "held by journal" in done.stderr
    assert_finds_the_journal(trace)
    screen = seep("report", trace).stdout
    assert "Attached in mid-life" in screen and "a block from before the attach" in screen
    (image,) = report(trace)["processes"]
    assert (image["attached"], image["ended"], image["pid"]) == (True, "let go", process.pid)
    seep("check", trace, status=1)


def test_a_healthy_process_passes(server, trace):
    with ready(server, "healthy") as process:
        attach(trace, process.pid, "1s")
    seep("check", trace)


def test_a_full_cache_that_turns_over_is_no_leak_and_no_pass(server, trace):
    with ready(server, "cache") as process:
        attach(trace, process.pid, "1s")
    assert not growing(report(trace))
    assert "may only replace them" in " ".join(seep("check", trace, status=2).stdout.split())


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.long
def test_a_threaded_python_service_ten_times_over(trace, python):
    with started(python, PROGRAMS / "attach/service.py") as service:

        def handled():
            print(file=service.stdin, flush=True)
            return int(service.stdout.readline())

        wait_until(lambda: handled() > 100)
        for flags in [[], ["--light"], ["--sample", "4KiB"]] * 3:
            attach(trace, service.pid, "50ms", "-q", *flags)
            assert not holds_trace(service.pid)
        attach(trace, service.pid, "2s")
        before = handled()
        wait_until(lambda: handled() > before)
    leak = report(trace)["leaks"][0]
    assert leak["at"]["line"] == line_of("attach/service.py", "# leaks")
    assert {"dict", "str"} <= {kind["name"] for kind in leak["types"]}
    assert leak["path"] == "__main__.audit.entries[…]"


def leak_beside_a_large_heap(trace, kind, *flags):
    with ready(sys.executable, PROGRAMS / "attach/large_heap.py", kind) as process:
        attach(trace, process.pid, "1s", *flags, timeout=600)
    return report(trace)["leaks"][0]


@pytest.mark.long
def test_a_holder_that_moves_during_a_long_snapshot_is_no_loss(trace):
    leak = leak_beside_a_large_heap(trace, "chain")
    assert leak["verdict"] == "growing" and "cause" not in leak and not leak.get("lost_bytes")
    assert leak["path"].startswith("__main__.newest")
    leak = leak_beside_a_large_heap(trace, "chain", "--holders")
    assert leak["path"].startswith("__main__.newest")


@pytest.mark.long
def test_a_long_snapshot_still_finds_a_forgotten_reference(trace):
    assert leak_beside_a_large_heap(trace, "forgotten")["cause"]["kind"] == "forgotten_reference"


@pytest.mark.long
def test_the_same_answer_as_from_the_start(build, tmp_path):
    def answers(trace):
        return [
            (leak["at"]["line"], holder(leak) if leak.get("held_by") else leak["lost_bytes"] > 0)
            for leak in report(trace)["leaks"][:2]
        ]

    program = build("answers/sessions.cpp")
    with started(program, 1 << 40) as process:
        from_start = answers(record(tmp_path / "run", program))
        attach(tmp_path / "attach", process.pid, "3s")
    assert answers(tmp_path / "attach") == from_start
    assert from_start[0][1] == "app::registry.open" and from_start[1][1] is True


def test_a_library_that_is_loaded_later(server, build, trace):
    plugin = build("attach/plugin.c", "-shared", "-fPIC")
    with ready(server, "plugin", plugin) as process, attached(trace, process.pid) as recorder:
        process.send_signal(signal.SIGUSR1)
        time.sleep(1)
        let_go(recorder)
    (finding,) = growing(report(trace))
    assert functions(finding)[0] == "plugin_copy"


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
@pytest.mark.parametrize("mode", ["leak", "healthy"])
@pytest.mark.long(but=1)
def test_another_allocator(server, trace, library, mode):
    with ready(server, mode, env={"LD_PRELOAD": library}) as process:
        attach(trace, process.pid, "1s")
    if mode == "healthy":
        seep("check", trace)
    else:
        assert_finds_the_journal(trace)


def test_marks_of_a_program_that_started_without_the_shim(server, trace):
    with ready(server, "marks") as process:
        attach(trace, process.pid, "500ms")
    assert growing(report(trace))[0]["bytes_per_iteration"] == pytest.approx(1000, rel=0.02)


def test_a_call_that_began_before_the_trace(server, trace):
    with ready(server, "unmap") as process:
        attach(trace, process.pid, "1s")
    assert growing(report(trace), "make_entry")


def test_an_earlier_attach_that_sampled(server, trace):
    with ready(server) as process:
        attach(trace, process.pid, "50ms", "--sample", "1GiB")
        attach(trace, process.pid, "1s")
    assert_finds_the_journal(trace)


@pytest.mark.long
def test_an_address_of_malloc_from_before_the_attach_does_not_pass(server, trace):
    with ready(server, "by-address") as process:
        assert "UNEXPLAINED" in attach(trace, process.pid, "3s").stderr
    assert "SEEP_START=later" in seep("check", trace, status=2).stdout


@pytest.mark.long
def test_a_bounded_trace(server, trace):
    with ready(server) as process:
        attach(trace, process.pid, "1s", "--keep", "5MB")
        assert_finds_the_journal(trace)
        done = attach(trace, process.pid, "30s", "--max-size", "64KiB")
        assert "size cap" in done.stderr and not holds_trace(process.pid)
        attach(trace, process.pid, "1s", "--holders")
    assert_finds_the_journal(trace)


# ---- GPUs ----


def test_opencl_that_has_already_started(build, trace):
    with ready(build("attach/gpu_loop.c", "-DOPENCL", "-lOpenCL"), "leaks") as process:
        attach(trace, process.pid, "1s")
    result = report(trace)
    assert result["leaks"][0]["domain"].startswith("opencl.") and not result["gaps"]
    assert result["leaks"][0]["bytes_per_iteration"] == pytest.approx(4096, rel=0.1)


@pytest.mark.long
def test_a_simulated_cuda_driver_that_has_already_started(build, trace, tmp_path):
    driver = simulated_driver(tmp_path)
    program = build("attach/gpu_loop.c", str(driver / "libcuda.so.1"), f"-Wl,-rpath,{driver}")
    with ready(program, "leaks") as process:
        attach(trace, process.pid, "1s")
    assert report(trace)["leaks"][0]["domain"] == "cuda.device"
    for env, status in ({}, 2), (LATER, 0):
        with ready(program, env=env) as process:
            attach(trace, process.pid, "100ms")
            attach(trace, process.pid, "1s")
        seep("check", trace, status=status)
        first_screen = "\n".join(seep("report", trace).stdout.splitlines()[:6])
        assert ("CUDA had started" in first_screen) == bool(status)


# ---- Letting go ----


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_lets_go(server, trace, ending):
    with ready(server) as process, attached(trace, process.pid) as recorder:
        time.sleep(0.5)
        os.killpg(recorder.pid, ending)
        assert "GROWING" in recorder.communicate(timeout=60)[1] and recorder.returncode == 0
        assert not holds_trace(process.pid)


def test_the_end_of_the_process_lets_go(server, trace):
    with ready(server, "exit") as process, attached(trace, process.pid) as recorder:
        time.sleep(0.5)
        process.send_signal(signal.SIGUSR1)
        assert (process.wait(60), recorder.wait(60)) == (3, 0)
    (image,) = report(trace)["processes"]
    assert (image["ended"], image["exit_status"]) == ("exit", 3)


def test_recording_ends_when_seep_is_killed(server, trace):
    with ready(server) as process:
        with attached(trace, process.pid) as recorder:
            time.sleep(0.5)
            os.killpg(recorder.pid, signal.SIGKILL)
        wait_until(lambda: not holds_trace(process.pid))
        assert growing(report(trace), "make_entry")
        attach(trace, process.pid, "1s")
    assert_finds_the_journal(trace)


def test_an_idle_process_is_left_as_it_was(trace):
    def state():
        status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        kept = [
            line for line in status if line.startswith(("Sig", "Thr", "Tra")) and "Q" not in line
        ]
        return kept, os.listdir(f"/proc/{process.pid}/fd")

    with ready("sh", "-c", "echo; read line; env") as process:
        before = state()
        assert "inconclusive" in attach(trace, process.pid, "100ms").stderr
        wait_until(lambda: state() == before)
        environment = process.communicate("\n", timeout=60)[0]
    assert "libseep" not in environment and "SEEP_OUT" not in environment


# ---- Trees and containers ----


def test_children_old_and_new(server, trace):
    with ready(server, "workers") as master:
        assert "--children" in attach(trace, master.pid, "50ms").stderr
        with attached(trace, master.pid, "--children") as recorder:
            master.send_signal(signal.SIGUSR1)  # it forks one more, and starts another by exec
            wait_until(lambda: len(list(trace.glob("*.seep"))) == 5)
            time.sleep(1)
            let_go(recorder)
        result = report(trace)
        assert not any(holds_trace(image["pid"]) for image in result["processes"])
    assert len(growing(result, "make_entry")[0]["pids"]) == 4 and not result["gaps"]
    assert holder(result["leaks"][0]) == "journal"


def why_it_cannot_pass(trace):
    return " ".join(seep("check", trace, status=2).stdout.split())


def test_a_master_alone_does_not_pass_for_its_workers(server, trace):
    with ready(server, "workers") as master:
        attach(trace, master.pid, "1s")
        assert "2 child processes went unrecorded" in why_it_cannot_pass(trace)
        attach(trace, master.pid, "1s", "--alone")
    seep("check", trace)


def test_nor_for_those_that_start_during_the_attach(server, trace):
    with ready(server, "late-workers") as master, attached(trace, master.pid) as recorder:
        master.send_signal(signal.SIGUSR1)
        assert "--children" in recorder.stderr.readline()
        let_go(recorder)
    assert "went unrecorded" in why_it_cannot_pass(trace)


def test_a_child_that_cannot_be_attached_to_stops_a_pass(server, build, trace):
    script = f"{build('attach/server.c', '-static', '-w')} >/dev/null & exec {server} healthy"
    with ready("sh", "-c", script) as process:
        assert "statically linked" in attach(trace, process.pid, "1s", "--children").stderr
    assert "could not attach to" in why_it_cannot_pass(trace)


def test_the_program_after_an_exec(server, trace):
    with ready(server, "exec") as process, attached(trace, process.pid) as recorder:
        process.send_signal(signal.SIGUSR1)
        wait_until(lambda: len(list(trace.glob("*.seep"))) == 2)
        let_go(recorder)
    assert [image["ended"] for image in report(trace)["processes"]] == ["exec", "let go"]


def test_a_container_that_has_neither_the_shim_nor_the_folder(server, tmp_path):
    outside, inside = tmp_path / "outside", tmp_path / "inside"
    outside.mkdir(), inside.mkdir()
    for file in SEEP, SHIM:
        shutil.copy(file, outside)
    script = f"""mount -t tmpfs none {outside}; mount -t tmpfs none {inside}; cp {server} {inside}
        mount -t proc none /proc; exec {inside}/server"""
    with ready(*in_namespaces("-mnpuf", script)) as container:
        pid = Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text().strip()
        execute(outside / "seep", "attach", "-o", outside / "trace", "--for", "1s", pid)
        assert not holds_trace(pid)
    assert_finds_the_journal(outside / "trace")
    assert not report(outside / "trace")["warnings"]


@needs_root
def test_root_attaches_to_a_user_who_can_read_nothing_of_seeps(server, trace):
    with open(server) as program:
        command = f"/proc/self/fd/{program.fileno()}"
        with ready(command, user="nobody", pass_fds=[program.fileno()]) as process:
            attach(trace, process.pid, "1s")
    assert_finds_the_journal(trace)


# ---- A shim that waits ----


@pytest.mark.parametrize("mode", ["leak", "daemon"])
@pytest.mark.long(but=1)
def test_a_waiting_shim_needs_no_ptrace(server, trace, tmp_path, mode):
    with ready(server, mode, env=LATER, cwd=tmp_path) as process:
        assert not holds_trace(process.pid) and not list(tmp_path.iterdir())
        for _ in range(2):
            command = [SEEP, "attach", "--force", "-o", trace, "--for", "500ms", process.pid]
            execute(server, "no-ptrace", *command)
            assert growing(report(trace), "make_entry") and not holds_trace(process.pid)


def test_a_waiting_shim_wakes_only_in_the_process_that_is_named(server, trace):
    with ready(server, "workers", env={**LATER, "SEEP_START": " Later "}) as master:
        workers = Path(f"/proc/{master.pid}/task/{master.pid}/children").read_text().split()
        attach(trace, workers[0], "1s")
    assert [image["pid"] for image in report(trace)["processes"]] == [int(workers[0])]
    assert_finds_the_journal(trace)


def test_seep_run_records_from_the_start_all_the_same(build, trace):
    assert growing(report(record(trace, build("shapes.c"), 200, "marks", env=LATER)))


# ---- Refusals ----


def assert_refused(trace, pid, *words, command=(), flags=()):
    maps = Path(f"/proc/{pid}/maps")
    before = maps.exists() and "libseep" in maps.read_text()
    done = execute(*command, SEEP, "attach", "-o", trace, "--for", "1s", *flags, pid, status=2)
    one_line(done, pid, *words, "; ")
    assert not trace.exists() and before == (maps.exists() and "libseep" in maps.read_text())


def test_no_such_process(trace):
    assert_refused(trace, 1 << 22, "no such process")
    with started("true") as ended:
        wait_until(lambda: " Z " in Path(f"/proc/{ended.pid}/stat").read_text())
        assert_refused(trace, ended.pid, "has ended")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], ["needs PID"]),
        (["python"], ["PID", "'python'"]),
        (["--for", "50%", 1], ["--for", "50%"]),
        (["--for", "soon", 1], ["--for", "soon"]),
        (["--children", "--alone", 1], ["--children", "--alone"]),
        (["--allocator", "jemalloc", 1], ["--allocator"]),
        (["--unwind", "libunwind", 1], ["--unwind"]),
    ],
)
def test_bad_usage(tmp_path, arguments, words):
    one_line(seep("attach", *arguments, status=2, cwd=tmp_path), *words)


@needs_root
def test_another_users_process(server, trace):
    with ready(server) as process, open(SEEP) as program:
        command = [f"/proc/self/fd/{program.fileno()}", "attach", process.pid]
        done = execute(*command, user="nobody", pass_fds=[program.fileno()], status=2)
    one_line(done, "another user, root", "sudo")


def test_ptrace_is_forbidden(server, trace):
    with ready(server) as process:
        assert_refused(
            trace, process.pid, "ptrace", "SEEP_START=later", command=[server, "no-ptrace"]
        )


def test_a_traced_process(server, trace):
    with ready(server) as process, started(
        "strace", "-o", "/dev/null", "-p", process.pid
    ) as tracer:
        assert "attached" in tracer.stderr.readline()
        assert_refused(trace, process.pid, "debugger", tracer.pid)


def test_a_stopped_process(server, trace):
    with ready(server) as process:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        assert_refused(trace, process.pid, "stopped", "kill -CONT")
        assert " T " in Path(f"/proc/{process.pid}/stat").read_text()


@pytest.mark.parametrize(
    ("compiler", "word"),
    [("cc -static", "statically"), ("musl-gcc", "musl"), ("cc -m32", "32-bit")],
)
def test_a_program_that_cannot_load_the_shim(trace, tmp_path, compiler, word):
    source, program = tmp_path / "waits.c", tmp_path / "waits"
    source.write_text('#include <unistd.h>\nint main() { return write(1, "\\n", 1) + pause(); }')
    if word == "32-bit":  # with no library, so that none has to be installed
        call = '__asm__ volatile("int $0x80" : : "a"(%d), "b"(1), "c"("\\n"), "d"(1));'
        source.write_text(f"void _start() {{ {call % 4} {call % 29} }}")
        compiler += " -nostdlib -static -fno-pic"
    execute(*compiler.split(), source, "-o", program)
    try:
        with ready(program) as process:
            assert_refused(trace, process.pid, word)
    except OSError as error:
        if word != "32-bit" or error.errno != errno.ENOEXEC:
            raise
        pytest.skip("this kernel runs no 32-bit programs")


def test_a_process_that_is_being_recorded(server, trace, tmp_path):
    with ready(server, env=preloading(tmp_path / "first")) as process:
        assert_refused(trace, process.pid, "recording it already")
    with ready(server) as process, attached(tmp_path / "second", process.pid) as recorder:
        assert_refused(trace, process.pid, "recording it already")
        time.sleep(1)
        let_go(recorder)
    assert_finds_the_journal(tmp_path / "second")


@pytest.mark.parametrize("mode", ["deadlock", "coroutine", "handler"])
@pytest.mark.long(but=1)
def test_no_safe_point(server, trace, mode):
    with ready(server, mode) as process:
        assert_refused(trace, process.pid, "safe point")


@pytest.mark.long
def test_a_constructor_that_waits_for_the_only_thread_that_could_be_borrowed(build, trace):
    plugin = build("attach/slow_plugin.c", "-shared", "-fPIC")
    with ready(sys.executable, "-c", f"import ctypes; ctypes.CDLL('{plugin}')") as process:
        assert_refused(trace, process.pid, "safe point")
        process.communicate("", timeout=60)
