"""Score text against references, and compare systems."""

import argparse
import json
import sys

from fairseq_delib.cli.arguments import add_encoding, count
from fairseq_delib.cli.metrics import add_metrics, chosen_metrics, doubts, require_unescaped
from fairseq_delib.evaluation import FEWEST_LINES
from fairseq_delib.text.files import name_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for flag, meaning in (
        ("--ref", "one file for each reference"),
        ("--hyp", "one file for each system, compared with the first; - is standard input"),
    ):
        add(flag, nargs="+", action="extend", required=True, metavar="FILE", help=meaning)
    add_metrics(parser, default="bleu")
    add("--digits", type=count, default=2, metavar="N", help="decimal places (default: 2)")
    add("--json", action="store_true", help="print a list with one object for each system")
    add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    # Every subcommand imports this module, so numpy and the metrics' libraries load only here.
    from fairseq_delib.evaluation.inputs import read_aligned
    from fairseq_delib.evaluation.results import as_records, as_table, evaluate

    args.metric = args.metric or ["bleu"]
    files = [*args.ref, *args.hyp]
    metrics, texts = chosen_metrics(args), read_aligned(files, args.encoding)
    references, systems = texts[: len(args.ref)], texts[len(args.ref) :]
    require_unescaped(args, references)
    warnings = list(doubts(args, [name_of(file) for file in files], texts))
    if len(args.hyp) > 1 and len(texts[0]) < FEWEST_LINES:
        warnings.append(f"intervals and p-values are unreliable with under {FEWEST_LINES} lines")
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)

    results = evaluate(metrics, systems, references, args.resamples, args.seed)
    if args.json:
        print(json.dumps(as_records(results, args.hyp, args.digits), indent=2))
    else:
        print(as_table(results, args.hyp, args.digits))
