"""What a client is told about a tool, generated from the structs of its arguments."""

from collections.abc import Sequence
from typing import Any

from mcp import types
from msgspec import Struct, json, structs

from cli.mcp.tools import Tool

# Each definition costs every agent context, so it leaves out what the protocol takes as given.
_READS = types.ToolAnnotations(read_only_hint=True)
_WRITES = types.ToolAnnotations(destructive_hint=False, open_world_hint=False)


def definition(tool: Tool) -> types.Tool:
    kinds = map(_kind, tool.arguments) if len(tool.arguments) > 1 else []
    return types.Tool(
        name=tool.name,
        description="\n".join([tool.description, *kinds]),
        input_schema=_flat_schema(tool.arguments),
        annotations=_WRITES if tool.writes else _READS,
    )


def _kind(struct: type[Struct]) -> str:
    fields = [one.name if one.required else f"{one.name}?" for one in structs.fields(struct)[1:]]
    return f"{struct.__struct_config__.tag}: {', '.join(fields)}"


def _flat_schema(alternatives: Sequence[type[Struct]]) -> dict[str, Any]:
    """One object with no reference or union, which is all that some clients accept."""
    _, components = json.schema_components(alternatives, ref_template="{name}")
    schemas = [components[struct.__name__] for struct in alternatives]
    properties: dict[str, dict[str, Any]] = {}
    for name, described in (pair for schema in schemas for pair in schema["properties"].items()):
        # A union is `X | None` here, which a client says by leaving the field out.
        plain = next(
            one for one in described.get("anyOf", [described]) if one.get("type") != "null"
        )
        plain = components[plain["$ref"]] if "$ref" in plain else plain
        known = properties.setdefault(name, {"type": plain.get("type", "string")})
        if "items" in plain:
            known["items"] = plain["items"]
        if "enum" in plain:
            known["enum"] = list(dict.fromkeys([*known.get("enum", []), *plain["enum"]]))
        if described.get("default") and len(schemas) == 1:
            known["default"] = described["default"]
    required = [name for name in properties if all(name in one["required"] for one in schemas)]
    flat: dict[str, Any] = {"type": "object", "properties": properties}
    if required:
        flat["required"] = required
    return flat
