"""The settings that define a model. Each is saved in the checkpoint."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self

from fairseq.data import Dictionary
from torch import nn

from fairseq_delib.errors import require
from fairseq_delib.models.embedding import ScaledEmbedding
from fairseq_delib.models.order import ORDERS

if TYPE_CHECKING:
    from fairseq_delib.models.decoder import Decoder
    from fairseq_delib.models.encoder import Encoder


def setting(default: Any, help: str, *, choices: tuple[str, ...] | None = None) -> Any:
    return field(default=default, metadata={"help": help, "choices": choices})


def same_as(other: str, help: str) -> Any:
    """A size that follows another unless it is given."""
    return field(default=0, metadata={"help": help, "follows": other})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class ModelConfig:
    """A backbone is a subclass that adds its own sizes and builds its encoder and decoder."""

    encoder_embed_dim: int = setting(512, "size of the source's word vectors")
    decoder_embed_dim: int = same_as("encoder_embed_dim", "size of the target's word vectors")
    share_decoder_input_output_embed: bool = setting(False, "predict with the target's vectors")
    share_all_embeddings: bool = setting(False, "one table for source, target and output")
    source_order: str = setting("forward", "in which the encoder reads words", choices=ORDERS)
    draft_order: str = setting("forward", "in which the first of two passes writes", choices=ORDERS)
    max_source_positions: int = setting(1024, "longest source, in tokens")
    max_target_positions: int = setting(1024, "longest target, in tokens")
    polishes: bool = False  # It trained with --draft-lang, so this has no flag of its own.

    def build_embedding(self, dictionary: Dictionary, dim: int) -> nn.Embedding:
        return ScaledEmbedding(dictionary, dim)

    def build_encoder(self, dictionary: Dictionary, embedding: nn.Embedding) -> "Encoder":
        raise NotImplementedError

    def build_decoder(
        self, dictionary: Dictionary, embedding: nn.Embedding, memory_dims: tuple[int, ...]
    ) -> "Decoder":
        raise NotImplementedError

    def initialise(self, model: nn.Module) -> None:
        """Override the layers' own initial weights, for a paper that prescribes others."""

    def traces_whole_sentences(self) -> bool:
        """Whether `encode` and `run` do the same operations whatever the sentences' lengths."""
        return False

    def check(self) -> None:
        """Raise `InputError` for settings that cannot make a model."""
        for item in fields(self):
            value = getattr(self, item.name)
            if item.type is int:
                require(value > 0, f"{flag(item.name)} must be at least 1, not {value}")
            if item.type is float:
                require(0 <= value < 1, f"{flag(item.name)} must be in [0, 1), not {value}")
        require(
            not self.share_all_embeddings or self.encoder_embed_dim == self.decoder_embed_dim,
            "--share-all-embeddings needs equal --encoder-embed-dim and --decoder-embed-dim",
        )

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser, presets: Mapping[str, Any]) -> None:
        """Flags that the user leaves out stay unset, so that a warm start can tell them apart."""
        for item in fields(cls):
            if not item.metadata:
                continue
            follows = item.metadata.get("follows")
            default = presets.get(item.name, flag(follows) if follows else item.default)
            help = f"{item.metadata['help']} (default: {default})"
            kind: dict[str, Any] = {"type": item.type, "choices": item.metadata.get("choices")}
            if item.type is bool:
                kind = {"action": "store_true"}
            parser.add_argument(flag(item.name), default=argparse.SUPPRESS, help=help, **kind)

    @classmethod
    def given(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        """Those of fairseq's `options` that are settings of this backbone."""
        names = (item.name for item in fields(cls))
        return {name: options[name] for name in names if options.get(name) is not None}

    @classmethod
    def resolve(cls, given: Mapping[str, Any]) -> Self:
        """The checked config with these settings, and defaults for the rest."""
        values: dict[str, Any] = {item.name: item.default for item in fields(cls)}
        values |= given
        for item in fields(cls):
            if "follows" in item.metadata and item.name not in given:
                values[item.name] = values[item.metadata["follows"]]
        values["share_decoder_input_output_embed"] |= values["share_all_embeddings"]
        config = cls(**values)
        config.check()
        return config
