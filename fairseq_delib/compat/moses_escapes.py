"""`--scoring sacrebleu` does not count one escaped character as three words.

sacreBLEU undoes only some of the Moses tokeniser's escapes, and splits `&apos;` into `& apos ;`.
"""

from collections.abc import Callable
from typing import Any

from fairseq.scoring.bleu import SacrebleuScorer

from .patching import wrap

ESCAPES = {"&apos;": "'", "&#91;": "[", "&#93;": "]", "&#124;": "|"}


def unescape(text: str) -> str:
    for escape, character in ESCAPES.items():
        text = text.replace(escape, character)
    return text


def add_string(stock: Callable[..., None], scorer: Any, ref: str, pred: str) -> None:
    stock(scorer, unescape(ref), unescape(pred))


def apply() -> None:
    wrap(SacrebleuScorer, "add_string", add_string)
