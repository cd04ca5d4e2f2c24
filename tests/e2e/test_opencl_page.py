"""GPU domains on the web page."""

import pytest
from harness import ROOT, record
from test_html import browser, show  # noqa: F401
from test_opencl import only_pocl, pytestmark  # noqa: F401


def test_memory_and_handles(build, trace, show):  # noqa: F811
    page = show(record(trace, build(ROOT / "examples/opencl_tiles.c", "-lOpenCL")), "--at", "end")
    assert "opencl.view" in page.one("#findings").text
    page.choose("#domain", "opencl.memory")
    page.one("#timeline .overlay").click()
    assert page.total() == pytest.approx(100 << 20, rel=0.005)
