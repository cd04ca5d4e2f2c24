"""The manual's commands work, and its links lead somewhere."""

import json
import re
import shlex

import pytest
from attach_harness import needs_ptrace
from harness import ROOT, SEEP, execute
from manual import BLOCK, PAGES, pages_for, run_page, with_examples


@needs_ptrace
@pytest.mark.parametrize("page", pages_for("test"), ids=lambda page: page.name)
@pytest.mark.long(but=1)
def test_its_commands(page, installed, on_path, tmp_path):
    launcher = installed.with_name("pytest")
    launcher.write_text(f'#!/bin/sh\nexec {installed} -m pytest "$@"\n')
    launcher.chmod(0o755)
    run_page(page, with_examples(tmp_path))


def test_each_other_block_is_run_by_a_target_that_knows_of_it():
    targets = {by for page in PAGES for by, _, _ in BLOCK.findall(page.read_text()) if by}
    tests = "".join(path.read_text() for path in ROOT.glob("tests/*/test_*.py"))
    assert targets and all(f'pages_for("{target}")' in tests for target in targets)


def test_the_commands_for_systemd_and_a_container(tmp_path):
    """Both are simulated: only the command lines are run."""
    page = (ROOT / "docs/production.md").read_text()
    (service,) = re.findall(r"^ExecStart=(.*)", page, re.M)
    assert service in (ROOT / "examples/production/server.service").read_text()
    service = shlex.split(service.replace("%S", str(tmp_path)))
    container = re.findall(r'"(.*?)"', re.search(r"^ENTRYPOINT .*", page, re.M)[0])
    execute(SEEP, *service[1:-1], "true")
    execute(
        SEEP, *(tmp_path / "volume" if word == "/trace" else word for word in container[1:]), "true"
    )
    assert list(tmp_path.glob("server/trace/*.seep")) and list(tmp_path.glob("volume/*.seep"))


def test_the_notebook_page_shows_the_examples_cells():
    cells = json.loads((ROOT / "examples/notebook.ipynb").read_text())["cells"]
    sources = ["".join(cell["source"]) for cell in cells]
    for _, language, text in BLOCK.findall((ROOT / "docs/notebooks.md").read_text()):
        assert language != "python" or any(text.strip() in source for source in sources)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
