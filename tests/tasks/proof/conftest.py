from tests.fairway_site.conftest import read
from tests.support.proof import shop, strict

__all__ = ["read", "shop", "strict"]
