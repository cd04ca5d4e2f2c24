"""`seep run` and `seep report` as users type them, rightly and wrongly."""

import fcntl
import os
import pty
import re
import shutil
import signal
import termios
from pathlib import Path

import pytest
from harness import SEEP, execute, live_bytes, one_line, record, report, seep
from processes import needs_root, preloading, started

STATUS = Path("/proc/self/status")
COMMANDS = ["run", "report", "check", "diff", "watch", "mark", "snapshot", "export"]


@pytest.fixture
def steps(build):
    return build("steps.c")


@pytest.fixture(scope="module")
def recorded(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("recorded"), build("steps.c"), "marked-loop=1000")


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command):
    assert re.search(rf"^  {command} ", seep("--help").stdout, re.M)
    done = seep(command, "--help")
    assert f"seep {command}" in done.stdout and done.stderr == ""
    assert execute(SEEP, "help", command).stdout == done.stdout
    status = 125 if command == "run" else 2
    one_line(seep(command, "--nosuch", status=status), "--nosuch", f"seep {command} --help")
    one_line(seep(command, status=status), f"seep {command} --help")


def test_no_command_or_an_unknown_one():
    one_line(seep(status=2), "seep --help")
    one_line(seep("repot", status=2), "'repot'")


def test_run_leaves_streams_arguments_and_status_alone(trace):
    script = 'cat; printf "%s|" "$@"; echo errors >&2; exit 42'
    arguments = ["", "--", "-o", "--help", b"\xff x"]
    done = seep(
        "run", "-q", "-o", trace, "sh", "-c", script, "sh", *arguments, input="in ", status=42
    )
    assert (done.stdout, done.stderr) == ("in |--|-o|--help|\udcff x|", "errors\n")
    assert report(trace)["processes"][0]["command"][-1] == "\ufffd x"


def test_run_passes_on_what_it_inherited(trace):
    show = "sh -c 'grep ^Sig[BI] /proc/self/status; umask; ls /proc/$$/fd | grep -x .'"
    script = f'trap "" INT CHLD PIPE; umask 027; exec "$@" {show} <&- 7</dev/null'
    native = execute("bash", "-c", script, "bash").stdout
    assert execute("bash", "-c", script, "bash", SEEP, "run", "-o", trace).stdout == native


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1", "SIGXFSZ"])
def test_run_forwards_signals(steps, trace, name):
    number = signal.Signals[name]
    command = ["env", "--default-signal", SEEP, "run", "-o", trace, steps, "pause"]
    with started(*command) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait() == 128 + number
    assert report(trace)["processes"][0]["signal"] == number


def test_control_c_ends_the_command_and_prints_the_headline(steps, trace):
    terminal, device = pty.openpty()
    command = ["env", "--default-signal", SEEP, "run", "-o", trace, steps, "pause"]

    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY)

    with started(*command, stdin=device, preexec_fn=take_terminal) as process:
        process.stdout.readline()
        os.write(terminal, b"\x03")
        assert process.wait() == 130 and "seep report" in process.stderr.read()
    os.close(terminal)
    os.close(device)


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("nosuch", 127, "command not found"),
        ("./nosuch", 127, "not found"),
        ("", 127, "not found"),
        ("ls -l", 127, "separate words"),
        ("NAME=value", 127, "use env"),
        ("data", 127, "./data"),
        ("./data", 126, "not executable"),
        ("/tmp", 126, "a folder"),
        ("./windows", 127, "line endings"),
        ("./orphan", 127, "/no/such/shell"),
    ],
)
def test_a_command_that_cannot_run(tmp_path, trace, command, status, words):
    (tmp_path / "data").write_text("text")
    for name, line in ("windows", b"#!/bin/sh\r\n"), ("orphan", b"#! /no/such/shell -e\n"):
        (tmp_path / name).write_bytes(line)
        (tmp_path / name).chmod(0o755)
    one_line(seep("run", "-o", trace, "--", command, cwd=tmp_path, status=status), words)


def test_a_command_that_cannot_run_costs_no_earlier_trace(steps, trace):
    record(trace, steps, "late")
    seep("run", "--force", "-o", trace, "nosuch", status=127)
    seep("run", "--force", "--sample", "x", "-o", trace, steps, status=125)
    assert live_bytes(report(trace), "leak_late") == 2000


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--sample", "12 parsecs"], "'12 parsecs' is not a size"),
        (["--sample", "-1"], "--sample"),
        (["--sample", "0"], "--sample"),
        (["--sample", "1,5MB"], "--sample"),
        (["--max-size", "1"], "64KiB"),
        (["--unwind", "slow"], "fast or libunwind"),
        (["--append", "--force"], "cannot be combined"),
        (["-o", "/dev/null/trace"], "Not a directory"),
        (["-o", "/proc"], "cannot write"),
        (["-o", SEEP], "is a file"),
        (["-o", ""], "name of a folder"),
    ],
)
def test_bad_options_to_run(steps, tmp_path, flags, words):
    done = seep("run", *flags, "--", steps, cwd=tmp_path, status=125)
    one_line(done, words)
    assert done.stdout == "" and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "variable", ["SEEP_SAMPLE", "SEEP_MAX_SIZE", "SEEP_UNWIND", "SEEP_HOLDERS"]
)
def test_a_malformed_variable(steps, trace, variable):
    done = execute(steps, "[", "late", "]", env=preloading(trace, **{variable: "wrong"}))
    assert done.stdout == "ok\n"
    one_line(done, "not recording", variable)
    one_line(seep("run", "-o", trace, steps, env={variable: "wrong"}, status=125), variable)


@pytest.mark.parametrize("size", ["4096", "64KiB", "1.5MB", "512k", " 64 kib "])
def test_sizes_as_typed(steps, trace, size):
    assert report(record(trace, steps, flags=["--sample", size]))["processes"][0]["sampled"]


@pytest.mark.parametrize("name", ["a b/new/", "é'\"$x", "-dash", "link/../beside", "~/home"])
def test_folder_names_as_typed(steps, tmp_path, name):
    (tmp_path / "deep/er").mkdir(parents=True)
    (tmp_path / "link").symlink_to("deep/er")
    options = {"cwd": tmp_path, "env": {"HOME": tmp_path / "deep"}}
    done = seep("run", f"--output={name}", steps, "late", **options)
    advice = done.stderr.split("run: seep")[1].strip()
    assert "leak_late" in execute("sh", "-c", f"{SEEP} {advice}", **options).stdout
    assert not (tmp_path / "~").exists()


def test_an_earlier_trace_is_never_overwritten_unasked(steps, tmp_path, trace):
    record(trace, steps, "early")
    one_line(seep("run", "-o", trace, steps, "late", status=125), trace, "--force", "--append")
    assert live_bytes(report(trace), "leak_early") == 1000
    for step in "early", "late":
        seep("run", steps, step, cwd=tmp_path)
    assert live_bytes(report(tmp_path / "seep.trace"), "leak_late") == 0
    assert live_bytes(report(tmp_path / "seep.trace2"), "leak_late") == 2000


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_program(build, trace, flag):
    done = seep("run", "-o", trace, build("steps.c", flag), "exit=3", status=3)
    one_line(done, "nothing was traced", "statically linked")
    one_line(seep("report", trace, status=2), "nothing was traced")


def test_a_script_with_a_static_interpreter(build, tmp_path, trace):
    (tmp_path / "script").write_text(f"#!{build('steps.c', '-static')} exit=0\n")
    (tmp_path / "script").chmod(0o755)
    one_line(seep("run", "-o", trace, tmp_path / "script"), "statically linked")


@needs_root
def test_a_setuid_program(steps, tmp_path, trace):
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID or "NoNewPrivs:\t1" in STATUS.read_text():
        pytest.skip("needs the setuid bit to work")
    program = shutil.copy(steps, tmp_path)
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4755)
    one_line(seep("run", "-o", trace, program), "nothing was traced", "setuid")


def test_what_is_no_trace(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text").write_text("some text, of more than eight bytes\n")
    (tmp_path / "nothing").touch()
    os.mkfifo(tmp_path / "pipe")
    cases = {"nosuch": "No such file", "empty": "no trace files", "text": "not a seep trace"}
    cases |= {"nothing": "is empty", "pipe": "cannot be read", SEEP: "not a seep trace"}
    for name, words in cases.items():
        one_line(seep("report", name, cwd=tmp_path, status=2), name, words)


def test_a_folder_above_the_trace_or_an_archive_of_it(recorded, tmp_path):
    shutil.copytree(recorded, tmp_path / "monday")
    one_line(seep("report", tmp_path, status=2), tmp_path / "monday")
    archive = shutil.make_archive(tmp_path / "trace", "gztar", recorded)
    one_line(seep("report", archive, status=2), "unpack")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--at", "noon"], "'noon' is not a time"),
        (["--at", "12"], "'12' is not a time"),
        (["--from", "150%"], "--from"),
        (["--from", "peak"], "--from"),
        (["--from", "mark:500"], "100 marks"),
        (["--from", "5h"], "past the end"),
        (["--from", "60%", "--to", "40%"], "before --to"),
        (["--top", "-1"], "whole number"),
        (["--pid", "me"], "whole number"),
        (["--domain", "stack"], "'stack'"),
        (["--sysroot", "/no/such"], "not a folder"),
        (["--suppress", "/no/such"], "/no/such"),
        (["--json", "--html", "page"], "either"),
        (["--html", "/no/such/page"], "cannot write"),
        (["second-trace"], "does not take"),
    ],
)
def test_bad_options_to_report(recorded, flags, words):
    done = seep("report", *flags, recorded, status=2)
    one_line(done, words)
    assert done.stdout == ""


@pytest.mark.parametrize(
    "time", ["mark:50", "MARK: 50", "50%", "50 %", "0.2s", "200 ms", "0.003min"]
)
def test_times_as_typed(recorded, time):
    assert 0 < live_bytes(report(recorded, "--at", time), "leak_in_loop") < 100 * 1000


def test_output_that_cannot_be_written(recorded):
    one_line(execute("sh", "-c", f"{SEEP} report {recorded} >/dev/full", status=2), "No space")


def test_a_run_too_short_to_judge(steps, trace):
    done = seep("run", "-o", trace, steps, "late")
    for text in done.stderr, " ".join(seep("report", trace).stdout.split()):
        assert "inconclusive" in text and "a second or more" in text


@pytest.mark.long
def test_json_lists_the_largest_sites_unless_asked_for_all(build, trace):
    record(trace, build("many_stacks.c"), 14, 1)
    for flags, least, most in (
        ([], 10000, 10000),
        (["--top", 3], 3, 3),
        (["--top", 0], 16384, 17000),
    ):
        text = execute(SEEP, "report", "--json", *flags, trace).stdout
        assert least <= text.count('"allocated_bytes"') <= most
        assert ('"sites_omitted":true' in text) == (least == most)
