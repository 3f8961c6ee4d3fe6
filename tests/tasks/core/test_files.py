import os

import pytest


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
