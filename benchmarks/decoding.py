"""Beam search in batches of 1 and 64, without start-up or text handling."""

import multiprocessing
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import sacrebleu

from benchmarks import engines, machine, peers
from benchmarks.cases import Case
from benchmarks.engines import Sentences, Setup
from benchmarks.measuring import Conditions, print_header, print_row, ratio, summary
from fairseq_delib import folder as layout
from fairseq_delib.search.generator import DRAFT_WEIGHTS
from fairseq_delib.text.tokeniser import detokenise

STOCK, OURS = "stock fairseq", "ours, one pass"
# A shared machine's speed drifts within seconds, so short turns treat the decoders alike.
# Several batches for each core keep those that run a batch a core from idling.
BATCHES_A_TURN_AND_CORE = 4

Answer = tuple[Sentences, float, float]  # outputs, seconds and peak megabytes


class Worker:
    def __init__(self, make: Callable[..., engines.Engine], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        started = time.perf_counter()
        context.Process(target=engines.serve, args=(theirs, make, *arguments), daemon=True).start()
        theirs.close()
        self.connection.recv()
        self.start_up = time.perf_counter() - started

    def translate(self, batches: list[Sentences]) -> Answer:
        self.connection.send(batches)
        return self.connection.recv()

    def stop(self) -> None:
        self.connection.send([])


def report(cases: list[Case], conditions: Conditions) -> None:
    titles = "Sentences/s", "× stock", "BLEU", "Share of product rate", "Peak MB", "Start-up s"
    print_header("Model, text", "Batch", "Decoder", *titles)
    for case in cases:
        workers = {name: Worker(*recipe) for name, recipe in contenders(case).items()}
        for batch_size in (1, 64):
            compare(case, batch_size, workers, conditions.repeats, conditions.rates["fp32"])
        for worker in workers.values():
            worker.stop()


def setup(case: Case, model: Any) -> Setup:
    return Setup(model, threads=machine.threads(), device=machine.device(), **case.lengths)


def contenders(case: Case) -> dict[str, tuple[Any, ...]]:
    ours = setup(case, case.folder / layout.WEIGHTS)
    found: dict[str, tuple[Any, ...]] = {
        STOCK: (engines.fairseq_engine, setup(case, peers.stock_checkpoint(case))),
        OURS: (engines.fairseq_engine, ours, 1),
        f"{OURS}, int8": (engines.fairseq_engine, ours, 1, "int8"),
    }
    if len(case.size.architectures) == 2:
        found["ours, two passes"] = (engines.fairseq_engine, ours, 2)
        found["ours, two passes, int8"] = (engines.fairseq_engine, ours, 2, "int8")
        advised = DRAFT_WEIGHTS["reversed"]  # Advice costs the same in either order.
        found["ours, two passes, with advice"] = (engines.fairseq_engine, ours, 2, "auto", advised)
    if machine.device() != "cpu":  # int8 and CTranslate2 are compared on CPUs.
        return {name: recipe for name, recipe in found.items() if "int8" not in name}
    if case.size.is_transformer:
        theirs = setup(case, peers.ctranslate2_model(case))
        for precision in ("float32", "int8"):
            found[f"CTranslate2 {precision}"] = (
                engines.ctranslate2_engine,
                theirs,
                precision,
                False,
            )
            parallel = (engines.ctranslate2_engine, theirs, precision, True)
            found[f"CTranslate2 {precision}, a batch a core"] = parallel
    return found


def in_turns(workers: dict[str, Worker], batches: list[Sentences]) -> dict[str, Answer]:
    answers: dict[str, Answer] = dict.fromkeys(workers, ([], 0.0, 0.0))
    turn = BATCHES_A_TURN_AND_CORE * machine.threads()
    for start in range(0, len(batches), turn):
        for name, worker in workers.items():
            outputs, seconds, peak = worker.translate(batches[start : start + turn])
            answers[name] = answers[name][0] + outputs, answers[name][1] + seconds, peak
    return answers


def compare(
    case: Case, batch_size: int, workers: dict[str, Worker], repeats: int, rate: float
) -> None:
    counts = (
        {1: 40, 64: 1000}
        if case.trained
        else {1: 3, 64: 64}
        if case.size.large
        else {1: 10, 64: 128}
    )
    pairs = sorted(case.test_pieces[: counts[batch_size]], key=lambda pair: len(pair[0]))
    sources, references = [pair[0] for pair in pairs], [detokenise(pair[1]) for pair in pairs]
    batches = [sources[start : start + batch_size] for start in range(0, len(sources), batch_size)]
    # One sentence at a time measures latency, which parallel batches do not lower.
    workers = {name: w for name, w in workers.items() if batch_size > 1 or "a core" not in name}

    for worker in workers.values():
        worker.translate([batches[0][:2]])
    runs = [in_turns(workers, batches) for _ in range(repeats)]

    one_pass = engines.fairseq_engine(
        setup(case, case.folder / layout.WEIGHTS), passes=1, plain=True
    )
    sample = sources[len(sources) // 8 :: max(len(sources) // 4, 1)]
    operations = machine.product_operations(lambda: one_pass([[s] for s in sample])) / len(sample)
    speeds = {name: [len(sources) / run[name][1] for run in runs] for name in workers}
    for name, worker in workers.items():
        outputs, _, peak = runs[-1][name]
        bleu = sacrebleu.corpus_bleu([detokenise(output) for output in outputs], [references]).score
        print_row(
            *(case.title + ("" if case.trained else ", untrained"), batch_size, name),
            *(summary(speeds[name]), ratio(speeds[name], speeds[STOCK])),
            f"{bleu:.2f}" if case.trained else "",
            ""
            if "two" in name or "int8" in name
            else f"{median(speeds[name]) * operations / rate:.0%}",
            *(f"{peak:.0f}", f"{worker.start_up:.1f}"),
        )
