"""When our tasks decode, no line is invented, dropped or read as a control symbol.

fairseq makes up a translation for a blank line, and takes a typed `</s>` for its own. With
`--skip-invalid-size-inputs-valid-test`, it leaves a long line out of the output and the score.
"""

import re
from collections.abc import Callable
from typing import Any

import torch
from fairseq.tasks import FairseqTask

from .errors import RefusalError
from .patching import is_ours, wrap

CONTROL_SYMBOL = re.compile(r"(?<!\S)(?:</s>|<pad>)(?!\S)")


def get_interactive_tokens_and_lengths(
    stock: Callable[..., Any], task: Any, lines: list[str], encode_fn: Callable[[str], str]
) -> Any:
    if not is_ours(task):
        return stock(task, lines, encode_fn)
    unknown = task.source_dictionary.unk_word
    return stock(task, lines, lambda line: CONTROL_SYMBOL.sub(unknown, encode_fn(line)))


def filter_indices_by_size(
    stock: Callable[..., Any],
    task: Any,
    indices: Any,
    dataset: Any,
    max_positions: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    # That flag is fairseq's mark of a model that is set up for decoding.
    if is_ours(task) and getattr(getattr(task, "model", None), "_is_generation_fast", False):
        _, too_long = dataset.filter_indices_by_size(indices, max_positions)
        if too_long:
            first = min(too_long)
            raise RefusalError(
                f"sentence {first} has {tuple(map(int, dataset.size(first)))} source and target "
                f"tokens, and the model takes {max_positions}: split it"
            )
    return stock(task, indices, dataset, max_positions, *args, **kwargs)


def inference_step(
    stock: Callable[..., Any],
    task: Any,
    generator: Any,
    models: Any,
    sample: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    results = stock(task, generator, models, sample, *args, **kwargs)
    if is_ours(task) and not type(generator).__name__.endswith("Scorer"):  # --score-reference
        for row in sample["net_input"]["src_lengths"].eq(1).nonzero()[:, 0].tolist():
            results[row] = [_blank(results[row][0], task.target_dictionary.eos())]
    return results


def _blank(hypothesis: dict[str, Any], eos: int) -> dict[str, Any]:
    """The certain, empty output, with the same parts as `hypothesis`."""
    ending = {"tokens": torch.tensor([eos])}
    blank = {**hypothesis, **ending, "alignment": []}
    blank |= {"score": torch.zeros(()), "positional_scores": torch.zeros(1)}
    if "history" in hypothesis:
        blank["history"] = [ending] * len(hypothesis["history"])
    return blank


def apply() -> None:
    for repair in (get_interactive_tokens_and_lengths, filter_indices_by_size, inference_step):
        wrap(FairseqTask, repair.__name__, repair)
