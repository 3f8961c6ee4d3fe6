import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def tmp_path():
    """On the disk, because a client's sandbox has a /dev of its own, which hides /dev/shm."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()
