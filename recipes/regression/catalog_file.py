"""Reading the catalog's YAML as text, lists and maps, with credentials masked."""

from pathlib import Path
from typing import Any

from recipes.rendering import masked
from tasks.errors import Refusal
from tasks.files import read_file
from tasks.text import TEXT_LIMIT, check_text
from tasks.yaml_text import Loader, YamlError

_NOTHING = ("", "~", "null")


class _CatalogLoader(Loader):
    too_much = "it is over the limit of 1 MiB once its aliases are written out"

    def scalar(self, text: str, is_plain: bool) -> Any:
        return masked(check_text(text.strip(), "The catalog"), "the catalog")

    def mapping(self, keys: list[Any], values: list[Any]) -> dict[str, Any]:
        if "<<" in keys or len({_field(key) for key in keys if isinstance(key, str)}) < len(keys):
            raise ValueError("write each key of this map out once, without `<<`")
        return super().mapping(keys, values)


def read_catalog(path: Path) -> tuple[str, list[Any]]:
    """Return the catalog's version, and its packs as they are written."""
    try:
        raw = _CatalogLoader(read_file(path), TEXT_LIMIT).document()
    except YamlError as error:
        raise _invalid(f"{path}, line {error.line + 1}: {error.problem}.") from None
    except RecursionError as error:
        raise _invalid(f"{path}: {error}.") from None
    top = given(raw) if isinstance(raw, dict) else {}
    version, entries = top.get("version", ""), top.get("packs")
    if not isinstance(entries, list) or not isinstance(version, str):
        raise _invalid(f"{path}: a catalog has a `version` and a list of `packs`.")
    return version, entries


def given(mapping: dict[str, Any]) -> dict[str, Any]:
    """The keys that have a value, however their letters and dashes are typed."""
    return {_field(key): value for key, value in mapping.items() if value not in _NOTHING}


def _field(key: str) -> str:
    return key.lower().replace("-", "_").replace(" ", "_")


def _invalid(message: str) -> Refusal:
    return Refusal("invalid_catalog", message)
