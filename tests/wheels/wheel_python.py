"""A Python with the wheels of pyarrow, polars, DuckDB and pandas."""

import functools
from pathlib import Path

from harness import execute
from servers import conda

JOBS = Path(__file__).with_name("wheel_jobs.py")
PINS = """pyarrow==27.0.0 polars==2.2.0 duckdb==2.0.1 pandas==3.1.2 pytest==8.3.5 hypothesis==6.140.0
    tzdata"""


@functools.cache
def python():
    folder = conda("wheels", "python=3.12", "pip")
    stamp = folder / ".pip-pins"
    if not stamp.exists() or stamp.read_text() != PINS:
        execute(folder / "bin/python", "-m", "pip", "install", "-q", *PINS.split(), timeout=900)
        stamp.write_text(PINS)
    return folder / "bin/python"
