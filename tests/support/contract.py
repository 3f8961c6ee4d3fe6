"""The published fields, one a line. `python -m tests.support.contract` adds the new ones."""

import os
from pathlib import Path

import django

SNAPSHOT = Path(__file__).with_name("published_fields.txt")


def current_lines():
    from cli.contracts import contracts, shapes

    lines = set()
    for contract in contracts():
        lines |= {f"{contract.schema} from {command}" for command in contract.commands}
        for path, node in shapes(contract.json_schema):
            if path and "anyOf" not in node:
                forms = [f"= {value}" for value in node.get("enum", [])] or [
                    node.get("type", "any")
                ]
                lines |= {f"{contract.schema} {path} {form}" for form in forms}
    return lines


def published_lines(snapshot=SNAPSHOT):
    return set(snapshot.read_text().splitlines()) if snapshot.exists() else set()


def publish(snapshot, lines):
    os.environ["DJANGO_SETTINGS_MODULE"] = "fairway_site.settings"
    django.setup()
    snapshot.write_text("\n".join(sorted(published_lines(snapshot) | lines())) + "\n")


if __name__ == "__main__":
    publish(SNAPSHOT, current_lines)
