"""Where temporary folders are quickest."""

import os
import shutil
import tempfile

SHARED_MEMORY = "/dev/shm"


def quick_folder():
    """Return the memory file system, unless it is missing, small or forbids programs (Docker's)."""
    is_usable = (
        os.access(SHARED_MEMORY, os.W_OK)
        and not os.statvfs(SHARED_MEMORY).f_flag & os.ST_NOEXEC
        and shutil.disk_usage(SHARED_MEMORY).free > 4 * 2**30
    )
    return SHARED_MEMORY if is_usable else tempfile.gettempdir()
