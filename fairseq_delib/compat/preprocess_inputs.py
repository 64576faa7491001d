"""`fairseq-preprocess` checks its files first.

It would binarise a misaligned corpus in silence, and take a `</s>` or `<pad>` in a sentence for its
own control symbol.
"""

from argparse import Namespace
from collections.abc import Callable

from fairseq.tasks import TASK_REGISTRY
from fairseq_cli import preprocess

from .errors import RefusalError, behave_as_command
from .odd_lines import CONTROL_SYMBOL
from .patching import is_ours, wrap


def main(stock: Callable[[Namespace], None], args: Namespace) -> None:
    behave_as_command()
    languages = [args.source_lang] if args.only_source else [args.source_lang, args.target_lang]
    held_out = [*(args.validpref or "").split(","), *(args.testpref or "").split(",")]
    # Language models, and tasks such as mBART's, may have control symbols in their text on purpose.
    translating = args.task == "translation" or is_ours(TASK_REGISTRY.get(args.task))
    plain_text = translating and bool(args.source_lang)
    for prefix in filter(None, [args.trainpref, *([] if args.dict_only else held_out)]):
        paths = [f"{prefix}.{language}" if language else prefix for language in languages]
        counts = [_count_lines(path, plain_text) for path in paths]
        if counts[0] != counts[-1] and not args.dict_only:
            raise RefusalError(f"{paths[0]} has {counts[0]} lines, but {paths[1]} has {counts[1]}")
    stock(args)


def _count_lines(path: str, plain_text: bool) -> int:
    count = 0
    with open(path, "rb") as file:
        for count, line in enumerate(file, start=1):
            try:
                text = line.decode("utf-8")
            except UnicodeDecodeError:
                raise RefusalError(f"{path} is not UTF-8, at line {count}") from None
            if count == 1 and text[-1] != "\n" and text.count("\r") > 1:
                raise RefusalError(f"{path} ends its lines with CR alone: save it with LF or CRLF")
            if plain_text and "<" in text and (symbol := CONTROL_SYMBOL.search(text)):
                raise RefusalError(
                    f"{path}, line {count}, holds {symbol[0]}, which fairseq would take for its "
                    "own symbol: tokenise or escape it, or allow it by --task language_modeling"
                )
    if not count:
        raise RefusalError(f"{path} is empty")
    return count


def apply() -> None:
    wrap(preprocess, "main", main)
