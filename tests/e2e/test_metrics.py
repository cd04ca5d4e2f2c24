"""`seep watch --metrics`, read by promtool and served by a real node_exporter."""

import contextlib
import re
import shutil
import socket
import urllib.request

import pytest
from harness import ROOT, SEEP, execute, one_line, record, report, seep
from keep_harness import FOREVER, kept, started, wait_until

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("promtool") and shutil.which("prometheus-node-exporter")),
    reason="Prometheus is not installed; make test-keep installs it",
)


def series(text, name):
    lines = [line.rsplit(" ", 1) for line in text.splitlines() if line.startswith(name + "{")]
    return {labels: float(value) for labels, value in lines}


def metrics_of(trace, file):
    seep("watch", "--metrics", file, trace)
    return file.read_text()


def served(port):
    with contextlib.suppress(OSError):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://127.0.0.1:{port}/metrics").read().decode()
    return ""


@needs_prometheus
def test_node_exporter_serves_the_leak_of_a_running_server(build, trace, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    exporter = [
        "prometheus-node-exporter",
        f"--web.listen-address=127.0.0.1:{port}",
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={tmp_path}",
    ]
    watch = SEEP, "watch", "--interval", "0.2s", "--metrics", tmp_path / "seep.prom", trace
    with kept(trace, "5MB", build("keep/server.c"), FOREVER, 0, tmp_path / "counts"), started(
        *watch
    ), started(*exporter):
        page = wait_until(lambda: re.search(r'(?s).*holder="history .*', served(port)))[0]
    assert "node_textfile_scrape_error 0" in page
    (labels,) = (key for key in series(page, "seep_leak_bytes_per_second") if "history" in key)
    assert 'function="remember"' in labels and 'verdict="growing"' in labels
    assert list(series(page, "seep_complete").values()) == [1]
    assert list(series(page, "seep_running_processes").values()) == [1]


def test_the_rate_is_the_reports(build, trace, tmp_path):
    (leak,) = report(record(trace, build("known_leak.c")))["leaks"]
    text = metrics_of(trace, tmp_path / "seep.prom")
    assert list(series(text, "seep_leak_bytes_per_second").values()) == [
        pytest.approx(leak["bytes_per_second"])
    ]


@pytest.fixture(scope="module")
def awkward_metrics(tmp_path_factory):
    """Of 70 leaks, in a script and a folder whose names need escapes."""
    folder = tmp_path_factory.mktemp("awkward")
    trace, script = folder / 'a "b"\\\n\udcff', folder / 'x"y\\z.py'
    lists = "".join(f"kept{n} = []\n" for n in range(70))
    appends = "".join(f"    kept{n}.append(bytes({2000 + n}))\n" for n in range(70))
    script.write_text(f"import time\n{lists}for _ in range(600):\n{appends}    time.sleep(0.002)\n")
    return metrics_of(record(trace, "/usr/bin/python3", script), folder / "seep.prom")


def test_labels_are_escaped_and_series_are_bounded(awkward_metrics):
    rates = series(awkward_metrics, "seep_leak_bytes_per_second")
    assert len(rates) == 50 and all('at="x\\"y\\\\z.py:' in labels for labels in rates)
    assert max(series(awkward_metrics, "seep_leaks").values()) >= 70


@needs_prometheus
def test_promtool_accepts_the_file(awkward_metrics):
    execute("promtool", "check", "metrics", input=awkward_metrics)


def test_a_file_that_cannot_be_written_is_named(build, trace, tmp_path):
    record(trace, build("known_leak.c"))
    one_line(
        seep("watch", "--metrics", tmp_path / "none/seep.prom", trace, status=2), "none/seep.prom"
    )


@needs_prometheus
def test_the_example_alerts_fire():
    execute("promtool", "test", "rules", ROOT / "tests/programs/keep/alerts_test.yml")
