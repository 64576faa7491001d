"""Time ours and the peers in turn, on the same weights and text, and print Markdown tables."""

import argparse
import os
from pathlib import Path

from benchmarks import commands, decoding, interfaces, machine, rescoring, training
from benchmarks.cases import SIZES, Case, Corpus
from benchmarks.measuring import Conditions

PARTS = {
    "training": training,
    "decoding": decoding,
    "interfaces": interfaces,
    "rescoring": rescoring,
    "commands": commands,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "--data",
        nargs="+",
        type=Path,
        default=[Path("runs/quickstart/data")],
        help="folders with train, valid and test .en and .fr files, plain or .gz; "
        "the tiny models are trained on the first",
    )
    add("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--nbest", nargs=2, type=Path, metavar=("SOURCE", "LIST"), help="for the rescoring part")
    add("--repeats", type=int, default=3)
    add("--train-minutes", type=float, default=10, help="for each tiny model, once")
    add("--work", type=Path, default=Path("runs/benchmark"), help="where models are kept")
    args = parser.parse_args()
    for folder in args.data:
        if not list(folder.glob("train.en*")):
            parser.error(f"{folder} has no train.en: run `make quickstart` first, or give --data")

    os.environ.setdefault("OMP_NUM_THREADS", str(machine.threads()))
    cases = [
        Case(
            Corpus(folder, args.work), size, args.train_minutes if folder == args.data[0] else None
        )
        for folder in args.data
        for size in args.sizes
        if folder == args.data[0] or SIZES[size].preset or SIZES[size].large
    ]
    for case in cases:
        case.prepare()
    rates = machine.product_rates()
    print(machine.describe(rates))
    for part in args.parts:
        print(f"\n## {part.capitalize()}\n")
        PARTS[part].report(cases, Conditions(args.repeats, rates, args.nbest))


if __name__ == "__main__":
    main()
