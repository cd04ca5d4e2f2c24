"""Setting the wall clock changes no result. The step is simulated, by a library in seep itself."""

from harness import SEEP, live_bytes, record, report


def test_a_step_back_during_a_run(build, trace, tmp_path):
    clock = build("harm/stepping_clock.c", "-shared", "-fPIC")
    script = """"$0" loop=4000 loop=4000 loop=4000 &
        for i in 1 2 3 4; do sleep 0.2; "$1" mark "$SEEP_OUT" "step $i"; : >"$CLOCK_STEPS_AT"; done
        wait"""
    variables = {"LD_PRELOAD": clock, "CLOCK_STEPS_AT": tmp_path / "step"}
    record(trace, "sh", "-c", script, build("steps.c"), SEEP, env=variables)
    result = report(trace, "--from", "0s")
    assert result["gaps"] == [] and result["iterations"] == 4
    assert 1 < result["processes"][0]["seconds"] < 600
    assert live_bytes(result, "leak_in_loop") == 300 * 4000
