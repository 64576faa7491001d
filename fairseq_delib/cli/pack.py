"""Make a model folder from checkpoints of fairseq-train."""

import argparse
import math
import sys
from pathlib import Path

from fairseq_delib.cli.arguments import count
from fairseq_delib.errors import InputError, require
from fairseq_delib.text.files import require_unused
from fairseq_delib.text.pipeline import CODES_FLAGS, TOKENIZERS, Pipeline

DECODING = ("beam", "draft_beam", "lenpen", "max_len_a", "max_len_b")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoints", nargs="+", type=Path, metavar="CHECKPOINT", help="several are averaged")
    add("--data", required=True, type=Path, metavar="BIN", help="from fairseq-preprocess")
    add("--out", required=True, type=Path, metavar="DIR", help="a new or empty folder")
    add("-s", "--source-lang", metavar="SRC", help="default: the checkpoint's")
    add("-t", "--target-lang", metavar="TGT", help="default: the checkpoint's")

    add = parser.add_argument_group("how the text was prepared (default: words)").add_argument
    add("--bpe", choices=list(CODES_FLAGS), help="implied by either of the next two")
    for flag in CODES_FLAGS.values():
        add(flag, nargs="+", type=Path, metavar="FILE", help="one, or one for each side")
    add("--bpe-separator", default="@@", metavar="MARK", help="default: @@")
    add("--bpe-vocabulary", action="store_true", help="apply-bpe had a --vocabulary")
    add("--tokenizer", choices=TOKENIZERS, help="space: you will tokenise the input yourself")
    add("--moses-langs", nargs=2, metavar=("SRC", "TGT"), help="default: the data's languages")
    add("--moses-no-dash-splits", action="store_true", help="tokenizer.perl had no -a")
    add("--moses-no-escape", action="store_true", help="tokenizer.perl had -no-escape")
    sides = ["both", "source", "target"]
    add("--lowercase", nargs="?", const="both", choices=sides, help="both sides, or the one named")
    add("--unchecked", action="store_true", help="keep settings that do not seem to fit the data")

    add = parser.add_argument_group("the defaults of translate (default: fairseq's)").add_argument
    add("--beam", type=count, metavar="N")
    add("--draft-beam", type=count, metavar="N")
    add("--lenpen", type=_finite, metavar="X")
    add("--max-len-a", type=_finite, metavar="X")
    add("--max-len-b", type=count, metavar="N")
    add("--summarizer", action="store_true", help="read only the start of a long line")


def run(args: argparse.Namespace) -> None:
    codes = _codes(args)
    for path in [*args.checkpoints, *codes]:
        require(path.is_file(), f"cannot read {path}: there is no such file")
    require(args.data.is_dir(), f"--data {args.data} is not a folder")
    require((args.max_len_a or 0) >= 0, "--max-len-a cannot be negative")
    require_unused(args.out)

    from fairseq_delib.pack.data_bin import Language
    from fairseq_delib.pack.run import Packer

    source, target = _languages(args)
    packer = Packer(
        Language.read(args.data, source, target),
        Language.read(args.data, target, source),
        _pipeline(args, *(args.moses_langs or (source, target))),
        codes,
    )
    if not args.unchecked:
        packer.require_fit()
    decoding = packer.decoding(**{name: getattr(args, name) for name in DECODING})
    packer.write(args.checkpoints, args.out, decoding, args.summarizer)
    print(f"{args.out} translates {source} into {target}", file=sys.stderr)


def _languages(args: argparse.Namespace) -> tuple[str, str]:
    from fairseq.data.data_utils import infer_language_pair

    from fairseq_delib.checkpoints import direction_of

    trained = direction_of(args.checkpoints[0])
    usual = trained if all(trained) else infer_language_pair(str(args.data))
    source, target = args.source_lang or usual[0] or "", args.target_lang or usual[1] or ""
    require(source and target and source != target, "name the two languages with -s and -t")
    require(  # With one dictionary for both sides, nothing else would show it.
        (target, source) != trained,
        f"{args.checkpoints[0]} translates {target} into {source}: leave out -s and -t",
    )
    return source, target


def _codes(args: argparse.Namespace) -> list[Path]:
    """Each side's file of subwords, if there are any. This settles `args.bpe`."""
    given = {"subword_nmt": args.bpe_codes, "sentencepiece": args.sentencepiece_model}
    kinds = {kind for kind, files in given.items() if files or kind == args.bpe}
    if not kinds:
        return []
    require(len(kinds) == 1, "give --bpe-codes or --sentencepiece-model, and a --bpe that fits")
    (args.bpe,) = kinds
    if not (files := given[args.bpe]) or len(files) > 2:
        flag = CODES_FLAGS[args.bpe]
        raise InputError(f"--bpe {args.bpe} needs {flag}, with one file or one for each side")
    return [files[0], files[-1]]


def _pipeline(args: argparse.Namespace, source_lang: str, target_lang: str) -> Pipeline:
    require(
        args.tokenizer == "moses"
        or not (args.moses_langs or args.moses_no_dash_splits or args.moses_no_escape),
        "the --moses flags need --tokenizer moses",
    )
    require(args.bpe_separator, "--bpe-separator cannot be empty")
    return Pipeline(
        tokenizer=args.tokenizer or "none",
        source_lang=source_lang,
        target_lang=target_lang,
        moses_no_dash_splits=args.moses_no_dash_splits,
        moses_no_escape=args.moses_no_escape,
        lowercase_source=args.lowercase in ("both", "source"),
        lowercase_target=args.lowercase in ("both", "target"),
        bpe=args.bpe or "none",
        bpe_separator=args.bpe_separator,
        bpe_vocabulary=args.bpe_vocabulary,
    )


def _finite(text: str) -> float:
    if not math.isfinite(float(text)):
        raise argparse.ArgumentTypeError(f"{text} is not a finite number")
    return float(text)
