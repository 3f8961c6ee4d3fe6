"""The tables of packs, stacks and recipes."""

from recipes.models import packs, recipe

__all__ = ["packs", "recipe"]
