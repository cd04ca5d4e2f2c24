"""A cut or corrupted trace gives what is intact and a warning, or a refusal in one line."""

import json
import random
import struct

import pytest
from harness import SEEP, execute, functions, live_bytes, one_line, record, report, seep, sites
from processes import warnings

HEADER_SIZE = 4096


@pytest.fixture(scope="module")
def original(build, tmp_path_factory):
    trace = tmp_path_factory.mktemp("whole") / "trace"
    (file,) = record(trace, build("steps.c"), "early", "many=40000", "late").glob("*.seep")
    return file


def totals(result):
    return sorted((functions(site), site["live_bytes"]) for site in sites(result))


def read_damaged(content, folder, whole):
    """Returns the report, or None for a refusal."""
    file = folder / "damaged.seep"
    file.write_bytes(content)
    done = seep("report", "--json", file, status=None, timeout=30)
    if done.returncode:
        assert done.returncode == 2
        one_line(done, file)
        return None
    result = json.loads(done.stdout)
    assert warnings(result) or totals(result) == totals(whole)
    assert live_bytes(result) <= live_bytes(whole)
    return result


def test_cut_anywhere(original, tmp_path):
    content, whole, places = original.read_bytes(), report(original), random.Random(2)
    cuts = [0, 5, 8, 12, 100, HEADER_SIZE - 1, HEADER_SIZE, HEADER_SIZE + 9, len(content) - 1]
    kept = []
    for cut in sorted(cuts + places.sample(range(len(content)), 15)):
        result = read_damaged(content[:cut], tmp_path, whole)
        assert result or cut < HEADER_SIZE
        kept.append(live_bytes(result) if result else 0)
    assert kept == sorted(kept) and kept[-1] > 0.8 * live_bytes(whole)


@pytest.mark.long
def test_corrupted_anywhere(original, tmp_path):
    content, whole, chance = original.read_bytes(), report(original), random.Random(3)
    used = [at for at, byte in enumerate(content) if byte]
    warned = 0
    for _ in range(30):
        damaged, at = bytearray(content), chance.choice(used)
        size = chance.choice([1, 8, 4096])
        filling = chance.choice([bytes(size), b"\xff" * size, chance.randbytes(size)])
        damaged[at : at + size] = filling
        result = read_damaged(damaged, tmp_path, whole)
        warned += not result or bool(warnings(result))
    assert warned > 6


def test_each_changing_header_field_may_hold_anything(original, tmp_path):
    """They have no checksum, and lie after the command, at the header's end."""
    content, whole = original.read_bytes(), report(original)
    end = len(content[:HEADER_SIZE].rstrip(b"\0"))
    for at in range(end // 8 * 8 - 64, end + 24, 8):
        for value in 1 << 62, (1 << 64) - 1:
            damaged = content[:at] + struct.pack("Q", value) + content[at + 8 :]
            read_damaged(damaged, tmp_path, whole)


def test_repeated_blocks_and_a_long_tail_cost_no_memory(original, tmp_path):
    content, file = original.read_bytes(), tmp_path / "long.seep"
    with file.open("wb") as out:
        out.write(content + content[HEADER_SIZE:] * 20)
        out.truncate(1 << 30)
    done = execute("prlimit", f"--data={100 << 20}", SEEP, "report", "--json", file)
    result = json.loads(done.stdout)
    assert warnings(result) or totals(result) == totals(report(original))


def test_one_bad_file_does_not_hide_the_others(original, tmp_path):
    for file in original.parent.glob(f"{original.name}*"):
        (tmp_path / file.name.replace(original.name, "good.seep")).write_bytes(file.read_bytes())
    (tmp_path / "bad.seep").write_bytes(b"something else entirely")
    result = report(tmp_path)
    assert live_bytes(result, "leak_late") == 2000
    assert warnings(result) == [f"{tmp_path}/bad.seep is not a seep trace"]


def test_a_newer_format_is_refused(original, tmp_path):
    content = original.read_bytes()
    (tmp_path / "new.seep").write_bytes(content[:8] + struct.pack("I", 999) + content[12:])
    one_line(seep("report", tmp_path, status=2), "999", "upgrade")
