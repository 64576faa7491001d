"""Did the second pass help? Train it beside its rivals, and compare them on a test set."""

import argparse
import sys
from pathlib import Path

import torch
from fairseq.models import ARCH_MODEL_REGISTRY
from from_bin import FromBin
from from_text import FromText
from rivals import RIVALS, Trial
from table import table

from fairseq_delib.cli.arguments import count, minutes, require_usable
from fairseq_delib.errors import InputError, require
from fairseq_delib.evaluation import TOKENISERS
from fairseq_delib.evaluation.rouge import Rouge
from fairseq_delib.evaluation.sacre import Bleu
from fairseq_delib.text.files import write_text
from fairseq_delib.training.flags import by_name, parse
from fairseq_delib.training.presets import PRESETS
from fairseq_delib.training.work import Work


def arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("did_it_help", description=__doc__, allow_abbrev=False)
    add, start = parser.add_argument, parser.add_mutually_exclusive_group(required=True)
    start.add_argument("--train", nargs=2, metavar=("SRC", "TGT"), help="text files")
    start.add_argument("--data", type=Path, metavar="BIN", help="or a data-bin with a test set")
    for name in ("--valid", "--test"):
        add(name, nargs=2, metavar=("SRC", "TGT"), help="default: held out of --train")
    add("--preset", choices=PRESETS, help="with --train, as in fairseq-delib train")
    add("--parent", type=Path, metavar="CHECKPOINT", help="with --data, your one-pass model")
    add("--languages", nargs=2, metavar=("SRC", "TGT"), help="of --data (default: the parent's)")
    add("--remove-bpe", default="subword_nmt", metavar="KIND", help="of --data, as in fairseq")
    add("--arch", help="the two-pass architecture (default: the preset's, or the parent's)")
    add("--metric", choices=["bleu", "rouge"], default="bleu")
    add("--tokenize", choices=TOKENISERS, help="for BLEU (default: 13a, if there are spaces)")
    add("--seeds", nargs="+", type=count, default=[1], metavar="SEED", help="default: 1")
    add("--skip", nargs="+", choices=RIVALS, default=[], help="rivals not to train")
    add("--max-minutes", type=minutes, metavar="N", help="to train one two-pass model")
    add("--workers", type=count, metavar="N", help="processes (default: one a GPU or core)")
    add("--out", type=Path, required=True, metavar="DIR")
    cut = words.index("--") if "--" in words else len(words)
    args = parser.parse_args(words[:cut])
    args.fairseq_flags = words[cut + 1 :]
    require(bool(args.data) == bool(args.parent), "--data and --parent go together")
    require(args.train or not (args.valid or args.test or args.preset), "--data has its own sets")
    require("--seed" not in by_name(args.fairseq_flags), "give --seeds, before the --")
    require(len(set(args.seeds)) == len(args.seeds), "--seeds has a seed twice")
    passes = getattr(ARCH_MODEL_REGISTRY.get(args.arch), "passes", 1)
    require(not args.arch or passes == 2, f"--arch {args.arch} is not a two-pass architecture")
    require_usable(args.out)
    return args


def main(words: list[str]) -> None:
    args = arguments(words)
    work = Work(args.out)
    setup = FromBin(args, work) if args.data else FromText(args, work)
    for stage in setup.plan.stages():
        parse(stage.flags)
    inputs = {
        **setup.inputs,
        "--arch": setup.plan.preset.architectures[1],
        "--metric": args.metric,
        "--max-minutes": args.max_minutes and str(args.max_minutes),
        "the flags after --": args.fairseq_flags,
        # The rivals are matched by the clock.
        "the device, workers or threads": [setup.gpu, setup.plan.workers, torch.get_num_threads()],
    }
    with work.claimed(inputs, passes=2):
        setup.prepare()
        trials = [Trial(setup, seed).systems(args.skip) for seed in args.seeds]
        metric = (
            Rouge()
            if args.metric == "rouge"
            else Bleu(args.tokenize or setup.plan.measure.tokeniser)
        )
        page = table(trials, setup.references, metric)
        write_text(args.out / "results.md", page)
    print(page, end="")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except InputError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
