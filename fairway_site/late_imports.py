"""Modules that Django imports, and that few commands use. Each loads on first use.

Together they would be an eighth of a short command.
"""

import sys
from importlib import import_module
from threading import Lock
from types import ModuleType
from typing import Any

SELDOM_USED = (
    "asyncio.sslproto",
    "django.core.checks",
    "django.core.serializers",
    "django.forms",
    "django.template.autoreload",
    "multiprocessing",
    "sqlparse",
    "ssl",
)
_stepping_aside = Lock()


class _StandIn(ModuleType):
    """What `import` finds until the module is used. `LazyLoader` takes an `import` for a use."""

    def __getattr__(self, attribute: str) -> Any:
        with _stepping_aside:
            if sys.modules.get(self.__name__) is self:
                del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), attribute)


def put_off_imports() -> None:
    for name in SELDOM_USED:
        sys.modules.setdefault(name, _StandIn(name))
