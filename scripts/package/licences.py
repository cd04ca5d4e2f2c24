"""Gathers the licences of all that a wheel carries, in share/doc/seep/licences.

Each bundled package gets a folder, with its licence and a file ORIGIN that says where its source
is. The first line of that is its name, its version and its licence, which wheel_hook.py reads.

Usage: licences.py ENVIRONMENT PREFIX, once bundle.py has run and seep.txt is in that folder
"""

from __future__ import annotations

import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any

# Debian's notices only point to these texts, and another system does not have them.
COMMON = Path("/usr/share/common-licenses")
# The LGPL wants the source to be at hand. A recipe's own address may be long dead.
SOURCES = {
    "elfutils": "https://sourceware.org/elfutils/ftp/{version}/elfutils-{version}.tar.bz2",
    "libglib": "https://download.gnome.org/sources/glib/{series}/glib-{version}.tar.xz",
    "libiconv": "https://ftp.gnu.org/pub/gnu/libiconv/libiconv-{version}.tar.gz",
}


def origin(package: dict[str, Any], notes: Path) -> str:
    name, version, licence = package["name"], package["version"], package["license"]
    lines = [f"{name} {version}, under {licence}", f"Build {package['build']} of conda-forge"]
    if "GPL" in licence:
        if name not in SOURCES:
            sys.exit(f"{name} is under {licence}; add the address of its source to {__file__}")
        recipe = json.loads((notes / "about.json").read_text())["extra"]
        series = ".".join(version.split(".")[:2])
        lines += [
            f"Source: {SOURCES[name].format(version=version, series=series)}",
            f"Its patches and build scripts: {recipe['remote_url']}/tree/{recipe['sha']}",
            "It is a shared library in libexec/seep, where you may replace it with your own build.",
        ]
    return "\n".join(lines) + "\n"


def copy_package(package: dict[str, Any], environment: Path, folder: Path) -> None:
    notes = Path(package["extracted_package_dir"], "info")
    place = folder / f"{package['name']}-{package['version']}"
    shutil.copytree(notes / "licenses", place)
    # The file that a recipe names may only point to one of these.
    for file in package["files"]:
        if re.fullmatch(r"share/doc/[^/]+/LICEN[CS]E[^/]*", file):
            shutil.copy(environment / file, place)
    if "LGPL-3" in package["license"]:  # it only adds permissions to the GPL
        shutil.copy(COMMON / "GPL-3", place)
    (place / "ORIGIN").write_text(origin(package, notes))


def copy_common_texts(folder: Path) -> None:
    (folder / COMMON.name).mkdir()
    for name in re.findall(rf"{COMMON}/([\w.-]*\w)", (folder / "seep.txt").read_text()):
        shutil.copy(COMMON / name, folder / COMMON.name)


def main(environment: Path, prefix: Path) -> None:
    folder = prefix / "share/doc/seep/licences"
    libraries = {f"lib/{path.name}" for path in (prefix / "libexec/seep").iterdir()}
    libraries.remove("lib/libseep.so")
    for record in environment.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if not libraries.isdisjoint(package["files"]):
            libraries.difference_update(package["files"])
            copy_package(package, environment, folder)
    if libraries:
        sys.exit(f"no package has a licence for {', '.join(sorted(libraries))}")
    copy_common_texts(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
