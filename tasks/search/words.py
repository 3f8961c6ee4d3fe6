"""Splitting text into words. Done here, so that both engines find the same tasks."""

import re
import unicodedata

_LONGEST_WORD = 64

# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = "[\u3040-\u30ff\u3400-\u9fff]|[^\\W_\u3040-\u30ff\u3400-\u9fff]+"


def words(text: str) -> list[str]:
    """Return the text's words in lower case, with no accents or punctuation."""
    if text.isascii():
        found = re.findall("[a-z0-9]+", text.lower())
    else:
        letters = unicodedata.normalize("NFKD", text).casefold()
        found = re.findall(_WORD, "".join(c for c in letters if unicodedata.category(c)[0] != "M"))
    return [word[:_LONGEST_WORD] for word in found]
