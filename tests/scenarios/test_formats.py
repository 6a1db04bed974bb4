"""What released versions stored opens whole. Each sample's JSON is what its own release made of it."""

import json
import lzma
import shutil
import struct

import pytest
from harness import ROOT

FORMATS = ROOT / "tests/formats"
SECTION = struct.Struct("<4I")  # part, offset, entry size, count
HEADER, LAUNCHES = 1, 6


def opened(machine, data):
    (machine.folder / "stored.record").write_bytes(data)
    result = machine.cudiag("report", "--format", "json", "stored.record")
    assert result.status == 0, result.stderr
    return json.loads(result.stdout)


def assert_holds(now, then, path=""):
    if isinstance(then, dict):
        for name, value in then.items():
            assert name in now, f"{path}.{name}"
            assert_holds(now[name], value, f"{path}.{name}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for index, value in enumerate(then):
            assert_holds(now[index], value, f"{path}[{index}]")
    else:
        assert now == then, path


def test_a_stored_report_of_format_1_opens(machine):
    shutil.copytree(ROOT / "tests/formats/report-1", machine.folder / "stored")
    date = "\nthis report is on the run of 2026-12-25 09:48:32 UTC\n"
    assert machine.cudiag("report", "stored").stdout == (ROOT / "tests/formats/report-1.txt").read_text() + date


def test_a_stored_record_of_format_1_opens(machine):
    (machine.folder / "stored.record").write_bytes(lzma.decompress((ROOT / "tests/formats/record-1.xz").read_bytes()))
    document = json.loads(machine.cudiag("report", "--format", "json", "stored.record").stdout)
    (finding,) = document["findings"]
    assert "notes" not in document
    assert finding["cause"] == "illegal-address"
    assert (finding["origin"]["kernel"], finding["origin"]["exact"], finding["origin"]["rank"]) == ("scale", True, 3)
    assert document["processes"][0]["launches"][0]["block"] == [4, 1, 1]


@pytest.mark.parametrize(
    "sample", sorted(FORMATS.glob("records-*/*.json")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_stored_record_gives_all_that_it_gave(machine, sample):
    document = opened(machine, lzma.decompress(sample.with_suffix(".record.xz").read_bytes()))
    assert "notes" not in document
    assert_holds(document, json.loads(sample.read_text()))


def test_what_events_showed_in_format_1_clears_suspects_too(machine):
    document = opened(machine, lzma.decompress((FORMATS / "records-1/rank.record.xz").read_bytes()))
    assert [one["kernel"] for one in document["findings"][0]["suspects"]] == ["compute", "culprit"]


def test_a_cut_record_of_format_1_gives_what_is_whole(machine):
    data = lzma.decompress((FORMATS / "records-1/freed.record.xz").read_bytes())
    document = opened(machine, data[: 1 << 20])
    assert document["findings"][0]["cause"] == "illegal-address"
    assert "cut short" in document["notes"][0]


def test_sections_and_members_of_a_later_release_are_passed_over(machine):
    data = bytearray(lzma.decompress((FORMATS / "records-2/labels.record.xz").read_bytes()))
    expected = opened(machine, data)
    more = bytes(256) + b"\xff" * 8  # room for the members that have been added since the sample was made
    (count,) = struct.unpack_from("<I", data, 12)
    for at in range(16, 16 + count * SECTION.size, SECTION.size):
        part, offset, size, entries = SECTION.unpack_from(data, at)
        if part in (HEADER, LAUNCHES):
            SECTION.pack_into(data, at, part, len(data), size + len(more), entries)
            data += b"".join(
                data[start : start + size] + more for start in range(offset, offset + size * entries, size)
            )
    SECTION.pack_into(data, 16 + count * SECTION.size, 1000, len(data), 4, 1)
    struct.pack_into("<I", data, 12, count + 1)
    assert opened(machine, data + b"more") == expected


def test_a_later_format_is_refused_by_name(machine):
    (machine.folder / "stored.record").write_bytes(b"cudiag\0R" + struct.pack("<I", 3) + bytes(4096))
    result = machine.cudiag("report", "stored.record")
    assert (result.status, "has format 3, and this cudiag reads formats 1 to 2" in result.stderr) == (2, True)
