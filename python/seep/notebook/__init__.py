"""The magics for IPython and Jupyter.

magics.py records the kernel from `%load_ext seep` on, and asks for reports. view.py puts the
kernel's cells into those, and shows them.
"""

from __future__ import annotations

from typing import Any

from seep.notebook.magics import SeepMagics


def load(shell: Any) -> None:
    magics = SeepMagics(shell)
    magics.start()
    shell.register_magics(magics)


def unload(shell: Any) -> None:
    shell.magics_manager.registry.pop(SeepMagics.__name__).stop()
    for magics in shell.magics_manager.magics.values():
        magics.pop("seep", None)
