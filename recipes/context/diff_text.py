"""A diff for an agent to read: with line numbers, and cut to a budget."""

from itertools import accumulate

from recipes.markdown import code, code_block, inline
from tasks.core.privacy import mask_lines
from tasks.git.diffs import FileDiff, Span, changed_files, hunks_of

BUDGET = 12_000  # characters
SHOWN_FILES = 40  # Each takes a git process.
NAMED_FILES = 20
LINE_LENGTH = 400
_LONGEST = 5000  # lines of one file's diff


def diff_text(span: Span, whole: Span) -> str:
    """Return the diff of `span`, and a command for the files that do not fit.

    That command shows `whole`, since `span` may be in no commit.
    """
    parts, left_out, room = list[str](), [], BUDGET
    # The shortest first, so that one long file does not crowd out all the others.
    for file in sorted(changed_files(span), key=lambda file: file.size):
        is_unread = file.is_generated or file.is_large or not file.has_utf8_name
        if is_unread or file.size > _LONGEST or len(parts) >= SHOWN_FILES or room < 500:
            left_out.append(file)
            continue
        lines = _numbered(span, file)
        ends = accumulate(len(line) + 1 for line in lines)
        kept = [line for line, end in zip(lines, ends, strict=True) if end < room]
        if len(kept) < len(lines):
            left_out.append(file)
            kept.append(f"[{len(lines) - len(kept)} more lines]")
        body = code_block("\n".join(kept))
        parts.append(f"{_heading(file)}\n{body}" if kept else _heading(file))
        room -= len(parts[-1])
    parts.sort()
    parts += [_rest(left_out, whole)] if left_out else []
    return "\n\n".join(parts) or "No file differs."


def _heading(file: FileDiff) -> str:
    counts = [f"+{file.added} -{file.removed}"] if file.has_text else []
    odd = [] if file.has_utf8_name else ["its name is not UTF-8, so it cannot be shown"]
    return f"{code(file.path[:200])} ({inline(', '.join([*counts, *odd, *file.notes]))[:200]})"


def _numbered(span: Span, file: FileDiff) -> list[str]:
    lines = []
    for hunk in hunks_of(span, file) if file.has_text else ():
        lines.append(f"@@ {hunk.heading}".rstrip())
        lines += [f"{line.new or '':>4} {line.mark}{line.text}" for line in hunk.lines]
    # Masked together, since a key spans lines, and before a cut could hide what something is.
    masked = mask_lines([line[: 20 * LINE_LENGTH] for line in lines])
    return [line if len(line) <= LINE_LENGTH else f"{line[:LINE_LENGTH]} [cut]" for line in masked]


def _rest(files: list[FileDiff], whole: Span) -> str:
    named = [f"- {_heading(file)}" for file in sorted(files)[:NAMED_FILES]]
    more = [f"- and {len(files) - NAMED_FILES} more"] if len(files) > NAMED_FILES else []
    can_name = len(files) <= 5 and all(file.has_utf8_name for file in files)
    command = whole.command([file.path for file in files] if can_name else [])
    return "\n".join(["Not shown, or not whole:", *named, *more, f"Read those with: {command}"])
