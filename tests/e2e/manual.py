"""Runs the commands of the README and of the pages in docs/, as a reader would type them."""

import os
import re
import shutil

from harness import ROOT
from processes import started

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- run by: make ([\w-]+) -->\n)?```(\w+)\n(.*?)^```", re.M | re.S)
# Slurm is simulated: one task on one node.
PRELUDE = """
srun() { while [[ $1 != sh ]]; do shift; done; SLURM_JOB_ID=1 "$@"; }
"""


def blocks_of(page, target="test"):
    """The commands that `make TARGET` runs, and the output that is shown after them."""
    commands, output, is_ours = [], [], False
    for by, language, text in BLOCK.findall(page.read_text()):
        if language == "sh":
            is_ours = (by or "test") == target
            commands += text.splitlines() * is_ours
        elif language == "text" and is_ours:
            output += text.splitlines()
    return commands, output


def pages_for(target):
    return [page for page in PAGES if blocks_of(page, target)[0]]


def with_examples(folder):
    for name in "examples", "include":
        shutil.copytree(ROOT / name, folder / name)
    return folder


def run_page(page, folder, target="test", env=None):
    """A line that must fail says so, as in `# exits 1`."""
    commands, output = blocks_of(page, target)
    script = PRELUDE
    for number, line in enumerate(filter(None, commands)):
        status = (re.findall(r"# exits (\d+)$", line) or [0])[0]
        script += f'{line}\n[[ $? == {status} ]] || {{ echo "command {number} failed"; exit 1; }}\n'
    env = {**os.environ, "TMPDIR": str(folder), "MAKEFLAGS": "", **(env or {})}
    log = folder / ".log"
    with started("bash", "-c", f"exec >{log} 2>&1\n{script}", cwd=folder, env=env) as shell:
        assert shell.wait(timeout=1800) == 0, (commands, log.read_text()[-3000:])
    for line in output:
        if re.match(r" +(at|kept|held by|<-|Each) ", line):
            assert line in log.read_text()
