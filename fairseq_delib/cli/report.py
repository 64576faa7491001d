"""Write one HTML page on what each pass does to a test set."""

import argparse
import sys
from pathlib import Path
from typing import Any

from fairseq_delib.cli.arguments import add_encoding, add_model, count, load_model
from fairseq_delib.cli.metrics import add_metrics, chosen_metrics, doubts, require_unescaped
from fairseq_delib.cli.output import writer
from fairseq_delib.folder import Manifest
from fairseq_delib.text.files import name_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    files: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "FILE"}
    add("--source", required=True, metavar="FILE", help="the text to translate")
    add("--ref", **files, required=True, help="one file for each reference")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="such as report.html")
    add("--beam", type=count, metavar="N", help="beam of the last pass")
    add("--draft-beam", type=count, metavar="N", help="beam of the pass before it")
    add_metrics(parser, default="bleu, or rouge for a summarizer; the first gives the verdict")
    add(
        "--phrases", metavar="FILE", help="source phrases to plot, with a blank line between groups"
    )
    add("--log", **files, type=Path, help="fairseq-train's output (default: DIR/work/*.log)")
    add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    # Every subcommand imports this module, so the libraries load only here: torch and matplotlib
    # last, once the files have passed their checks.
    from fairseq_delib.evaluation.inputs import read_aligned
    from fairseq_delib.report.logs import folder_logs, given_logs
    from fairseq_delib.report.vectors import read_phrases

    sources, *references = read_aligned([args.source, *args.ref], args.encoding)
    require_unescaped(args, references)
    phrases = read_phrases(args.phrases, args.encoding) if args.phrases else []
    logs = given_logs(args.log) if args.log else folder_logs(args.folders)
    with writer(args, [args.source, *args.ref, args.phrases, *(args.log or ())]) as output:
        from fairseq_delib.report.page import Request, render
        from fairseq_delib.report.systems import Search, decode

        translator = load_model(args)
        translator.translate([], passes=args.passes)  # Refuse what `translate` would.
        args.metric = args.metric or ["rouge" if translator.summarizes else "bleu"]
        defaults = Manifest.read(args.folders[0]).decoding
        search = Search(
            args.beam or defaults.beam,
            args.draft_beam or defaults.draft_beam,
            args.passes or translator.passes,
        )
        # The page may be passed on, so it names files without their paths.
        source_name, *names = (Path(name_of(path)).name for path in [args.source, *args.ref])
        models = " + ".join(folder.resolve().name for folder in args.folders)
        request = Request(
            title=f"{models} on {source_name}",
            sources=sources,
            references=references,
            search=search,
            metrics=chosen_metrics(args),
            resamples=args.resamples,
            seed=args.seed,
            phrases=phrases,
            logs=logs,
        )
        systems = decode(translator, sources, search)
        warnings = list(doubts(args, [*names, "the output"], [*references, systems.final.lines]))
        for warning in warnings:
            print(f"warning: {warning}", file=sys.stderr)
        output.write(render(translator, request, systems, warnings))
    print(f"The report is in {args.output}. Open it in a browser.", file=sys.stderr)
