import os

import pytest

from tasks.core.files import read_json, write_json


@pytest.mark.parametrize("command", [["packet", "context", "T-1", "--output"], ["db", "export"]])
def test_output_goes_through_a_link_and_never_replaces_a_special_file(fairway, tmp_path, command):
    fairway("add", "--title", "Work")
    os.mkfifo(tmp_path / "pipe")
    assert "it is not a file" in fairway.refused(*command, tmp_path / "pipe")["message"]
    assert (tmp_path / "pipe").is_fifo()
    (tmp_path / "link").symlink_to("real")
    fairway(*command, tmp_path / "link")
    assert ((tmp_path / "link").is_symlink(), "Work" in (tmp_path / "real").read_text()) == (
        True,
        True,
    )


@pytest.mark.parametrize("damage", [b"", b'{"T-1": ', b"[1]", b'{"T-1": "\xff"}'])
def test_a_saved_file_that_is_missing_or_damaged_reads_as_nothing(tmp_path, damage):
    file = tmp_path / "saved.json"
    assert read_json(file, dict[str, str]) is None
    write_json(file, {"T-1": "é"})
    assert read_json(file, dict[str, str]) == {"T-1": "é"}
    file.write_bytes(damage)
    assert read_json(file, dict[str, str]) is None
