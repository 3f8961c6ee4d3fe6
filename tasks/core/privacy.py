"""The one scanner for credentials, which are masked, and markers, which some records refuse."""

import re
from collections.abc import Sequence

from tasks.core.errors import Refusal

MASK = "[masked]"

# Each pattern starts at a word's edge or a fixed string, which keeps a scan linear in the text.
_TOKEN = r"""(?: (?<![A-Za-z0-9]) | (?<=%[0-9A-Fa-f]{2}) | (?<=\\[nrt]) )(?:
      (?:AKIA|ASIA)[0-9A-Z]{16}\b
    | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{22,} | glpat-[\w-]{20,}
    | (?:xox[abeprs]|xapp)-\d[\w-]{9,}
    | [sr]k_(?:live|test)_\w{16,} | whsec_[A-Za-z0-9+/=]{24,}
    | AIza[\w-]{35} | ya29\.[\w-]{30,}
    | (?:npm|hf|lin_api)_[A-Za-z0-9]{30,} | pypi-AgE[\w-]{30,}
    | sk-(?=[\w-]{0,60}?[A-Za-z0-9]{16})[\w-]{20,}
    | (?<![_-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*
    | (?<=hooks\.slack\.com/services/)[\w/]{20,}
)"""
_PRIVATE_KEY = r"""-----BEGIN[ A-Z0-9]{1,20}PRIVATE[ ]KEY(?:[ ]BLOCK)?-----
    (?: (?:(?!-----BEGIN)[\s\S])*?-----END[ A-Z0-9]{1,40}----- | (?:[\s+-]*+[\w+/=]{16,})+ )"""
# A placeholder such as $PASSWORD, <password> or *** is not a password.
_PLACEHOLDER = (
    r"(?:\$\{?(?:[A-Z_]++|[a-z_]++|\d)\b\}?|<[\w-]+>|\{+[\w.]+\}+|%s\b|\*++(?!\w)|\[masked\])"
)
# A quote inside a value. Within quotes, a shell spells one as '"'"'.
_QUOTE = r"""(?:'"'"'|(?<=\w)["'](?=\w))"""
# A URL that was taken for a path has lost a slash.
_SCHEME = r"(?:://|postgres(?:ql)?:/(?!/))"
_IN_URL = rf"""(?:(?!{_SCHEME})(?:{_QUOTE}|[^\s"]))"""
_URL_PASSWORD = rf"""(?P<user>(?>(?P<web>(?<=http)|(?<=https)|(?<=file))|)
    {_SCHEME}(?!git@)[^\s/:\[]*+:)
    (?!{_PLACEHOLDER}[@/])
    # The path of a web address often has an @, and that of a database does not.
    (?(web)(?:(?:(?![/?\#]){_IN_URL})+|(?!\d*+[/?\#]){_IN_URL}+?)
        |(?!\d++[^\s@?:]*+\?\w++=){_IN_URL}+)
    (?=@)"""
_HEADER = r"""(?i:authorization|x-api-key|private-token)["']?:[ \t"']*+"""
_BEARER = rf"""(?P<scheme>\b(?:(?i:bearer)(?:[ \t]++|%20)|{_HEADER}(?:[A-Za-z]{{1,12}}[ \t]++)?))
    # Words joined as in a path or an identifier are not opaque.
    (?!(?>(?:(?:[A-Z][a-z]{{2,22}}+|[a-z]{{1,23}}+)(?![a-z])
            (?>(?:\d{{1,2}}(?![A-Za-z0-9]))?)[._/-]*+)+)
        (?![\w.~+/=-]))
    [\w.~+/=-]{{20,}}"""

_CREDENTIAL = re.compile(
    "|".join([_TOKEN, _PRIVATE_KEY, _URL_PASSWORD, _BEARER]), re.VERBOSE | re.ASCII
)

# The values below have no shape of their own. What stands before one tells that it is secret.
_NAME = (
    r"(?:pass(?:word|wd|phrase)|[_-]pass|[_-]pwd|secret|token"
    r"|(?:api|access|secret)[_-]?key(?:_base)?)"
)
_FLAG = rf"--(?i:pass|[a-z-]{{0,40}}{_NAME})"
_VARIABLE = rf"[A-Z0-9_]{{0,60}}(?=[A-Z_]+=)(?i:{_NAME})"
# Nor is a switch or a count, which must go on telling one command from another.
_NO_VALUE = (
    rf"""(?!["']?(?:{_PLACEHOLDER}|\$[({{]|…|\.\.\.|(?i:none|null|true|false|string)\b"""
    r"""|(?<!(?i:word=))\d{1,4}(?![^\s"'`,;&)]))|[=>]|\?(?!\w)|""|'')"""
)
_VALUE = (
    rf"""{_NO_VALUE}(?:"[^\s"][^"\n]{{0,200}}"|'[^\s'"][^'\n]{{0,200}}'|(?:{_QUOTE}|[^\s"'`])+)"""
)
_NOT_A_WORD = r"""(?!(?:[A-Z]?[a-z-]++|[A-Z_]++)[.,;:)]*+(?![^\s"'`]))"""
_NOT_AN_OPTION = r"(?![-(\[]|[a-z]++=\w)"
# As in login(password=pw), token=next(words), self.token=token and pad_token=model.eos_token.
_NOT_CODE = r"(?![A-Za-z_][\w.]{0,200}+(?:[(\[)]|,\s)|(?:\2|[a-z]++[._][a-z_.]++)(?!\S))"
# In lower case, what every match below has. Most text lacks it, and is spared those scans.
_ANY_NAMED = (
    r"""(?:pass[a-z]{0,6}|pwd|secret|token|key|base|sig|authorization)(?:["']?[=:]|%3d)"""
    r"|--[a-z-]{0,40}?(?:pass|pwd|secret|token|key)|curl|mysql|%3a%2f"
)
_NAMED = [
    rf"""([?&;](?i:\w{{0,40}}{_NAME}|pwd|sig)=){_NO_VALUE}(?:{_QUOTE}|[^\s&;"'`])+""",
    rf"((?<![\w-])(?:{_FLAG}|{_VARIABLE})=){_VALUE}",
    rf"((?<![\w-]){_FLAG}[ \t]++){_NOT_AN_OPTION}{_NOT_A_WORD}{_VALUE}",
    rf"(((?i:{_NAME}))(?:=|%3[Dd])){_NOT_CODE}{_VALUE}",
    rf"""((?i:{_NAME})(["']):[ \t]*+\2){_NO_VALUE}[^\s"']+(?=\2)""",
    rf"""({_HEADER}(?i:basic|bearer|token)[ \t]++){_NOT_A_WORD}[\w.~+/=-]{{4,}}+(?![^\s"'`,;)])""",
    r"(?i)(%3A%2F%2F[\w.-]*+%3A)(?!\[masked|\d+%2F)[^\s&]{1,200}?(?=%40)",
    rf"""(\bcurl\b(?:(?!curl).){{0,500}}? (?:-[sSLkf]*u|--user)[ =]?[^\s:]{{0,200}}+:){_VALUE}""",
    rf"(\bmysql(?:dump|admin)?(?= -)(?:(?!mysql)[^\n|;&]){{0,500}}? -p){_VALUE}",
]
_MARKER = r"""(?ix)(?<![a-z0-9])(?:
      (?:raw_prompt|transcript|tool_body|generated_content)["']?[ \t]*[:=]
    | (?:password|secret|api_key|access_token|refresh_token)["']?[ \t]*=(?!=|\[masked])[ \t]*\S
)"""


def has_credential(text: str) -> bool:
    """Return whether `text` holds a value that its shape alone shows to be a credential."""
    return _CREDENTIAL.search(text) is not None


def mask(text: str) -> str:
    """Return `text` with each credential replaced, and everything else as it was."""
    return _mask_named(_CREDENTIAL.sub(_masked, text))


def mask_lines(lines: Sequence[str]) -> list[str]:
    """Return as many lines, masked together. Each line of a key gets a mask, so none vanishes."""
    text = _CREDENTIAL.sub(
        lambda found: _masked(found) + f"\n{MASK}" * found[0].count("\n"), "\n".join(lines)
    )
    return _mask_named(text).split("\n") if lines else []


def mask_arguments(argv: Sequence[str]) -> list[str]:
    """Return a command's words, masked while it is still known where each value ends."""
    masked = []
    for before, word in zip(["", *argv], argv, strict=False):
        named = re.match(rf"(?:{_FLAG}|{_VARIABLE})={_NO_VALUE}(?=.)", word)
        follows_flag = re.fullmatch(_FLAG, before) and "-no-" not in before
        if follows_flag and re.match(_NOT_AN_OPTION, word):
            word = MASK
        elif named and not re.fullmatch(r"-[a-z]*c", before):  # After `sh -c` comes a script.
            word = named[0] + MASK
        masked.append(mask(word))
    return masked


def refuse_private(text: str, field: str) -> None:
    """Refuse a credential or a marker, naming the field and never the value."""
    if has_credential(text):
        found = "a credential"
    elif re.search(_MARKER, text):
        found = "a marker of a secret, prompt, transcript or tool output"
    else:
        return
    raise Refusal("private_content", f"{field} holds {found}. Remove it and try again.")


def _masked(found: re.Match[str]) -> str:
    return (found["user"] or found["scheme"] or "") + MASK


def _mask_named(text: str) -> str:
    for pattern in _NAMED if re.search(_ANY_NAMED, text.lower()) else ():
        text = re.sub(pattern, rf"\1{MASK}", text, flags=re.ASCII)
    return text
