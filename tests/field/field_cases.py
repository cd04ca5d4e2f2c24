"""Installs and records the leaks of cases.toml."""

from pathlib import Path

import tomllib
from harness import ROOT, execute, record

HERE = Path(__file__).resolve().parent
CASES = tomllib.loads((HERE / "cases.toml").read_text())


def command_of(name, mode):
    """The case's command, less its iterations, and its variables."""
    case = CASES[name]
    version = case.get("python", "3.11")
    create = [ROOT / "scripts/conda-environment", f"field-{version}", f"python={version}", "pip"]
    folder = Path(execute(*create, timeout=900).stdout.strip())
    python, packages = folder / "bin/python", folder / f"{name}-{mode}/site-packages"
    pins, stamp = f"{case.get('both', '')} {case.get(mode, '')}", packages / ".pins"
    if not stamp.exists() or stamp.read_text() != pins:
        install = ["install", "-q", "--upgrade", "--target", packages, *pins.split()]
        execute(python, "-m", "pip", *install, timeout=900)
        stamp.write_text(pins)
    return [python, "-BW", "ignore", HERE / f"case_{name}.py", mode], {"PYTHONPATH": str(packages)}


def record_case(trace, name, mode):
    command, env = command_of(name, mode)
    iterations = CASES[name].get(f"{mode}_iterations", CASES[name]["iterations"])
    return record(trace, *command, iterations, env=env, timeout=900)
