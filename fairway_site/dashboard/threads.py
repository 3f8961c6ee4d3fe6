"""The few threads on which the store is read."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tasks.store.connection import release_connection

Result = TypeVar("Result")

# Django's own ASGI handler starts a thread for each request, and so connects to PostgreSQL for
# each. These threads stay, and keep their connections.
_readers = ThreadPoolExecutor(4, "reader")
# Git can take half a minute, and must keep no other page waiting.
_askers = ThreadPoolExecutor(16, "git")


async def read(work: Callable[[], Result], *, asks_git: bool = False) -> Result:
    def then_let_go() -> Result:
        try:
            return work()
        finally:
            release_connection()

    return await asyncio.get_running_loop().run_in_executor(
        _askers if asks_git else _readers, then_let_go
    )
