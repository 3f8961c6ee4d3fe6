from tests.fairway_site.conftest import read
from tests.support.proof import shop

__all__ = ["read", "shop"]
