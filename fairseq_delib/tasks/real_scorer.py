"""`fairseq-generate --scoring` hands its scorer references that it rebuilt from the binarised set.

Under our task, a scorer of text gets the real ones instead. fairseq builds the scorer from the
target dictionary and not from the task, so the task leaves them on its dictionary.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from fairseq import scoring
from fairseq.data import Dictionary

from fairseq_delib.compat.moses_escapes import unescape
from fairseq_delib.compat.patching import wrap
from fairseq_delib.errors import require
from fairseq_delib.text.files import clean


@dataclass
class RealReferences:
    read: Callable[[], list[str]]
    from_file: bool
    # The batch that was just decoded. fairseq scores its sentences in order, without their ids.
    waiting: Iterator[int] = iter(())


def build_scorer(stock: Callable[..., Any], choice: Any, dictionary: Dictionary | None) -> Any:
    scorer = stock(choice, dictionary)
    real: RealReferences | None = getattr(dictionary, "real_references", None)
    if real and hasattr(scorer, "add_string"):
        lines = real.read()

        def add_string(add: Callable[[str, str], None], rebuilt: str, output: str) -> None:
            add(unescape(lines[next(real.waiting)]), unescape(clean(output)))  # as in validation

        wrap(scorer, "add_string", add_string)
    elif real:
        require(not real.from_file, "--references needs --scoring sacrebleu, chrf or rouge")
    return scorer


wrap(scoring, "build_scorer", build_scorer)
