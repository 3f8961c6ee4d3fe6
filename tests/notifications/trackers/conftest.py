from tests.support.github import github
from tests.support.linear import linear
from tests.support.proof import shop

__all__ = ["github", "linear", "shop"]
