"""Prints what the tests need, with Fairway's own dependencies at their `lowest` or `newest`."""

import re
import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
own = settings["project"]["dependencies"] + settings["project"]["optional-dependencies"]["postgres"]
versions = {"lowest": [re.sub(",<.*", "", line).replace(">=", "==") for line in own], "newest": own}
print(*versions[sys.argv[1]], *settings["dependency-groups"]["test"], sep="\n")
