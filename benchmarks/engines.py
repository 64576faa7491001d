"""The decoders that are compared. Each has a process of its own, with only its own imports."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.measuring import peak_megabytes

BEAM, DRAFT_BEAM = 5, 2

Sentences = list[list[str]]
Engine = Callable[[list[Sentences]], Sentences]  # from batches of pieces to each one's best output


@dataclass(frozen=True)
class Setup:
    model: Path
    min_len: int
    max_len_b: int
    threads: int
    device: str


def fairseq_engine(
    setup: Setup,
    passes: int | None = None,
    precision: str = "auto",
    draft_weight: float = 0.0,
    plain: bool = False,
) -> Engine:
    """Decodes as fairseq-generate does. Without `passes`, that is by the stock task and search."""
    from argparse import Namespace

    import torch
    from fairseq import checkpoint_utils
    from fairseq.data.data_utils import collate_tokens
    from fairseq.tasks.translation import TranslationTask

    from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask

    config = DeliberationConfig(data=str(setup.model.parent), source_lang="src", target_lang="tgt")
    config.no_compile, config.precision = plain, precision
    task = (DeliberationTask if passes else TranslationTask).setup_task(config)
    models, _ = checkpoint_utils.load_model_ensemble([str(setup.model)], task=task)
    models[0].to(setup.device).make_generation_fast_()
    limits = {"min_len": setup.min_len, "max_len_b": setup.max_len_b}
    options = Namespace(
        beam=BEAM, draft_beam=DRAFT_BEAM, passes=passes, draft_weight=draft_weight, **limits
    )
    generator, words = task.build_generator(models, options), task.target_dictionary

    def translate(batch: Sentences) -> Sentences:
        rows = [torch.tensor([*map(words.index, pieces), words.eos()]) for pieces in batch]
        tokens = collate_tokens(rows, words.pad(), left_pad=True).to(setup.device)
        inputs = {"src_tokens": tokens, "src_lengths": tokens.ne(words.pad()).sum(dim=1)}
        found = task.inference_step(generator, models, {"net_input": inputs})
        return [[words[word] for word in best["tokens"].tolist()[:-1]] for best, *_ in found]

    return lambda batches: [output for batch in batches for output in translate(batch)]


def ctranslate2_engine(setup: Setup, precision: str, parallel_batches: bool) -> Engine:
    import ctranslate2

    threads = (setup.threads, 1) if parallel_batches else (1, setup.threads)
    translator = ctranslate2.Translator(
        str(setup.model), compute_type=precision, inter_threads=threads[0], intra_threads=threads[1]
    )
    limits = {"min_decoding_length": setup.min_len, "max_decoding_length": setup.max_len_b + 1}

    def translate(batches: list[Sentences]) -> Sentences:
        started = [
            translator.translate_batch(batch, beam_size=BEAM, asynchronous=True, **limits)
            for batch in batches
        ]
        return [pending.result().hypotheses[0] for batch in started for pending in batch]

    return translate


def serve(connection: Connection, make: Callable[..., Engine], *arguments: Any) -> None:
    """Answer each list of batches with its outputs, the time taken and the peak memory so far."""
    engine = make(*arguments)
    connection.send("ready")
    while batches := connection.recv():
        started = time.perf_counter()
        outputs = engine(batches)
        connection.send((outputs, time.perf_counter() - started, peak_megabytes(os.getpid())))
