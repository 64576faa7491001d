"""The flags that choose metrics, and the doubts that text can raise about its scores."""

import argparse
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from fairseq_delib.cli.arguments import count
from fairseq_delib.errors import require
from fairseq_delib.evaluation import RESAMPLES, SEED, TOKENISERS
from fairseq_delib.text.files import name_of

if TYPE_CHECKING:
    from fairseq_delib.evaluation.metric import Lines, Metric

METRICS = ["bleu", "chrf", "rouge"]
SAMPLE_LINES = 200


def add_metrics(parser: argparse.ArgumentParser, default: str) -> None:
    add = parser.add_argument
    add("--metric", nargs="+", action="extend", choices=METRICS, help=f"default: {default}")
    add("--tokenize", choices=TOKENISERS, default="13a", help="for BLEU (default: 13a)")
    add("--lowercase", action="store_true", help="BLEU and chrF ignore case, as ROUGE always does")
    add("--stem", action="store_true", help="ROUGE stems English words")
    add("--resamples", type=count, default=RESAMPLES, metavar="N", help="default: %(default)s")
    add("--seed", type=count, default=SEED, metavar="N", help="default: %(default)s")


def chosen_metrics(args: argparse.Namespace) -> dict[str, "Metric"]:
    require("rouge" in args.metric or not args.stem, "--stem is for ROUGE: add --metric rouge")
    return {name: _metric(name, args) for name in args.metric}


def _metric(name: str, args: argparse.Namespace) -> "Metric":
    # Every subcommand imports this module, so numpy and the metrics' libraries load only here.
    if name == "rouge":
        from fairseq_delib.evaluation.rouge import Rouge

        return Rouge(args.stem)
    from fairseq_delib.evaluation.sacre import Bleu, Chrf

    return Bleu(args.tokenize, args.lowercase) if name == "bleu" else Chrf(args.lowercase)


def require_unescaped(args: argparse.Namespace, references: Sequence["Lines"]) -> None:
    from fairseq_delib.evaluation.inputs import is_moses_escaped

    for path, lines in zip(args.ref, references, strict=True):
        require(
            args.tokenize == "none" or not is_moses_escaped(lines),
            f"{name_of(path)} has Moses's escapes, and each &apos; would count as several words: "
            "detokenise it, or use --tokenize none if all files are tokenised",
        )


def doubts(
    args: argparse.Namespace, names: Sequence[str], texts: Sequence["Lines"]
) -> Iterator[str]:
    """Reasons why the scores may not mean what they seem to. The first text is a reference."""
    from fairseq_delib.evaluation.inputs import has_subword_marks, is_tokenised
    from fairseq_delib.evaluation.words import is_unsegmented

    tokeniser = args.tokenize if "bleu" in args.metric else None
    for name, lines in zip(names, texts, strict=True):
        if has_subword_marks(lines):
            yield f"{name} seems to be split into subwords: join them before scoring"
        elif tokeniser in ("13a", "intl") and is_tokenised(lines):
            yield f"{name} seems tokenised: detokenise it, or use --tokenize none if all files are"
    sample = " ".join(texts[0][:SAMPLE_LINES])
    if tokeniser in ("13a", "intl", "none") and is_unsegmented(sample):
        yield "the text has no spaces between words: use --tokenize zh for Chinese, or else char"
