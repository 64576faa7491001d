"""Punctuation that a model knows only in another shape, such as a word processor's apostrophe.

It would otherwise be copied, like any character that training never saw, into the translation.
"""

from collections.abc import Callable

from fairseq_delib.text import slots

# Each mark, and what may stand in for it.
_ALIKE = {"'": "’", **dict.fromkeys("’‘", "'"), **dict.fromkeys("“”„", '"'), "…": "..."}
_ALIKE |= dict.fromkeys("\u2010\u2011–—", "-") | {"\N{SOFT HYPHEN}": ""}


def stand_ins(is_known: Callable[[str], bool]) -> dict[int, str]:
    """A table for `respell`, of the marks that the model cannot spell."""
    return {ord(mark): x for mark, x in _ALIKE.items() if not is_known(mark) and is_known(x)}


def respell(text: str, table: dict[int, str]) -> str:
    """Tags, URLs and the like stay as they are."""
    if text.translate(table) == text:
        return text
    masked, literals = slots.mask(text, lambda _: True)
    return slots.unmask(masked.translate(table), literals)
