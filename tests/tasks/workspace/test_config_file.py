from datetime import timedelta

import pytest

from tasks.core.errors import Refusal
from tasks.core.files import read_file
from tasks.workspace.config_file import ConfigText, parse_config


def load(tmp_path, text):
    (path := tmp_path / "config.toml").write_bytes(text.encode())
    return parse_config(ConfigText(str(path), read_file(path)))


@pytest.mark.parametrize(
    "text",
    [
        '[sessions]\nstale_after = "2h"\n[gates]\nallow_self_review = true',
        '\ufeff[sessions]\r\nstale_after = "2h"\r\n\r\n[gates]\r\nallow_self_review = true\r\n',
        '[Sessions]\nSTALE_AFTER = " 2H "\n[GATES]\nAllow_Self_Review = "True"',
    ],
)
def test_a_config_is_the_same_however_it_was_saved(tmp_path, text):
    config, unknown = load(tmp_path, text)
    assert config.sessions.stale_after == timedelta(hours=2)
    assert (config.gates.review, unknown) == ("self", [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[fairway]\nproject_name =\xa0"shop"', r"line 2, column 15): found '\xa0'"),
        ("[fairway]\nproject_name = “shop”", "found '“'"),
        ("[fairway]\rproject_name = 'shop'", r"found '\r'"),
        ("[fairway]\nproject_name =\n", "found no more text"),
        ("[fairway", "at end of document"),
        ('[sessions]\nstale_after = "soon"', "sessions.stale_after: 'soon' is not a duration"),
        ("[gates]\n[Gates]", "given twice"),
    ],
)
def test_a_fault_is_named(tmp_path, text, cause):
    with pytest.raises(Refusal) as refused:
        load(tmp_path, text)
    assert cause in refused.value.message
