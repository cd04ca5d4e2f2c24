from __future__ import annotations

import ast
import atexit
import gc
import os
import shlex
import shutil
import sys
import tempfile
import traceback
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_cell_magic, magics_class
from IPython.core.magic_arguments import MagicArgumentParser

from seep import program
from seep.notebook.view import show
from seep.program import SeepError
from seep.recording import Recording

MOST_DISK = "200MB"
KERNEL_PACKAGES = (
    "IPython ipykernel jupyter_client zmq tornado traitlets prompt_toolkit jedi parso seep".split()
)
# Seconds on each side of a cell, as the trace's clock is known only so well.
MARGIN = 0.002

OWN_OPTIONS = MagicArgumentParser(prog="seep")
OWN_OPTIONS.add_argument("--html", type=os.path.expanduser)


def cell_number(shell: Any) -> int:
    """Of the cell that is running. Some versions of IPython have counted on by then."""
    numbers = getattr(shell.compile, "_filename_map", {})
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    return int(next((numbers[name] for name in files if name in numbers), shell.execution_count))


def run_cell(shell: Any, cell: str) -> object:
    """As a part of the cell that called the magic, so that an error is that cell's."""
    source = "\n" + shell.transform_cell(cell)  # the magic itself has the first line
    name = shell.compile.cache(source, cell_number(shell))
    tree = shell.transform_ast(shell.compile.ast_parse(source, filename=name))
    shows_result = (
        tree.body and isinstance(tree.body[-1], ast.Expr) and not source.rstrip().endswith(";")
    )
    last = tree.body.pop() if shows_result else None
    exec(shell.compile(tree, name, "exec"), shell.user_global_ns, shell.user_ns)
    if not last:
        return None
    value = shell.compile(ast.Expression(last.value), name, "eval")
    return eval(value, shell.user_global_ns, shell.user_ns)


@magics_class
class SeepMagics(Magics):  # type: ignore[misc]
    _recording: Recording

    def start(self) -> None:
        folder = tempfile.mkdtemp(prefix="seep-")
        try:
            self._recording = Recording(folder, "--python-objects", "--keep", MOST_DISK)
        except SeepError as error:
            shutil.rmtree(folder, ignore_errors=True)
            raise UsageError(f"seep cannot record this kernel: {error}") from None
        self._pid = os.getpid()
        atexit.register(self.stop)
        self.shell.events.register("post_execute", self._name_results)

    def _name_results(self) -> None:
        """A trace gets only the keys that Python has interned, as the others may be data."""
        for name in list(self.shell.user_ns):
            if type(name) is str and name[:1] == "_" and name[1:].isdigit():
                sys.intern(name)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self.shell.events.unregister("post_execute", self._name_results)
        if os.getpid() == self._pid:
            self._recording.stop()
            shutil.rmtree(self._recording.folder, ignore_errors=True)

    def _report(self, options: list[str], page_path: str | None) -> None:
        recording = self._recording
        if not recording.is_running:
            raise UsageError("seep has stopped recording; start again with %reload_ext seep")
        self._name_results()
        gc.collect()
        end = f"--to={recording.seconds + MARGIN:.4f}s"
        snapshot = program.run("snapshot", recording.folder)
        harness = [f"--harness={package}" for package in KERNEL_PACKAGES]
        command = ["report", "--kept", *harness, end, *options, recording.folder]
        try:
            text, page = program.output_of(*command), program.output_of(*command, "--html=-")
            if page_path:
                with open(page_path, "w", encoding="utf-8") as file:
                    file.write(page)
        except (SeepError, OSError) as error:
            raise UsageError(str(error)) from None
        if snapshot.returncode:
            text = f"{program.complaint(snapshot.stderr)}\n\n{text}"
        show(self.shell, text, page)

    @line_cell_magic  # type: ignore[misc]
    def seep(self, line: str, cell: str | None = None) -> object:
        """Says what memory grows or is kept, and who holds it.

        %%seep          runs the cell, and reports on it
        %seep report    reports on all cells since %load_ext seep

        Both take --html FILE, to save the page, and the options of `seep report`, such as --top N.
        """
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise UsageError(f"%seep: {error}") from None
        if cell is None and (words.pop(0).lower() if words else "") != "report":
            raise UsageError("use %seep report, or put %%seep on the first line of a cell")
        own, options = OWN_OPTIONS.parse_known_args(words)
        # A cell may run for hours, so a mistyped option is refused first.
        trial = program.run("report", *options, "--help")
        if trial.returncode or "--json" in options:
            raise UsageError(program.complaint(trial.stderr or "%seep has no --json"))
        if cell is None:
            self._report(options, own.html)
            return None
        start = f"--from={max(self._recording.seconds - MARGIN, 0):.4f}s"
        try:
            return run_cell(self.shell, cell)
        finally:
            self._report([start, *options], own.html)
