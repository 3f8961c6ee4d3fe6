"""Noticing that Fairway, or a library that it uses, has been upgraded on disk."""

import os
import sysconfig

from fairway_site.warm.protocol import ROOT

_PACKAGES = ("cli", "fairway_site", "notifications", "recipes", "tasks", "templates")


class InstalledCode:
    """The change times of Fairway's files, and of the folder that an installer changes."""

    def __init__(self) -> None:
        self._paths = [sysconfig.get_path("purelib")]
        for package in _PACKAGES:
            for folder, _folders, files in os.walk(f"{ROOT}/{package}"):
                if not folder.endswith("__pycache__"):
                    self._paths += [f"{folder}/{name}" for name in files]
        self._versions = self._read()

    def has_changed(self) -> bool:
        return self._read() != self._versions

    def _read(self) -> list[int]:
        try:
            return [os.stat(path).st_ctime_ns for path in self._paths]
        except OSError:
            return []
