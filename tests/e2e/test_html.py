"""`seep report --html`, driven in headless Chromium as a reader would."""

import json
import re
import resource
import signal

import pytest
from attach_harness import needs_ptrace, ready
from harness import one_line, record, report, seep
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

UNITS = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}


def bytes_in(text):
    number, unit = re.search(r"([\d.]+) ([kMG]?B)", text).groups()
    return float(number) * UNITS[unit]


class Page:
    def __init__(self, browser, path):
        self.browser, self.path = browser, path

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def box(self, name):
        return self.browser.find_element(By.XPATH, f"//*[@id='flame']/*[starts-with(., '{name} ')]")

    def choose(self, selector, start):
        choices = Select(self.one(selector))
        next(option for option in choices.options if option.text.startswith(start)).click()

    def search(self, query):
        """The bytes that match."""
        self.one("#search").send_keys(Keys.CONTROL, "a")
        self.one("#search").send_keys(query)
        said = self.one("#matches").text
        return 0 if said == "No match" else bytes_in(said)

    def total(self):
        return bytes_in(self.one("#range").text)

    def drag(self, start, end):
        """Between two shares of the timeline's width."""
        area = self.one("#timeline .overlay")
        width = area.rect["width"]
        mouse = webdriver.ActionChains(self.browser, duration=0)
        mouse.move_to_element_with_offset(area, round((start - 0.5) * width), 0).click_and_hold()
        mouse.move_by_offset(round((end - start) * width), 0).release().perform()

    def clear_range(self):
        """Clicks away from the range's two handles, which may lie anywhere."""
        area = self.one("#timeline .overlay").rect
        ends = [(end.rect["x"] - area["x"]) / area["width"] for end in self.all(".handle")]
        share = max(0.25, 0.5, 0.75, key=lambda at: min(abs(at - end) for end in ends))
        self.drag(share, share)


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in ("headless=new", "no-sandbox", "disable-dev-shm-usage", "window-size=1300,1500"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    """Opens a trace's page. Afterwards, nothing may have been logged or fetched."""
    opened = []

    def open_page(trace, *flags):
        path = tmp_path / f"report{len(opened)}.html"
        assert seep("report", "--html", path, *flags, trace).stdout == ""
        opened.append(path.as_uri())
        browser.get(path.as_uri())
        return Page(browser, path)

    browser.get("about:blank")
    browser.get_log("performance")
    yield open_page
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [
        e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"
    ]
    assert [url for url in requests if not url.startswith("data:")] == opened


@pytest.fixture(scope="module")
def shapes(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("shapes"), build("shapes.c"), 200, "marks")


@pytest.fixture(scope="module")
def workers(build, tmp_path_factory):
    return record(tmp_path_factory.mktemp("workers"), build("two_workers.c"))


def test_findings_come_first(shapes, show):
    page = show(shapes)
    assert page.one("#headline").text == "5 growing leaks"
    rates = [bytes_in(text) for text in page.texts(".finding .rate")]
    wanted = [leak["bytes_per_iteration"] for leak in report(shapes)["leaks"]]
    assert rates == pytest.approx(wanted, rel=0.01)
    assert "grows_reachable" in page.one(".finding[open] .about").text
    tops = [page.one(part).rect["y"] for part in ("#findings", "#timeline", "#flame")]
    assert tops == sorted(tops)
    assert "Mike Bostock" in page.texts("#licences")[0]

    page.one(".finding[open] .explore").click()
    assert page.all(".box.match") and not any("bounded" in text for text in page.texts(".box"))
    assert len(show(shapes, "--top", 2).all(".finding")) == 2


def test_timeline_has_bands_marks_and_resident_memory(shapes, show):
    page = show(shapes)
    assert len(page.all("#timeline .what-grows .band")) == 5
    assert page.texts(".mark-label") == ["iteration"] and page.all("#timeline .marks")
    assert page.all("#timeline .resident")
    bands = len(page.all("#timeline .everything .band"))
    page.all("#legend button")[0].click()
    page.all("#legend button")[-1].click()
    assert len(page.all("#timeline .everything .band")) == bands - 1
    assert not page.all("#timeline .resident")


def test_dragging_a_range_changes_the_flame_graph(shapes, show):
    page = show(shapes)
    assert page.search("bounded_warm_up") > 0
    page.drag(0.6, 0.9)
    first, last = map(int, re.search(r"marks (\d+) to (\d+)", page.one("#range").text).groups())
    assert 0 < first < last < 200
    # An iteration may be under way at either end.
    assert page.search("grows_reachable") == pytest.approx(4096 * (last - first), abs=4096 + 500)
    assert page.search("bounded_big_base") == 0

    page.clear_range()
    assert page.search("grows_lost") == 200 * 64
    assert page.search("grows_reachable") == 0  # freed by the end


@pytest.mark.long
def test_a_range_shows_old_blocks_and_not_the_churn_at_their_site(build, trace, show):
    page = show(record(trace, build("gate/scenes.cpp"), "under_few_collections", "leaky", 1))
    page.choose("#measure", "What grew steadily")
    for start in 0.2, 0.3, 0.4:
        page.browser.execute_script("state.range = [0, POINTS]; updateTimeline()")
        page.drag(start, start + 0.2)
        first, last = re.search(r"marks ([\d,]+) to ([\d,]+)", page.one("#range").text).groups()
        # The last 300 iterations are too young to count. The sawtooth is 6 MB high.
        first, last = (min(int(mark.replace(",", "")), 1700) for mark in (first, last))
        assert page.total() == pytest.approx(1000 * (last - first), abs=150_000)


def test_zoom_and_search(workers, show):
    page = show(workers)
    page.clear_range()
    whole = page.one("#flame").rect["width"]
    share = page.search("early") / page.total()
    assert page.box("early").rect["width"] / whole == pytest.approx(share, abs=0.01)
    assert [text.split()[0] for text in page.texts(".box.match")] == ["early"]
    assert page.search("TWO_WORKERS.c") == page.total()
    assert page.search("([") == 0

    page.box("early").click()
    assert page.box("early").rect["width"] == pytest.approx(whole, abs=1)
    assert [text.split()[0] for text in page.texts(".box")] == ["all", "main", "early"]
    webdriver.ActionChains(page.browser).move_to_element(page.box("main")).perform()
    assert "two_workers.c" in page.one("#tip").text
    page.one("#reset-zoom").click()
    assert page.box("late").is_displayed()


def test_filters_for_process_and_domain(workers, show):
    parent, child = (process["pid"] for process in report(workers)["processes"])
    page = show(workers, "--at", "end")
    assert {f"pid {parent}", f"pid {child}"} <= set(page.texts(".share span"))
    for pid, domain, total in [
        (child, "heap", 5_000_000),
        (parent, "heap", 4_000_000),
        (parent, "mmap", 409_600),
        (parent, "pool.rows", 30_000),
        (child, "pool.rows", 0),
    ]:
        page.choose("#process", f"pid {pid}")
        page.choose("#domain", domain)
        page.clear_range()
        assert page.total() == pytest.approx(total, rel=0.005)


def test_holders_and_lost_bytes(build, trace, show):
    page = show(record(trace, build("holders.c"), 60, flags=["--holders"]))
    path = [item.text.split()[0] for item in page.all(".finding[open] .holders li")]
    assert (path[0], path[-1]) == ("note_event", "event_log")
    (lost,) = (text for text in page.texts(".holders") if "Lost" in text)
    wanted = max(finding["lost_bytes"] for finding in report(trace)["findings"])
    assert bytes_in(lost) == pytest.approx(wanted, rel=0.01)


def test_the_page_labels_findings_and_holders_as_the_terminal_does(build, trace, show):
    record(trace, build("containers.cpp", "-std=c++17", "-O0"), flags=["--holders"])
    page, lines = show(trace), seep("report", "--top", 1, trace).stdout.splitlines()
    hops = [
        re.sub(r"^ +(held by|<-) ", "", line) for line in lines if re.match(r" +(held by|<-)", line)
    ]
    assert len(hops) > 2
    assert page.texts(".finding[open] .holders li > b, .finding[open] .holders summary") == hops
    assert page.texts(".finding .where")[-1] in seep("report", trace).stdout


@pytest.mark.long
def test_sampled_rates_have_error_bars(build, trace, show):
    page = show(record(trace, build("two_workers.c"), flags=["--sample", "16KiB"]))
    assert "±" in page.texts(".finding .rate")[0] and page.all(".finding > summary .error-bar")
    assert "Sampled" in page.one("#notices").text


@pytest.mark.long
def test_unexplained_growth_comes_first(build, trace, show):
    page = show(record(trace, build("bypass.c"), "heap_and_raw", "leaky", "marks"))
    assert page.one("#headline").text.startswith("Unexplained resident growth, and 1 growing")
    assert page.texts(".finding .verdict") == ["unexplained", "growing"]
    assert "raw system calls" in page.one(".finding[open] .about").text


@pytest.mark.long
def test_retention_is_explained(build, trace, show):
    page = show(record(trace, build("retention.c"), flags=["--light"]))
    assert report(trace)["retention"] in page.one("#notices").text


@pytest.mark.long
def test_too_short_and_incomplete_runs_say_so(build, tmp_path, show):
    page = show(record(tmp_path / "short", "true"))
    assert page.one("#headline").text == "Too short to judge"
    cut = record(tmp_path / "cut", build("many_stacks.c"), 14, 1, flags=["--max-size", "64KiB"])
    page = show(cut)
    assert report(cut)["warnings"][0] in page.one(".notice.incomplete").text
    assert page.one("#headline").text.startswith("The trace is incomplete")


def test_odd_names_stay_text(build, trace, show):
    argument = "</script><!--<script><img src=x onerror=alert(1)>"
    page = show(record(trace, build("odd_names.c"), argument, b"\xff\x1b[2J"))
    webdriver.ActionChains(page.browser).move_to_element(page.all(".box")[-1]).perform()
    assert page.one("#command").text == f"odd_names {argument} \ufffd\\x1b[2J"
    assert page.texts(".mark-label")[0] == "</script><img src=x onerror=alert(4)>\\x1b\ufffd"
    for selector in (".where", ".frame", "#legend", ".box", "#tip"):
        assert any("<img src=x onerror=alert(3)>;#' 12" in text for text in page.texts(selector))
    assert "pool.<b>;#\\x1b" in page.texts("#domain option")
    assert not page.all("img") and not any(";#" in text for text in page.texts("b"))
    assert len(page.all("script")) == 3


@pytest.mark.long
def test_many_stacks_are_merged_and_still_counted(build, trace, show):
    page = show(record(trace, build("many_stacks.c"), 17, 2), "--at", "end")
    assert page.path.stat().st_size < 5_000_000
    stacks, merged = re.search(
        r"([\d,]+) stacks .* the ([\d,]+) smallest", page.one("#merged").text
    ).groups()
    assert int(stacks.replace(",", "")) == 2**17 + 1 > int(merged.replace(",", ""))
    assert page.total() == pytest.approx(2 * 16 * (2**17 + 4096), rel=0.005)
    assert page.search("keep_large") == pytest.approx(2 * 16 * 4096, rel=0.005)
    assert 100 < len(page.texts(".box")) <= 2500


@pytest.mark.long
def test_busy_histories_are_merged_until_the_page_fits(build, trace, show):
    """With every stack changing at every charted time, the first attempt is twice too large."""
    page = show(record(trace, build("many_stacks.c"), 13, 200, flags=["--light"]), "--at", "end")
    assert page.path.stat().st_size < 5_000_000
    assert "smallest are merged" in page.one("#merged").text
    assert page.total() == pytest.approx(200 * 16 * (2**13 + 4096), rel=0.005)


@pytest.mark.long
def test_many_processes_are_summed(build, trace, show):
    record(
        trace, "sh", "-c", 'for i in $(seq 110); do "$0" 4 1 & done; wait', build("many_stacks.c")
    )
    result = report(trace)
    page = show(trace, "--at", "end")
    others = len(result["processes"]) - 100
    assert page.texts("#process option")[-1] == f"{others} other processes"
    assert f"{others} smallest processes" in page.one("#merged").text
    page.choose("#process", f"{others} other")
    assert page.all("#timeline .band")


def test_a_failed_write_leaves_the_old_page(shapes, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    old = tmp_path / "report.html"
    old.write_text("good")
    one_line(seep("report", "--html", old, shapes, status=2, preexec_fn=limit_file_size), old)
    assert old.read_text() == "good" and list(tmp_path.iterdir()) == [old]
    one_line(seep("report", "--json", "--html", old, shapes, status=2), "--json", "--html")


def test_churn_has_each_stacks_calls(build, trace, show):
    page = show(record(trace, build("chains.c")))
    assert page.texts("#churn summary")[0].startswith("6,000 calls")
    page.choose("#churn-order", "short-lived")
    page.one("#churn summary").click()
    assert "scratch" in page.one("#churn details[open]").text


def test_the_whole_job_is_drawn_by_kind(build, trace, show):
    page = show(record(trace, build("fragments.c"), "holes"))
    assert "fragments" in page.one(".finding").text
    parts = [part.rect for part in page.all("#job-chart .job-part")]
    tops = [parts[0]["y"] + parts[0]["height"], *(part["y"] for part in parts)]
    heights = [lower - upper for lower, upper in zip(tops, tops[1:])]
    assert "free" in page.texts("#job-legend > span")[heights.index(max(heights))]


@needs_ptrace
def test_an_inspections_holders_open_level_by_level(build, browser, tmp_path):
    with ready(build("idle_server.cpp")) as process:
        seep("inspect", "--html", tmp_path / "page.html", process.pid)
    browser.get((tmp_path / "page.html").as_uri())
    page = Page(browser, tmp_path / "page.html")
    level = "body > details"
    for name in "server", "Server", ".clients":
        assert name in page.one(f"{level} > summary").text
        page.one(f"{level} > summary").click()
        level += "[open] > details"
    assert any("unique_ptr<Client>" in text for text in page.texts("code"))
