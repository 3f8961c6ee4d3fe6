"""The catalog of regression packs, and what makes one valid."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from recipes.markdown import masked
from tasks.core.errors import Refusal, suggest, validation_cause
from tasks.core.files import read_file
from tasks.core.privacy import mask
from tasks.core.text import TEXT_LIMIT, check_text
from tasks.core.yaml_text import Loader, YamlError
from tasks.workspace.config import Name
from tasks.workspace.current import current_workspace

CATALOG = ".fairway/regression-packs.yaml"
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("", "~", "null")


class RegressionPack(Struct):
    id: Name
    title: str = ""
    owner: str = ""
    target_environments: list[str] = []
    blocking: bool | dict[str, bool] = False
    required_seed_data: list[str] = []
    lowest_reliable_layer: str = ""
    required_proof: list[str] = []
    artifact_requirements: list[str] = []
    current_automation: list[str] = []
    gaps: list[str] = []

    @property
    def blocks(self) -> str:
        """Return `blocking` in words."""
        if isinstance(self.blocking, bool):
            return "yes" if self.blocking else "no"
        where = [environment for environment, blocks in self.blocking.items() if blocks]
        return f"in {', '.join(where)}" if where else "no"


class ShownPack(RegressionPack):
    text: str = ""


class CatalogReport(Struct):
    path: str
    ok: bool
    version: str
    packs: int
    errors: list[str]
    warnings: list[str]


_LISTS = {f.name for f in msgspec.structs.fields(RegressionPack) if f.type == list[str]}


def packs(catalog: Path | None = None) -> list[RegressionPack]:
    """Return every pack, or refuse a catalog with an error. A workspace need not have one."""
    if not catalog and not current_workspace().path(CATALOG).exists():
        return []
    found, report = _read_catalog(catalog)
    if not report.ok:
        hint = suggest("regression-pack", "validate", catalog=catalog)
        raise Refusal("invalid_catalog", report.errors[0], hint)
    return found


def get_pack(pack_id: str, catalog: Path | None = None) -> RegressionPack:
    for pack in packs(catalog):
        if pack.id.lower() == pack_id.lower():
            return pack
    hint = suggest("regression-pack", "list", catalog=catalog)
    raise Refusal("regression_pack_not_found", f"There is no regression pack {pack_id}.", hint)


def validate(catalog: Path | None = None) -> CatalogReport:
    return _read_catalog(catalog)[1]


def _read_catalog(catalog: Path | None) -> tuple[list[RegressionPack], CatalogReport]:
    path = catalog or current_workspace().path(CATALOG)
    found, errors, warnings = [], [], []
    try:
        version, entries = _load_yaml(path)
    except Refusal as refusal:
        return [], CatalogReport(str(path), False, "", 0, [mask(refusal.message)], [])
    for number, entry in enumerate(entries, 1):
        try:
            pack = _pack(entry)
        except (ValueError, msgspec.ValidationError) as error:
            errors.append(f"{path}, pack {number}: {validation_cause(error)}.")
        else:
            found.append(pack)
            warnings += [f"{pack.id}: {warning}." for warning in _warnings(pack, entry)]
    uses = Counter(pack.id.lower() for pack in found)
    errors += [
        f"{path}: {count} packs have the id {id_}." for id_, count in uses.items() if count > 1
    ]
    return found, CatalogReport(str(path), not errors, version, len(found), errors, warnings)


def _pack(entry: Any) -> RegressionPack:
    if not isinstance(entry, dict):
        raise ValueError("a pack is a map with an `id` and `required_proof`")
    values = {name: _value(name, value) for name, value in _given_keys(entry).items()}
    pack = msgspec.convert(values, RegressionPack)
    if not pack.required_proof:
        raise ValueError(f"{pack.id} has no `required_proof`")
    return pack


def _value(field: str, value: Any) -> Any:
    if field == "blocking":
        if isinstance(value, dict):
            return {environment: _truth(word) for environment, word in value.items()}
        return _truth(value)
    if isinstance(value, list):
        return [item for item in value if item]
    return [value] if field in _LISTS and isinstance(value, str) else value


def _truth(word: Any) -> Any:
    return _TRUTH.get(word.lower(), word) if isinstance(word, str) else word


def _warnings(pack: RegressionPack, entry: dict[str, Any]) -> Iterator[str]:
    yield from (f"it has no `{name}`" for name in ("title", "owner") if not getattr(pack, name))
    unknown = _given_keys(entry).keys() - set(pack.__struct_fields__)
    yield from (f"`{key}` is not a known key" for key in sorted(unknown))
    if isinstance(pack.blocking, dict):
        for environment in sorted(pack.blocking.keys() - set(pack.target_environments)):
            yield f"`blocking` names {environment}, which is not in `target_environments`"


class _CatalogLoader(Loader):
    """Reads YAML as text, lists and maps, with credentials masked."""

    too_much = "it is over the limit of 1 MiB once its aliases are written out"

    def scalar(self, text: str, is_plain: bool) -> Any:
        return masked(check_text(text.strip(), "The catalog"), "the catalog")

    def mapping(self, keys: list[Any], values: list[Any]) -> dict[str, Any]:
        if "<<" in keys or len({_field(key) for key in keys if isinstance(key, str)}) < len(keys):
            raise ValueError("write each key of this map out once, without `<<`")
        return super().mapping(keys, values)


def _load_yaml(path: Path) -> tuple[str, list[Any]]:
    """Return the catalog's version, and its packs as they are written."""
    try:
        raw = _CatalogLoader(read_file(path), TEXT_LIMIT).document()
    except YamlError as error:
        raise _invalid(f"{path}, line {error.line + 1}: {error.problem}.") from None
    except RecursionError as error:
        raise _invalid(f"{path}: {error}.") from None
    top = _given_keys(raw) if isinstance(raw, dict) else {}
    version, entries = top.get("version", ""), top.get("packs")
    if not isinstance(entries, list) or not isinstance(version, str):
        raise _invalid(f"{path}: a catalog has a `version` and a list of `packs`.")
    return version, entries


def _given_keys(mapping: dict[str, Any]) -> dict[str, Any]:
    """Return the keys that have a value, however their letters and dashes are typed."""
    return {_field(key): value for key, value in mapping.items() if value not in _NOTHING}


def _field(key: str) -> str:
    return key.lower().replace("-", "_").replace(" ", "_")


def _invalid(message: str) -> Refusal:
    return Refusal("invalid_catalog", message)
