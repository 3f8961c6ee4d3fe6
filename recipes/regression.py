"""The catalog of regression packs, and what makes one valid."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from recipes.regression.catalog_file import given, read_catalog
from recipes.regression.structs import CatalogReport, RegressionPack
from tasks.errors import Refusal, suggest
from tasks.privacy import mask
from tasks.validation import cause_of
from tasks.workspace import current_workspace

CATALOG = ".fairway/regression-packs.yaml"

_LISTS = {f.name for f in msgspec.structs.fields(RegressionPack) if f.type == list[str]}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def packs(catalog: Path | None = None) -> list[RegressionPack]:
    """Every pack of a catalog that has no error. A workspace need not have a catalog."""
    if not catalog and not current_workspace().path(CATALOG).exists():
        return []
    found, report = _read(catalog)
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
    return _read(catalog)[1]


def _read(catalog: Path | None) -> tuple[list[RegressionPack], CatalogReport]:
    path = catalog or current_workspace().path(CATALOG)
    found, errors, warnings = [], [], []
    try:
        version, entries = read_catalog(path)
    except Refusal as refusal:
        return [], CatalogReport(str(path), False, "", 0, [mask(refusal.message)], [])
    for number, entry in enumerate(entries, 1):
        try:
            pack = _pack(entry)
        except (ValueError, msgspec.ValidationError) as error:
            errors.append(f"{path}, pack {number}: {cause_of(error)}.")
        else:
            found.append(pack)
            warnings += [f"{pack.id}: {doubt}." for doubt in _doubts(pack, entry)]
    uses = Counter(pack.id.lower() for pack in found)
    errors += [
        f"{path}: {count} packs have the id {id_}." for id_, count in uses.items() if count > 1
    ]
    return found, CatalogReport(str(path), not errors, version, len(found), errors, warnings)


def _pack(entry: Any) -> RegressionPack:
    if not isinstance(entry, dict):
        raise ValueError("a pack is a map with an `id` and `required_proof`")
    values = {name: _value(name, value) for name, value in given(entry).items()}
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


def _doubts(pack: RegressionPack, entry: dict[str, Any]) -> Iterator[str]:
    yield from (f"it has no `{name}`" for name in ("title", "owner") if not getattr(pack, name))
    unknown = given(entry).keys() - set(pack.__struct_fields__)
    yield from (f"`{key}` is not a known key" for key in sorted(unknown))
    if isinstance(pack.blocking, dict):
        for environment in sorted(pack.blocking.keys() - set(pack.target_environments)):
            yield f"`blocking` names {environment}, which is not in `target_environments`"
