"""The one-pass model and the deliberation network, over any backbone."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from fairseq.data import Dictionary
from fairseq.models import BaseFairseqModel
from torch import Tensor

from fairseq_delib.errors import require
from fairseq_delib.models.config import ModelConfig
from fairseq_delib.models.decoder import Decoder
from fairseq_delib.models.fingerprint import fingerprint, require_same_dictionaries
from fairseq_delib.models.memory import Encoded, Memory
from fairseq_delib.models.module_list import module_list
from fairseq_delib.models.prediction import Prediction
from fairseq_delib.ops.dropout import without_dropout


class Model(BaseFairseqModel):
    """An encoder and one decoder for each pass."""

    passes: int
    config_type: type[ModelConfig]
    dictionaries: Tensor
    inherits_draft_order = False  # from a two-pass parent

    def __init__(self, config: ModelConfig, source: Dictionary, target: Dictionary) -> None:
        super().__init__()
        require(
            not config.share_all_embeddings or source == target,
            "--share-all-embeddings needs data from fairseq-preprocess --joined-dictionary",
        )
        require(
            self.passes > 1 or config.draft_order == "forward",
            "--draft-order reversed needs a two-pass --arch, such as delib_rnnsearch",
        )
        self.config = config
        self.register_buffer("dictionaries", fingerprint(source, target))
        self.encoder = config.build_encoder(
            source, config.build_embedding(source, config.encoder_embed_dim)
        )
        decoders, memory_dims = [], self.encoder.memory_dims
        for _ in range(self.passes):
            embedding = self.encoder.embedding
            if not config.share_all_embeddings:
                embedding = config.build_embedding(target, config.decoder_embed_dim)
            decoder = config.build_decoder(target, embedding, memory_dims)
            decoders.append(decoder)
            memory_dims = (*memory_dims, decoder.state_dim + config.decoder_embed_dim)
        self.decoders = module_list(decoders)
        self.first_pass.reverses = config.draft_order == "reversed"
        config.initialise(self)

    @property
    def first_pass(self) -> Decoder:
        return self.decoders[0]

    def max_positions(self) -> tuple[int, int]:
        return self.config.max_source_positions, self.config.max_target_positions

    def max_decoder_positions(self) -> int:
        return self.config.max_target_positions

    def get_normalized_probs(
        self, net_output: tuple[Tensor, Any], log_probs: bool, sample: Any = None
    ) -> Tensor:
        return self.first_pass.get_normalized_probs(net_output, log_probs, sample)

    @torch.no_grad()
    def require_finite_weights(self) -> None:
        for name, weight in self.named_parameters():  # A sum is the quickest way to meet them all.
            require(
                bool(weight.sum(dtype=torch.float32).isfinite()),
                f"the model's weights are damaged: {name} has NaN or infinity",
            )

    def upgrade_state_dict(self, state_dict: dict[str, Tensor]) -> None:
        """fairseq calls this before it loads weights, whether to resume or to decode."""
        if "dictionaries" in state_dict:
            require_same_dictionaries(state_dict["dictionaries"], self.dictionaries)


def passes_in(weights: Iterable[str]) -> int:
    return 1 + any(name.startswith("decoders.1.") for name in weights)


class OnePassModel(Model):
    """An ordinary encoder-decoder, which fairseq's own task, criteria and search also accept."""

    passes = 1

    @property
    def decoder(self) -> Decoder:
        return self.first_pass

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        prev_output_tokens: Tensor,
        features_only: bool = False,
    ) -> Prediction | tuple[Tensor, None]:
        prediction = self.decoder.predict(prev_output_tokens, self.encoder(src_tokens))
        return prediction if features_only else (prediction.logits(), None)


class Deliberated(NamedTuple):
    """Both passes over a batch with K drafts a sentence, which lie next to each other."""

    drafts: Tensor  # (B * K, T')
    drafting: Prediction  # the first pass on its drafts: log P(y' | x)
    first: Prediction  # the first pass on the reference, in its own order
    second: Prediction  # the second pass on the reference: log P(y | y', x), B * K rows


class DeliberationModel(Model):
    """Xia et al., §2.1-2.3: the second pass attends to the source and to the whole draft."""

    passes = 2

    @property
    def second_pass(self) -> Decoder:
        return self.decoders[1]

    def read_draft(self, encoded: Encoded, draft: Tensor) -> tuple[Encoded, Prediction]:
        """Add the draft's memory: position j is [the state that produced word j; word j].

        `draft` (B, T') is in the first pass's order, ends with EOS and is padded on the right.
        Drafts are made without dropout, so they are read without it: that gives the very states
        and probabilities that made them.
        """
        first = self.first_pass
        with without_dropout(first):
            drafting = first.predict(first.shift(draft), encoded)
        values = torch.cat([drafting.packing.unpack(drafting.states), first.embedding(draft)], 2)
        return encoded.with_memory(Memory(values, drafting.padding)), drafting

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        prev_output_tokens: Tensor,
        draft: Tensor | Callable[[Encoded], Tensor],
        features_only: bool = False,
    ) -> Deliberated | tuple[Tensor, None]:
        """`draft` is the drafts, or a function that makes them from this call's encoding."""
        encoded = self.encoder(src_tokens)
        drafts = draft(encoded) if callable(draft) else draft
        for_drafts, previous = encoded, prev_output_tokens
        if len(drafts) != len(src_tokens):
            owners = torch.arange(len(drafts), device=drafts.device) * len(previous) // len(drafts)
            for_drafts, previous = encoded.select(owners), previous[owners]
        with_draft, drafting = self.read_draft(for_drafts, drafts)
        second = self.second_pass.predict(previous, with_draft)
        if not features_only:
            return second.logits(), None
        first = self.first_pass.predict(self.first_pass.turned(prev_output_tokens), encoded)
        return Deliberated(drafts, drafting, first, second)
