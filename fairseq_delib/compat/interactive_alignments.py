"""`fairseq-interactive` refuses the two uses of alignments that only `fairseq-generate` can serve.

It forgets the source's unknown words before `--replace-unk` could copy them, and it prints every
alignment as a hard one.
"""

from collections.abc import Callable
from typing import Any

from fairseq_cli import interactive

from .errors import RefusalError
from .patching import wrap


def main(stock: Callable[[Any], None], cfg: Any) -> None:
    options = getattr(cfg, "generation", cfg)
    if options.replace_unk is not None:
        raise RefusalError("--replace-unk works only in fairseq-generate, with --dataset-impl raw")
    if options.print_alignment == "soft":
        raise RefusalError("--print-alignment soft works only in fairseq-generate")
    stock(cfg)


def apply() -> None:
    wrap(interactive, "main", main)
