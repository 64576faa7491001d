"""`--replace-unk` copies the source word that each `<unk>` is aligned with.

Stock fairseq expects alignments in a form that its search no longer makes, applies them after
joining subwords, and takes the bare flag for a file named "@@ ".
"""

from collections.abc import Callable
from typing import Any

from fairseq import utils
from fairseq.data.data_utils import post_process

from .patching import wrap

BARE_FLAG = "@@ "


def load_align_dict(stock: Callable[..., Any], path: str | None) -> dict[str, str] | None:
    return {} if path == BARE_FLAG else stock(path)


def post_process_prediction(stock: Callable[..., Any], *args: Any, **given: Any) -> Any:
    if given.get("align_dict") is None or not isinstance(given["alignment"], list):
        return stock(*args, **given)
    dictionary, alignment = given["tgt_dict"], given["alignment"]
    sources, aligned = given["src_str"].split(), _source_positions(alignment)
    words = [dictionary[token] for token in given["hypo_tokens"] if token != dictionary.eos()]
    for position, source in aligned.items():
        if words[position : position + 1] == [dictionary.unk_word] and source < len(sources):
            words[position] = given["align_dict"].get(sources[source], sources[source])
    text = post_process(" ".join(words), given.get("remove_bpe"))
    return dictionary.encode_line(text, add_if_not_exist=True), text, alignment


def _source_positions(alignment: Any) -> dict[int, int]:
    """From "hard" pairs, or from "soft" rows whose last weight is that of EOS."""
    if alignment and isinstance(alignment[0], list):
        rows = ([float(weight) for weight in row[:-1]] or [0.0] for row in alignment)
        return {target: row.index(max(row)) for target, row in enumerate(rows)}
    return {target: source for source, target in alignment}


def apply() -> None:
    wrap(utils, "load_align_dict", load_align_dict)
    wrap(utils, "post_process_prediction", post_process_prediction)
