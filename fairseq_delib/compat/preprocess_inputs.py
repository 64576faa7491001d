"""`fairseq-preprocess` checks its files first.

It would binarise a misaligned corpus in silence, and take a `</s>` or `<pad>` in a sentence for its
own control symbol.
"""

from argparse import Namespace
from collections.abc import Callable

from fairseq_cli import preprocess

from .errors import RefusalError, behave_as_command
from .odd_lines import CONTROL_SYMBOL
from .patching import wrap


def main(stock: Callable[[Namespace], None], args: Namespace) -> None:
    behave_as_command()
    languages = [args.source_lang] if args.only_source else [args.source_lang, args.target_lang]
    held_out = [*(args.validpref or "").split(","), *(args.testpref or "").split(",")]
    for prefix in filter(None, [args.trainpref, *held_out]):
        paths = [f"{prefix}.{language}" if language else prefix for language in languages]
        counts = [_count_lines(path, bool(args.source_lang)) for path in paths]
        if counts[0] != counts[-1]:
            raise RefusalError(f"{paths[0]} has {counts[0]} lines, but {paths[1]} has {counts[1]}")
    stock(args)


def _count_lines(path: str, for_translation: bool) -> int:
    """A language model's text, which names no language, may hold control symbols on purpose."""
    count = 0
    with open(path, "rb") as file:
        for count, line in enumerate(file, start=1):
            try:
                text = line.decode("utf-8")
            except UnicodeDecodeError:
                raise RefusalError(f"{path} is not UTF-8, at line {count}") from None
            if count == 1 and text[-1] != "\n" and text.count("\r") > 1:
                raise RefusalError(f"{path} ends its lines with CR alone: save it with LF or CRLF")
            if for_translation and "<" in text and (symbol := CONTROL_SYMBOL.search(text)):
                raise RefusalError(
                    f"{path}, line {count}, holds {symbol[0]}, which fairseq would take for its "
                    "own symbol: tokenise or escape it"
                )
    if not count:
        raise RefusalError(f"{path} is empty")
    return count


def apply() -> None:
    wrap(preprocess, "main", main)
