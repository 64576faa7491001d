"""Put back the text that a model without slots should have copied.

Such a model reads a URL as ordinary subwords, and a strange name as `<unk>`. Where its output has
the same subwords, the source's own text takes their place.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import regex

from fairseq_delib.text.dictionary import UNKNOWN
from fairseq_delib.text.slots import MASK, SLOTS, unmask

GAP = SLOTS[1]  # `<unk>` as one character, which subword and word tokenisers leave whole

_ALPHANUMERIC = r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]"


class Copy(NamedTuple):
    text: str  # as the source has it
    spellings: tuple[str, ...]  # tokenised, as the model may write it
    required: bool  # False for a word that is merely rare


def with_gaps(pieces: list[str]) -> list[str]:
    return [GAP if piece == UNKNOWN else piece.replace(MASK, "") for piece in pieces]


def restore(tokenised: str, copies: Sequence[Copy], detokenise: Callable[[str], str]) -> str:
    """The output as ordinary text. A required copy that the model left out goes at the end."""
    placed: list[str] = []
    left_out = []
    for copy in copies:
        matches = (_pattern(spelling).search(tokenised) for spelling in copy.spellings if spelling)
        if match := next(filter(None, matches), None):
            before, after = tokenised[: match.start()], tokenised[match.end() :]
            placed.insert(before.count(MASK), copy.text)
            tokenised = before + MASK + after
        elif copy.required:
            left_out.append(copy.text)
    text = unmask(detokenise(tokenised).replace(GAP, UNKNOWN), placed)
    return " ".join(filter(None, [text, *left_out]))


def _pattern(spelling: str) -> regex.Pattern[str]:
    """`spelling` however it is spaced, but not as a part of a longer word or number."""
    between = "[ .,]?" if spelling.isdecimal() else " ?"
    pattern = between.join(map(regex.escape, spelling.replace(" ", "")))
    if regex.match(_ALPHANUMERIC, spelling[0]):
        pattern = f"(?<!{_ALPHANUMERIC}){pattern}"
    if regex.match(_ALPHANUMERIC, spelling[-1]):
        pattern += f"(?!{_ALPHANUMERIC})"
    return regex.compile(pattern, cache_pattern=False)
