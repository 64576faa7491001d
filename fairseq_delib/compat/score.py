"""`fairseq-score` works in every mode, and scores only files whose lines pair up.

The stock command crashes with `--sacrebleu` and `--sentence-bleu`, and drops the tail of the
longer file, so that half of a translation can score 100. Its flags and output are kept.
"""

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from fairseq.data import Dictionary
from fairseq.scoring.bleu import BleuConfig, Scorer
from fairseq_cli import score
from sacrebleu import BLEU

from .errors import RefusalError, behave_as_command
from .moses_escapes import unescape

Metric = Callable[[list[str], list[str]], str]  # hypotheses, references -> a line to print


def main() -> None:
    behave_as_command()
    args = score.get_parser().parse_args()
    if not 1 <= args.order <= 4:
        raise RefusalError(f"--order must be from 1 to 4, not {args.order}")
    hypotheses, references = read_pairs(args)
    metric = sacre_bleu(args) if args.sacrebleu else token_bleu(args)
    print(args)
    if args.sentence_bleu:
        for number, (hypothesis, reference) in enumerate(zip(hypotheses, references, strict=True)):
            print(number, metric([hypothesis], [reference]))
    else:
        print(metric(hypotheses, references))


def read_pairs(args: Namespace) -> tuple[list[str], list[str]]:
    references = split_lines(Path(args.ref).read_bytes(), args.ref)
    if not any(line.strip() for line in references):
        raise RefusalError(f"{args.ref} is empty")
    name = "standard input" if args.sys == "-" else args.sys
    data = sys.stdin.buffer.read() if args.sys == "-" else Path(args.sys).read_bytes()
    hypotheses = split_lines(data, name)
    if not hypotheses:
        raise RefusalError(f"{name} is empty")
    if len(hypotheses) != len(references):
        raise RefusalError(
            f"{name} has {len(hypotheses)} lines, but {args.ref} has {len(references)}"
        )
    if args.ignore_case:
        return [line.lower() for line in hypotheses], [line.lower() for line in references]
    return hypotheses, references


def split_lines(data: bytes, name: str) -> list[str]:
    try:
        text = data.decode("utf-8").removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RefusalError(f"{name} is not UTF-8, at line {line}") from error
    return text.removesuffix("\n").split("\n") if text else []


def sacre_bleu(args: Namespace) -> Metric:
    bleu = BLEU(max_ngram_order=args.order, effective_order=args.sentence_bleu)

    def metric(hypotheses: list[str], references: list[str]) -> str:
        plain = [list(map(unescape, lines)) for lines in (hypotheses, references)]
        return bleu.corpus_score(plain[0], plain[1:]).format()

    return metric


def token_bleu(args: Namespace) -> Metric:
    """fairseq's own BLEU, over words split at white space. A sentence gets add-one smoothing."""
    words = Dictionary()
    scorer = Scorer(BleuConfig(pad=words.pad(), eos=words.eos(), unk=words.unk()))

    def metric(hypotheses: list[str], references: list[str]) -> str:
        scorer.reset(one_init=args.sentence_bleu)
        for hypothesis, reference in zip(hypotheses, references, strict=True):
            scorer.add(words.encode_line(reference), words.encode_line(hypothesis))
        return scorer.result_string(args.order)

    return metric


def apply() -> None:
    score.cli_main = main
