"""Forks, execs and daemons; several runs and several hosts in one folder."""

import pytest
from harness import SEEP, execute, growing, live_bytes, one_line, record, report, seep
from processes import in_namespaces, preloading, started, warnings


@pytest.fixture
def steps(build):
    return build("steps.c")


def test_workers_that_leak_alike_are_one_finding(steps, trace):
    record(trace, steps, "early", "[", "loop=10000", "]", "[", "loop=30000", "]")
    result = report(trace)
    parent, *workers = result["processes"]
    assert [worker["ppid"] for worker in workers] == [parent["pid"]] * 2
    assert live_bytes(result, "leak_early") == 1000, "an inherited block counts once"
    (finding,) = growing(result)
    assert sorted(finding["pids"]) == sorted(worker["pid"] for worker in workers)
    shares = finding["by_process"]
    total = sum(share["bytes_per_second"] for share in shares)
    assert finding["bytes_per_second"] == pytest.approx(total, rel=0.25)
    assert "in 2 processes" in seep("report", trace).stdout

    larger = max(shares, key=lambda share: share["live_bytes"])["pid"]
    alone = report(trace, "--pid", larger)
    assert [process["pid"] for process in alone["processes"]] == [larger]
    assert growing(alone)[0]["pids"] == [larger]
    assert live_bytes(alone, "leak_in_loop") == 100 * 30000
    one_line(seep("report", "--pid", 1, trace, status=2), "no process 1")


def test_each_image_has_a_file_that_can_be_read_alone(steps, trace):
    record(trace, steps, "early", "exec", "env", "-i", steps, "late")
    result = report(trace)
    assert [process["ended"] for process in result["processes"]] == ["exec", "exec", "exit"]
    assert len({process["pid"] for process in result["processes"]}) == 1
    files = sorted(trace.glob("*.seep"))
    assert len(files) == 3 and not warnings(result)
    assert [live_bytes(report(file), "leak_late") for file in files] == [0, 0, 2000]


def test_options_and_a_relative_folder_reach_a_child_with_no_environment(steps, tmp_path):
    script = f"cd / && exec env -i {steps} late"
    execute("sh", "-c", script, cwd=tmp_path, env=preloading("a b'c", SEEP_SAMPLE="1"))
    result = report(tmp_path / "a b'c")
    assert result["processes"][-1]["sampled"] and live_bytes(result, "leak_late") == 2000


def test_a_daemon_is_followed(steps, trace):
    assert execute(steps, "early", "daemon", "late", env=preloading(trace)).stdout == "ok\n"
    result = report(trace)
    assert [process["ended"] for process in result["processes"]] == ["exit", "exit"]
    assert live_bytes(result, "leak_late") == 2000


def test_a_static_child_is_said_to_be_missing(steps, build, trace):
    record(trace, steps, "early", "exec", build("steps.c", "-static"), "late")
    (warning,) = warnings(report(trace))
    assert "not traced" in warning and "INCOMPLETE" in seep("report", trace).stdout


def test_a_nested_run_keeps_its_own_trace(steps, tmp_path):
    record(tmp_path / "outer", SEEP, "run", "-q", "-o", tmp_path / "inner", "--", steps, "late")
    assert live_bytes(report(tmp_path / "inner"), "leak_late") == 2000
    assert live_bytes(report(tmp_path / "outer"), "leak_late") == 0


def test_append_adds_and_force_replaces_only_the_trace(steps, trace):
    record(trace, steps, "early")
    record(trace, steps, "late", flags=["--append"])
    result = report(trace)
    assert (live_bytes(result, "leak_early"), live_bytes(result, "leak_late")) == (1000, 2000)
    own = [trace / "notes.txt", trace / "notes.seep"]
    for file in own:
        file.write_text("the user's own")
    record(trace, steps, "late", flags=["--force"])
    assert all(file.exists() for file in own) and len(report(trace)["processes"]) == 1


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"])
def test_ranks_share_a_folder_unasked(steps, trace, variable):
    for rank in range(2):
        record(trace, steps, "late", env={variable: rank})
    assert live_bytes(report(trace), "leak_late") == 4000


def test_ranks_may_not_remove_each_other_s_traces(steps, trace):
    rank = {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 2}
    one_line(seep("run", "--force", "-o", trace, steps, env=rank, status=125), "--force", "ranks")


def test_hosts_with_the_same_pids_write_to_one_folder(steps, trace):
    script = 'hostname "$1"; shift; exec "$@"'
    run = [SEEP, "run", "-q", "--append", "-o", trace, "--", steps, "loop=10000"]
    first, second = (in_namespaces("-upf", script, host, *run) for host in ("node1", "node2"))
    with started(*first) as one, started(*second) as other:
        assert (one.wait(), other.wait()) == (0, 0)
    result = report(trace)
    assert sorted(process["host"] for process in result["processes"]) == ["node1", "node2"]
    assert len({process["pid"] for process in result["processes"]}) == 1
    (finding,) = growing(result)
    assert {share["host"] for share in finding["by_process"]} == {"node1", "node2"}


def test_a_worker_from_a_simulated_pidfd_spawn_is_traced(build, trace):
    library = build("pidfd_spawner.c", "-DLIBRARY", "-shared", "-fPIC")
    spawner = build("pidfd_spawner.c", "-Wl,--no-as-needed", library)
    result = report(record(trace, spawner, build("steps.c"), "marked-loop=100"))
    assert growing(result, "leak_in_loop") and result["warnings"] == []
