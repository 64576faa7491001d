"""What the second pass changed in a draft, word by word."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import regex

# A word or a mark, with the space before it. Unicode's word boundaries (?w) fall between the
# characters of scripts such as Chinese.
_WORD = regex.compile(r"(?w)\s*\S.*?(?:\b|$)")


@dataclass(frozen=True)
class Edits:
    """Each text in runs that are kept and changed by turns. The first is kept, and may be empty."""

    draft: list[str]
    final: list[str]
    words: int  # how many were inserted, deleted or replaced


def compare(draft: str, final: str) -> Edits:
    if draft == final:
        return Edits([draft], [final], 0)
    before, after = _WORD.findall(draft), _WORD.findall(final)
    keys = [word.strip() for word in before], [word.strip() for word in after]
    if keys[0] == keys[1]:  # Only spaces differ, so they are what to show.
        keys = before, after
    opcodes = SequenceMatcher(None, *keys).get_opcodes()
    changes = [(range(a, b), range(c, d)) for tag, a, b, c, d in opcodes if tag != "equal"]
    return Edits(
        _runs(before, [old for old, _ in changes]),
        _runs(after, [new for _, new in changes]),
        sum(max(len(old), len(new)) for old, new in changes),
    )


def _runs(words: Sequence[str], changes: Sequence[range]) -> list[str]:
    runs, done = [], 0
    for change in filter(None, changes):
        changed = "".join(words[change.start : change.stop])
        space = " " * changed.startswith(" ")  # A mark looks better without it.
        runs += ["".join(words[done : change.start]) + space, changed.removeprefix(space)]
        done = change.stop
    return [*runs, "".join(words[done:])]
