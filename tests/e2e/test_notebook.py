"""The magics, in a real kernel that nbclient drives, and their reports in Chromium."""

import json
import os
import re

import nbformat
import pytest
from harness import BUILD, ROOT, execute
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait
from test_html import browser  # noqa: F401 (a fixture)

DRIVE = """
import sys, nbformat, nbclient
notebook = nbformat.read(sys.argv[1], 4)
nbclient.NotebookClient(notebook, allow_errors=True, timeout=120).execute()
nbformat.write(notebook, sys.argv[1])
"""
SECRET = "a <view> of the batch"
MORE_CELLS = {
    "saved": "%%seep --html page.html\n" f"rows = bytearray(5_000_000)  # {SECRET}\nlen(rows)",
    "raises": "%%seep\n1 / 0",
    "quiet": "%%seep\n6 * 7;",
    "mistyped": "%%seep --topp 3\nprint('ran')",
    "misuse": "%seep repotr",
    "bad option": "%seep report --top many",
    "stored": "!(cat $TMPDIR/seep-*/*; seep report --kept --top 0 $TMPDIR/seep-*) 2>&1 | grep -ac 'of the batch'",
    "unloaded": "%unload_ext seep\nimport os; os.listdir(os.environ['TMPDIR'])",
}


def executed(python, notebook, folder, path):
    (folder / "tmp").mkdir()
    (folder / "kernels/python3").mkdir(parents=True)
    start = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (folder / "kernels/python3/kernel.json").write_text(json.dumps({"argv": start}))
    nbformat.write(notebook, folder / "run.ipynb")
    env = {"PATH": path, "TMPDIR": folder / "tmp", "IPYTHONDIR": folder, "JUPYTER_PATH": folder}
    execute(python, "-c", DRIVE, "run.ipynb", cwd=folder, env=env, timeout=300)
    return [cell for cell in nbformat.read(folder / "run.ipynb", 4).cells if "outputs" in cell]


def text_of(cell):
    parts = [
        output.get("text") or output.get("evalue") or output["data"]["text/plain"]
        for output in cell.outputs
    ]
    return "\n".join(parts)


@pytest.fixture(scope="module")
def kernel(installed, tmp_path_factory):
    """The example's code cells and the others by name, once they have run; and their folder."""
    folder = tmp_path_factory.mktemp("notebook")
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", 4)
    notebook.cells += map(nbformat.v4.new_code_cell, MORE_CELLS.values())
    cells = executed(
        installed, notebook, folder, f"{installed.parent}:{BUILD}:{os.environ['PATH']}"
    )
    names = ["load", "leaks", "fixed", "result", "report", *MORE_CELLS]
    return {**dict(zip(names, cells, strict=True)), "folder": folder}


@pytest.mark.long
def test_the_example(kernel, browser):  # noqa: F811
    assert not kernel["load"].outputs
    assert re.search("Nothing (live )?grows", text_of(kernel["fixed"]))

    page = kernel["folder"] / "inline.html"
    page.write_text("<meta charset=utf-8>" + kernel["leaks"].outputs[0].data["text/html"])
    browser.get(page.as_uri())
    shown = browser.find_element(By.TAG_NAME, "pre").text
    assert "GROWING  heap" in shown and "kept in __main__.samples[…]" in shown
    assert "at In[2]:4   batch = np.ones(20_000)" in shown
    assert f"kept at In[2]:5   samples.append(batch[:10])  # {SECRET}" in shown

    browser.find_element(By.TAG_NAME, "summary").click()
    browser.switch_to.frame(browser.find_element(By.TAG_NAME, "iframe"))
    verdict = WebDriverWait(browser, 30).until(
        lambda _: browser.find_element(By.CLASS_NAME, "verdict")
    )
    assert verdict.get_attribute("textContent") == "growing"
    assert "In[2]:4" in browser.find_element(By.TAG_NAME, "body").get_attribute("textContent")
    browser.switch_to.default_content()


@pytest.mark.long
def test_the_out_history_is_named_and_what_was_freed_is_not(kernel):
    report = text_of(kernel["report"])
    assert "KEPT  heap  +24.0 MB\n  at In[4]:1   np.ones(3_000_000)" in report
    assert "<- Out[4]\n  IPython's Out history holds it" in report
    assert "GROWING" not in report


@pytest.mark.long
def test_a_cells_text_is_stored_nowhere(kernel):
    said = text_of(kernel["saved"])
    assert SECRET in said and " __main__.rows" in said and said.endswith("5000000")
    assert "of the batch" not in (kernel["folder"] / "page.html").read_text()
    assert text_of(kernel["stored"]).strip() == "0"


@pytest.mark.long
def test_errors_and_unloading(kernel):
    assert kernel["raises"].outputs[-1].ename == "ZeroDivisionError"
    assert [output.output_type for output in kernel["quiet"].outputs] == ["display_data"]
    assert "--topp" in text_of(kernel["mistyped"]) and "ran" not in text_of(kernel["mistyped"])
    assert "use %seep report" in text_of(kernel["misuse"])
    assert "'many' is not a whole number" in text_of(kernel["bad option"])
    assert "seep-" not in text_of(kernel["unloaded"])


def test_it_says_why_it_cannot_record(installed, tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("%load_ext seep")])
    (cell,) = executed(installed, notebook, tmp_path, str(installed.parent))
    assert "seep cannot record this kernel: the seep program is not on PATH" in text_of(cell)
