"""scripts/check-includes, which `make lint` runs."""

import shutil

import pytest
from harness import ROOT, execute

CHECK = ROOT / "scripts/check-includes"


def test_both_halves_keep_their_order():
    execute(CHECK, ROOT / "shim", ROOT / "analyzer")


@pytest.mark.parametrize(
    "file, header, blamed",
    [
        ("analyzer/trace/notes.c", "replay/ledger.h", "trace may not include replay/ledger.h"),
        (
            "analyzer/report/output/json.c",
            "trace/image.h",
            "report/output may not include trace/image.h",
        ),
        (
            "analyzer/replay/history.h",
            "trace/image.h",
            "report/verdict may not include trace/image.h",
        ),
        ("analyzer/report/model/model.c", "record/launch/launch.h", "report/model may not include"),
        ("analyzer/trace/image.c", "trace/notes.h", "these include one another"),
        ("shim/trace/trace.h", "../hooks/hooks.h", "trace may not include hooks/hooks.h"),
    ],
)
@pytest.mark.long(but=2)
def test_an_include_against_the_order_fails(tmp_path, file, header, blamed):
    half = file.split("/")[0]
    shutil.copytree(ROOT / half, tmp_path / half)
    with (tmp_path / file).open("a") as source:
        source.write(f'#include "{header}"\n')
    assert blamed in execute(CHECK, tmp_path / half, status=1).stderr
