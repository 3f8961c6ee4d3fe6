"""The outline of a change that is recorded with its verdict, for readers who cannot ask git."""

import re

from msgspec import Struct

from tasks.core.text import counted
from tasks.git.changes import Changes

_MOST_NAMED = 20
# The manifests and lock files of package managers.
_DEPENDENCY_FILE = (
    r"(?:^|/)(?:[^/]*(?:[.-]lock(?:\.json|\.ya?ml|b|file)?|\.gemspec|\.[cf]sproj)"
    r"|(?:[^/]*requirements[^/]*|requirements/[^/]+|constraints)\.(?:txt|in)"
    r"|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|environment\.ya?ml"
    r"|package\.json|npm-shrinkwrap\.json|deno\.jsonc?|Cargo\.toml|go\.(?:mod|sum)|Gemfile"
    r"|composer\.json|pom\.xml|build\.(?:gradle(?:\.kts)?|sbt)|libs\.versions\.toml"
    r"|Package\.(?:swift|resolved)|Podfile|pubspec\.yaml|mix\.exs|Directory\.Packages\.props"
    r"|vcpkg\.json|conanfile\.(?:txt|py)|\.gitmodules)$"
)


class Size(Struct):
    files: int
    added: int  # lines
    removed: int

    def __str__(self) -> str:
        return f"{counted(self.files, 'file')}, +{self.added:,} -{self.removed:,}"


class ChangeOutline(Struct):
    size: Size
    dependency_files: list[str]  # the first that it changes, with the submodules that it moves


def outline_of(changes: Changes) -> ChangeOutline:
    files = changes.files
    size = Size(
        files=len(files),
        added=sum(file.added or 0 for file in files),
        removed=sum(file.removed or 0 for file in files),
    )
    dependency_files = [
        path
        for path in changes.paths
        if path in changes.submodules or re.search(_DEPENDENCY_FILE, path)
    ]
    return ChangeOutline(size, dependency_files[:_MOST_NAMED])
