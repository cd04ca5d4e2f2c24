"""What seep makes a program run must work on every x86-64. `make test-vm` runs it on an old one."""

import platform
import re

import pytest
from harness import BUILD, SHIM, execute

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

# An older processor ignores the first two, and takes the third for bsf.
HARMLESS = {"endbr64", "notrack", "tzcnt"}


def newer_instructions(file, section, folder):
    """Those that the assembler refuses for the first x86-64, by the symbol that they follow."""
    listing = execute("objdump", "-Dj", section, "--no-addresses", "--no-show-raw-insn", file)
    lines, owners = [], []
    for symbol, code in re.findall(r"^<(.*)>:\n((?:\t.*\n)+)", listing.stdout, re.MULTILINE):
        for line in code.splitlines():
            lines.append(re.sub(r"[<#].*", "0", line) if "#" not in line else line.split("#")[0])
            owners.append(symbol)
    assert lines
    (folder / "code.s").write_text("\n".join(lines) + "\n")
    done = execute(
        "as",
        "-march=generic64",
        "code.s",
        "-o",
        "code.o",
        cwd=folder,
        env={"LC_ALL": "C"},
        status=None,
    )
    found = {}
    for number, name in re.findall(r":(\d+): Error: `(\w+)' is not supported", done.stderr):
        if name not in HARMLESS:
            found.setdefault(owners[int(number) - 1], set()).add(name)
    return found


def test_the_shim_has_newer_ones_only_where_zstd_has_asked_the_processor(tmp_path):
    found = newer_instructions(SHIM, ".text", tmp_path)
    assert not [function for function in found if "bmi2" not in function]


def test_the_routine_of_an_injection_has_only_xsave(tmp_path):
    found = newer_instructions(BUILD / "analyzer/record/attach/injection.c.o", ".rodata", tmp_path)
    routine = [names for symbol, names in found.items() if symbol.startswith("routine_")]
    assert routine == [{"xsave64", "xrstor64"}]
