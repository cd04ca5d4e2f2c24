"""Shows a report under a cell. Only here does it get the cells' text, from the live kernel."""

from __future__ import annotations

import html
import linecache
import os
import re
from typing import Any, Match

from IPython.display import display

LONGEST_LINE = 70
# IPython keeps each result in Out, which is also _oh, and as _N. The last three are _, __ and ___.
RESULT = re.compile(r"__main__\.(_\d+|_{1,3})(?!\w)")
ALL_RESULTS = re.compile(r"__main__\.(Out|_oh)(?!\w)|[\w.\[\]…]+\.output_hist")
OUT_ADVICE = (
    "  IPython's Out history holds it, because it was a cell's result. %reset out frees it.\n"
    "  To keep a result out of the history, end the cell with a semicolon.\n"
)
PAGE_HEIGHT = 700


class Cells:
    """The kernel compiles each cell under a file name that it makes up."""

    def __init__(self, shell: Any) -> None:
        self._numbers = dict(getattr(shell.compile, "_filename_map", {}))
        self._paths = {os.path.basename(path): path for path in self._numbers}
        names = "|".join(map(re.escape, self._paths)) or "(?!)"
        self._name = rf"(?<![\w.-])({names})"

    def _label(self, found: Match[str]) -> str:
        return f"In[{self._numbers[self._paths[found[1]]]}]"

    def named(self, text: str) -> str:
        text = re.sub(self._name, self._label, text)
        return re.sub(r"<ipython-input-(\d+)-[0-9a-f]*…", r"In[\1]", text)  # cut to fit a column

    def _with_line(self, found: Match[str]) -> str:
        line = linecache.getline(self._paths[found[1]], int(found[2])).strip()
        shown = line if len(line) <= LONGEST_LINE else line[: LONGEST_LINE - 1] + "…"
        return f"{found[0]}   {''.join(c if c.isprintable() else ' ' for c in shown)}"

    def with_lines(self, text: str) -> str:
        return re.sub(rf"(?<= at ){self._name}:(\d+)$", self._with_line, text, flags=re.MULTILINE)


def with_results_named(shell: Any, text: str) -> str:
    def name(found: Match[str]) -> str:
        value, results = shell.user_ns.get(found[1]), shell.user_ns.get("_oh", {})
        numbers = [number for number, result in results.items() if result is value]
        return f"Out[{numbers[-1]}]" if numbers else found[0]

    return ALL_RESULTS.sub("Out", RESULT.sub(name, text))


def with_advice(text: str) -> str:
    """Each leak is a paragraph."""
    paragraphs = text.split("\n\n")
    for number, paragraph in enumerate(paragraphs):
        if re.search(r"(kept in|held by|<-) Out\b", paragraph):
            paragraphs[number] = f"{paragraph}\n{OUT_ADVICE}".rstrip()
            break
    return "\n\n".join(paragraphs)


def show(shell: Any, text: str, page: str) -> None:
    cells = Cells(shell)
    text = text.split("\nPeak: ")[0]  # the rest is of the kernel's whole life, and is in the page
    text = cells.named(cells.with_lines(with_advice(with_results_named(shell, text))))
    # The page's scripts run apart from the notebook's.
    frame = (
        f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(cells.named(page))}" '
        f'title="seep" width="100%" height="{PAGE_HEIGHT}" style="border: 0"></iframe>'
    )
    markup = (
        f'<div class="seep-report"><pre>{html.escape(text)}</pre>'
        f"<details><summary>Timeline and flame graph</summary>{frame}</details></div>"
    )
    display({"text/plain": text, "text/html": markup}, raw=True)
