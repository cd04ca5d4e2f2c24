"""What the wheel says of the code that it carries."""

import re
import zipfile
from email import message_from_bytes

import pytest

BUNDLED = {"elfutils", "jansson", "libglib", "libiconv", "libunwind", "pcre2", "zstd"}
COMPILED_IN = ["zstd", "xxHash", "uthash", "libiberty", "D3"]


@pytest.fixture(scope="module")
def files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name[-1] != "/"}


@pytest.fixture(scope="module")
def folders(files):
    """The text in each folder of licences, by the folder's name less its version."""
    texts = {}
    for name, content in files.items():
        folder = re.search(r"/licences/([^/]+?)(-\d[^/]*)?(/|$)", name)
        if folder:
            texts[folder[1]] = f"{texts.get(folder[1], '')} {' '.join(content.decode().split())}"
    return texts


def test_each_library_has_a_whole_licence(folders):
    assert set(folders) >= BUNDLED
    for name, text in folders.items():
        assert re.search("warrant", text, re.I) and re.search("copyright", text, re.I), name
    assert "University of Cambridge" in folders["pcre2"]


def test_lgpl_3_comes_with_gpl_3(folders):
    for title in "GNU LESSER GENERAL", "GNU GENERAL":
        assert f"{title} PUBLIC LICENSE Version 3" in folders["elfutils"]


def test_lgpl_code_says_where_its_source_is(folders):
    for name in "elfutils", "libglib", "libiconv":
        version = re.search(rf"{name} (\S+), under LGPL", folders[name])[1]
        assert re.search(rf"Source: https://\S+-{version}\.tar\.\w+ Its patches", folders[name])
    assert re.search(r"apt-get source libiberty=\d", folders["seep.txt"])


def test_no_notice_points_outside_the_wheel(files, folders):
    wanted = set(re.findall(r"common-licenses/[\w.-]*\w", folders["seep.txt"]))
    assert "common-licenses/LGPL-2.1" in wanted
    assert wanted <= {name.partition("/licences/")[2] for name in files}


def test_the_metadata_names_it_all(files):
    (metadata,) = (message_from_bytes(files[name]) for name in files if name.endswith("/METADATA"))
    licences, description = metadata["License-Expression"].split(" AND "), metadata.get_payload()
    for name in files:
        if name.endswith("/ORIGIN"):
            part, licence = re.match(r"(.*), under (.*)", files[name].decode()).groups()
            assert licence in licences and f"| {part} | {licence} |" in description
    assert all(f"| {name} (compiled in) |" in description for name in COMPILED_IN)
    assert {"MIT", "LGPL-3.0-only", "BSD-1-Clause"} <= set(licences)
