"""Checking what is typed for a packet."""

from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from recipes.regression.catalog import get_pack
from recipes.regression.structs import RegressionPack
from recipes.rendering import masked
from tasks.errors import Refusal, warn
from tasks.facts.selectors import recorded_packs
from tasks.models import Task


def typed(request: Struct) -> dict[str, Any]:
    """The request's values, fit to show. One that has no default must say something."""
    values = {}
    for field in structs.fields(request):
        value = values[field.name] = masked(getattr(request, field.name), field.name)
        if field.required and not "".join(value).strip():
            raise Refusal("empty_text", f"The {field.name.replace('_', ' ')} cannot be empty.")
    return values


def packs_to_prove(task: Task, named: str, catalog: Path | None) -> list[RegressionPack]:
    """The pack that is named, and then those of earlier packets, which `merge-ready` asks for."""
    found = [get_pack(named, catalog)] if named else []
    for pack_id in reversed(recorded_packs(task)):
        if pack_id.lower() != named.lower():
            try:
                found.append(get_pack(pack_id, catalog))
            except Refusal as refusal:
                warn(f"The proof that {pack_id} requires is left out. {refusal.message}")
                found.append(RegressionPack(pack_id))
    return found
