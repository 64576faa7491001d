"""fairseq-train with the stock model and with ours, on the same batches and flags."""

import json
import re
import tempfile
from statistics import harmonic_mean, median

from benchmarks import machine
from benchmarks.cases import Case, as_flags
from benchmarks.measuring import PLUGIN, Conditions, print_header, print_row, ratio, run, summary
from fairseq_delib import folder as layout

STOCK = "stock fairseq"
ONE_THREAD = "one thread"
BATCH_TOKENS = 2048
COMMON = f"""
    --optimizer adam --lr 0.0002 --label-smoothing 0.1 --max-tokens {BATCH_TOKENS} --no-save
    --disable-validation --log-format json --distributed-world-size 1
""".split()
ONE_PASS = ["--criterion", "label_smoothed_cross_entropy"]


def report(cases: list[Case], conditions: Conditions) -> None:
    titles = "Words/s", "× stock", "Share of product rate", "Peak MB", "Start-up s"
    print_header("Model, text", "Trainer", *titles)
    for case in cases:
        trainers = contenders(case)
        runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in trainers}
        for _ in range(conditions.repeats):
            for name, flags in trainers.items():
                runs[name].append(measure(case, flags, 1 if ONE_THREAD in name else None))
        operations = operations_a_word(case)
        for name in trainers:
            speeds, peaks, start_ups = zip(*runs[name], strict=True)
            print_row(
                *(case.title, name, summary(speeds), ratio(speeds, [r[0] for r in runs[STOCK]])),
                ""
                if "two" in name or ONE_THREAD in name
                else f"{median(speeds) * operations / max(conditions.rates.values()):.0%}",
                *("" if "worker" in name else f"{max(peaks):.0f}", f"{median(start_ups):.1f}"),
            )


def contenders(case: Case) -> dict[str, list[object]]:
    settings, (one_pass, *_) = case.size.settings, case.size.architectures
    sizes = as_flags(settings)
    stock = ["--arch", "transformer", *sizes]
    if not case.size.is_transformer:
        stock = ["--arch", "lstm", "--encoder-bidirectional", *sizes]
        if one_pass == "sutskever_lstm":
            stock = ["--arch", "lstm", "--decoder-attention=False", *sizes]
        stock.append(f"--decoder-out-embed-dim={settings['decoder_embed_dim']}")
    found: dict[str, list[object]] = {
        STOCK: [*stock, *ONE_PASS],
        "ours, one pass": [*PLUGIN, "--arch", one_pass, *sizes, *ONE_PASS],
    }
    if case.trained:  # An untrained first pass would write drafts of the greatest length.
        workers = ["--distributed-world-size", machine.threads(), "--grouped-shuffling"]
        found[f"ours, one pass, {ONE_THREAD}"] = found["ours, one pass"]
        found["ours, one pass, a worker a core"] = [*found["ours, one pass"], *workers]
        found["ours, two passes"] = [
            *(
                *PLUGIN,
                "--arch",
                case.size.architectures[1],
                "--criterion",
                "deliberation_lower_bound",
            ),
            *("--warm-start", case.folder / layout.WEIGHTS, "--dropout", settings["dropout"]),
        ]
        found["ours, two passes, a worker a core"] = [*found["ours, two passes"], *workers]
    if machine.device() != "cpu":
        return {x: flags for x, flags in found.items() if "a core" not in x and ONE_THREAD not in x}
    return found


def measure(case: Case, flags: list[object], threads: int | None) -> tuple[float, float, float]:
    """Words a second after the first updates, peak memory, and the time before training."""
    interval, intervals = (10, 3) if case.trained else (1, 2) if case.size.large else (2, 4)
    if machine.device() != "cpu":
        interval, intervals = 20, 3
    updates = ["--log-interval", interval, "--max-update", interval * (intervals + 1)]
    with tempfile.TemporaryDirectory() as scratch:
        finished = run(
            "fairseq_cli.train",
            case.binarised,
            *COMMON,
            *updates,
            "--save-dir",
            scratch,
            *flags,
            threads=threads,
        )
    _, *logs = map(json.loads, re.findall(r"train_inner \| (.*)", finished.output))
    speed = harmonic_mean([float(log["wps"]) for log in logs], [float(log["wpb"]) for log in logs])
    (training,) = re.findall(r"done training in (\S+)", finished.output)
    return speed, finished.peak_megabytes, finished.seconds - float(training)


def operations_a_word(case: Case) -> float:
    """In our model's products, forward and backward, on pairs that need no padding."""
    model, words, pairs = case.build(passes=1), case.dictionary, case.test_pieces[:8]

    def train() -> None:
        for pair in pairs:
            source, target = (words.encode_line(" ".join(x), add_if_not_exist=False) for x in pair)
            source, target = source.long()[None], target.long()[None]
            prediction = model(source, None, model.decoder.shift(target), features_only=True)
            prediction.likelihood(target).loss.backward()

    return machine.product_operations(train) / sum(len(target) + 1 for _, target in pairs)
