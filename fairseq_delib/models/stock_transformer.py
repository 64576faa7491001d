"""Read a checkpoint of fairseq's own `transformer` as one of ours."""

import logging
import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from fairseq.data import Dictionary, data_utils
from fairseq.models.transformer import TransformerModel, base_architecture
from fairseq.utils import split_paths
from omegaconf import OmegaConf
from torch import Tensor

from fairseq_delib.errors import InputError, require
from fairseq_delib.models.config import flag
from fairseq_delib.models.fingerprint import fingerprint, require_same_dictionaries
from fairseq_delib.models.transformer import TransformerConfig
from fairseq_delib.text.dictionary import read_counts

logger = logging.getLogger(__name__)

# Options that change what the stock model computes, and that ours does not have.
UNSUPPORTED = (
    "adaptive_input",
    "adaptive_softmax_cutoff",
    "base_layers",
    "cross_self_attention",
    "decoder_layers_to_keep",
    "encoder_layers_to_keep",
    "layernorm_embedding",
    "no_cross_attention",
    "no_decoder_final_norm",
    "no_scale_embedding",
    "no_token_positional_embeddings",
)

# Each stock encoder layer has copies of its weights, for a fast path.
UNUSED = re.compile(r"encoder\.layers\.\d+\.\w+")

# Applied in order, to the stock name.
RENAMINGS = (
    (r"^(\w+)\.(layers|layer_norm|embed_positions)", r"\1.stack.\2"),
    (r"^decoder\.", "decoders.0."),
    (r"embed_tokens", "embedding"),
    (r"embed_positions\.weight", "positions.table"),
    (r"output_projection", "output"),
    (r"self_attn_layer_norm", "self_residual.norm"),
    (r"encoder_attn_layer_norm", "memory_residual.norm"),
    (r"final_layer_norm", "feed_forward_residual.norm"),
    (r"\.layer_norm", ".norm"),
    (r"self_attn\.[qkv]_proj", "self_attention.query_key_value"),
    (r"encoder_attn\.[kv]_proj", "encoder_attn.key_value"),
    (r"self_attn", "self_attention"),
    (r"encoder_attn", "memory_attentions.0"),
    (r"q_proj", "query"),
    (r"out_proj", "output"),
    (r"fc1", "feed_forward.expand"),
    (r"fc2", "feed_forward.contract"),
)


def is_stock(model_class: type | None) -> bool:
    return model_class is TransformerModel


def as_dict(options: Any) -> dict[str, Any]:
    """A part of a checkpoint's config, whichever of fairseq's two forms it has."""
    if options is None:
        return {}
    plain: Any = (
        vars(options) if isinstance(options, Namespace) else OmegaConf.to_container(options)
    )
    return dict(plain)


@contextmanager
def fitting_weights() -> Iterator[None]:
    """Around building a model from a checkpoint, whose settings and weights may be anything."""
    try:
        yield
    except InputError:
        raise
    except (RuntimeError, TypeError, ValueError, KeyError, AssertionError) as error:
        detail = " ".join(str(error).split())[:200]
        raise InputError(f"its weights do not fit its settings: {detail}") from None


@fitting_weights()
def convert(
    state: dict[str, Any], source: Dictionary, target: Dictionary
) -> tuple[TransformerConfig, dict[str, Tensor]]:
    args = Namespace(**as_dict(state["cfg"].model))
    base_architecture(args)
    _refuse_variants(args)
    _check_dictionaries(state, source, target)

    # Loading through the stock class applies fairseq's upgrades of older weight layouts.
    task = SimpleNamespace(source_dictionary=source, target_dictionary=target)
    model = TransformerModel.build_model(args, task)
    model.load_state_dict(state["model"])
    parameters = model.named_parameters(remove_duplicate=False)
    weights = renamed({name: x for name, x in parameters if not UNUSED.fullmatch(name)})
    for name in weights:
        if name.endswith("positions.table"):  # Stock positions count from after the pad's index.
            weights[name] = weights[name][source.pad() + 1 :]
    return TransformerConfig.resolve(TransformerConfig.given(vars(args))), weights


def renamed(stock: dict[str, Tensor]) -> dict[str, Tensor]:
    """Stock weights under our names, with query, key and value joined in that order."""
    parts: dict[str, list[Tensor]] = {}
    for name in sorted(stock, key=lambda name: ("v_proj" in name, "k_proj" in name)):
        ours = name
        for pattern, replacement in RENAMINGS:
            ours = re.sub(pattern, replacement, ours)
        parts.setdefault(ours, []).append(stock[name].detach())
    return {name: torch.cat(tensors) for name, tensors in parts.items()}


def languages(state: dict[str, Any], data: Path) -> tuple[str | None, str | None]:
    """A checkpoint names its languages only if -s and -t were given. Else `data`'s files did."""
    task = as_dict(state["cfg"].get("task"))
    saved = task.get("source_lang"), task.get("target_lang")
    return saved if all(saved) or not data.is_dir() else data_utils.infer_language_pair(str(data))


def _refuse_variants(args: Namespace) -> None:
    used = [flag(name) for name in UNSUPPORTED if getattr(args, name, None)]
    for name in ("decoder_input_dim", "decoder_output_dim"):
        if getattr(args, name) != args.decoder_embed_dim:
            used.append(flag(name))
    require(not used, f"it was trained with {', '.join(used)}, which our Transformer lacks")


def _check_dictionaries(state: dict[str, Any], source: Dictionary, target: Dictionary) -> None:
    """A stock checkpoint holds no dictionary, but it says where its data was."""
    current = fingerprint(source, target)
    folder = Path(split_paths(as_dict(state["cfg"].get("task")).get("data") or ".")[0])
    files = [folder / f"dict.{language}.txt" for language in languages(state, folder)]
    if all(file.is_file() for file in files):
        for file in files:
            read_counts(file)  # This names a malformed file without showing what is in it.
        saved = fingerprint(*(Dictionary.load(str(file)) for file in files))
    else:
        logger.warning("the checkpoint's own dictionaries were not found: comparing sizes only")
        saved = current.clone()
    for row, side in enumerate(("encoder", "decoder")):
        saved[row, 0] = len(state["model"][f"{side}.embed_tokens.weight"])
    require_same_dictionaries(saved, current)
