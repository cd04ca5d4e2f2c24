"""The user's own line in Ruby, JavaScript, Java, Go and Rust."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import compile_program, execute, functions, record, report, seep, sites
from servers import conda

HERE = Path(__file__).parent


def installed(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def program(name, release):
    """Debian's, or that release from conda-forge."""
    package = "nodejs" if name == "node" else name
    return (
        conda(f"{name}{release}", f"{package}={release}") / "bin" / name
        if release
        else installed(name)
    )


def prose(trace):
    return " ".join(seep("report", trace).stdout.split())


def first_line(trace):
    at = report(trace)["leaks"][0]["at"]
    return at["function"], Path(at["file"]).read_text().splitlines()[at["line"] - 1]


@pytest.mark.parametrize("release", ["", "3.4", "4"])
@pytest.mark.parametrize("mode", ["leaky", "stress"])
def test_ruby(tmp_path, release, mode):
    command = program("ruby", release), HERE / "keeps.rb", mode
    assert seep("run", "-q", "-o", tmp_path, "--", *command).stdout == execute(*command).stdout
    function, line = first_line(tmp_path)
    assert function == "remember" and line.endswith("# the leak")


@pytest.mark.parametrize(
    ("step", "status"),
    [("kept.shift", 2), ("kept.shift; GC.start if n % 50 == 0", 0), ("GC.start if n % 50 == 0", 1)],
)
def test_rubys_garbage_is_no_leak_and_its_line_is_shown(tmp_path, step, status):
    (tmp_path / "job.rb").write_text(
        f'kept = []\n900.times {{ |n| kept << "c" * 9000; {step}; sleep 0.001 }}\n'
    )
    said = seep("check", "--", installed("ruby"), "job.rb", cwd=tmp_path, status=status).stdout
    assert ("job.rb:2   900.times" in said, "GC.start now" in " ".join(said.split())) == (
        status != 0,
        status == 2,
    )


def test_a_ruby_fork_has_its_line_and_loses_nothing(tmp_path):
    (script := tmp_path / "forks.rb").write_text(
        '$kept = Array.new(50) { "w" * 40_000 }\n'
        'Process.wait(fork { 300.times { $kept << "c" * 40_000; sleep 0.003 } })\n'
    )
    result = report(record(tmp_path / "trace", installed("ruby"), script))
    assert result["leaks"][0]["at"]["line"] == 2 and not result["lost"]


@pytest.mark.parametrize("release", ["", "22"])
def test_a_node_server_that_keeps_buffers(tmp_path, release):
    (work := tmp_path / "work").mkdir()
    record(
        tmp_path / "trace", program("node", release), HERE / "keeps_buffers.js", "leaky", cwd=work
    )
    assert first_line(tmp_path / "trace")[0] == "remember" and not list(work.iterdir())


NODE_STRESS = """
const { Worker } = require("worker_threads");
function churn(count) {
  let kept = [], sum = 0;
  for (let i = 0; i < count; i++) {
    kept.push(new Float64Array(20 + i % 2000).fill(i), { i });
    if (i % 5000 == 0) sum += kept.length, kept = [], globalThis.gc?.();
    if (i % 100 == 0) sum += new Function("return new ArrayBuffer(100).byteLength + " + i)();
  }
  return sum;
}
for (let i = 0; i < 3; i++) new Worker(`(${churn})(50000)`, { eval: true });
process.on("exit", () => console.log(churn(50000)));
"""


@pytest.mark.parametrize("release", ["", "22"])
def test_node_is_unharmed_in_workers_collections_and_at_exit(tmp_path, release):
    command = program("node", release), "--expose-gc", "-e", NODE_STRESS
    assert seep("run", "-q", "-o", tmp_path, "--", *command).stdout == execute(*command).stdout
    assert sites(report(tmp_path, "--sites", 0), "churn")


def test_a_node_that_is_not_known_gets_a_note_and_flags_that_work(tmp_path):
    node, script = program("node", "24"), (HERE / "keeps_buffers.js", "leaky")
    result = report(record(tmp_path / "plain", node, *script))
    assert any("unknown to seep" in each for each in result["warnings"])
    flags = shlex.split(result["leaks"][0]["advice"].split(": node ")[1])
    record(tmp_path / "flags", node, *flags, *script, cwd=tmp_path)
    assert "remember" in str(functions(report(tmp_path / "flags")["findings"][0]))


def test_javascripts_own_heap_is_named(tmp_path):
    script = """const all = []; (async () => { for (let i = 0; i < 400000; i++) {
        all.push(new Array(20).fill(i)); await new Promise(setImmediate); } })()"""
    assert "JavaScript's own heap" in prose(record(tmp_path, installed("node"), "-e", script))


@pytest.mark.parametrize("attempt", range(4))
@pytest.mark.parametrize(
    "item", ["new Array(10000).fill(n)", "Array.from(Array(1000), (_, i) => ({i}))"]
)
def test_a_heap_that_a_timer_fills_never_passes_and_has_a_sane_rate(tmp_path, item, attempt):
    script = f"""const all = []; let n = 0;
        const timer = setInterval(() => {{ all.push({item}); if (++n > 800) clearInterval(timer); }}, 3)"""
    result = report(record(tmp_path, installed("node"), "-e", script))
    assert seep("check", tmp_path, status=None).returncode
    assert all(leak["bytes_per_second"] < 100e6 for leak in result["leaks"])


def test_buffers_that_wait_for_a_full_collection_fail_no_check(tmp_path):
    script = """const recent = []; let n = 0;
        const timer = setInterval(() => {
            recent.push(Buffer.alloc(16384, 1), Array.from(Array(300), (_, i) => ({i})));
            if (recent.length > 100) recent.splice(0, 2);
            if (++n > 1500) clearInterval(timer);
        }, 2)"""
    done = seep("check", "-o", tmp_path, "--", installed("node"), "-e", script, status=None)
    assert done.returncode != 1, done.stdout


def test_java_names_its_method_with_the_flags_that_seep_prints(tmp_path):
    execute(installed("javac"), "-d", tmp_path, HERE / "Buffers.java")
    command = "-cp", tmp_path, "Buffers"
    advice = report(record(tmp_path / "plain", "java", *command))["leaks"][0]["advice"]
    record(tmp_path / "flags", *shlex.split(advice.split("with: ")[1]), *command)
    assert "Buffers.main" in str(functions(report(tmp_path / "flags")["findings"][0]))
    seep("check", tmp_path / "flags", status=1)


def test_go_through_cgo(tmp_path):
    execute(installed("go"), "build", "-o", tmp_path / "leak", HERE / "cgo_leak.go")
    function, line = first_line(record(tmp_path / "trace", tmp_path / "leak"))
    assert function == "main.sendName" and line.endswith("// the leak")


def test_rust_without_debug_information(tmp_path):
    execute(installed("rustc"), "-O", HERE / "keeps.rs", "-o", tmp_path / "keeps")
    said = prose(record(tmp_path / "trace", tmp_path / "keeps"))
    assert "keeps::remember" in said and "-g" in said and "(no stack)" not in said


def test_churn_counts_the_calls_that_heaptrack_does(tmp_path):
    chains = compile_program("chains.c", tmp_path / "chains")
    execute(installed("heaptrack"), "-o", tmp_path / "theirs", chains)
    theirs = execute("heaptrack_print", next(tmp_path.glob("theirs.*"))).stdout
    ours = seep("report", "--churn", record(tmp_path / "trace", chains)).stdout.replace(",", "")
    calls = re.findall(r"^(\d+) calls to allocation functions", theirs, re.M)[:2]
    assert calls == re.findall(r"^(\d+) calls ", ours, re.M)[1:3] == ["6000", "2000"]
