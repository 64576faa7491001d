"""What every decoder shares. A decoder reads a list of memories."""

from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqIncrementalDecoder
from torch import Tensor, nn

from fairseq_delib.errors import require
from fairseq_delib.models.config import ModelConfig
from fairseq_delib.models.decoding import Cache, Decoding
from fairseq_delib.models.memory import Encoded
from fairseq_delib.models.order import word_order
from fairseq_delib.models.prediction import Prediction
from fairseq_delib.models.watching import watching
from fairseq_delib.ops.linear import Linear
from fairseq_delib.ops.packing import Packing


class Decoder(FairseqIncrementalDecoder):
    """Subclasses write `run` and `step` over the same layers."""

    state_dim: int
    reverses = False  # whether it writes from right to left

    def __init__(
        self,
        config: ModelConfig,
        dictionary: Dictionary,
        embedding: nn.Embedding,
        feature_dim: int,
        bias: bool,
    ) -> None:
        super().__init__(dictionary)
        self.config = config
        self.embedding = embedding
        self.output = Linear(feature_dim, len(dictionary), bias=bias)
        if config.share_decoder_input_output_embed:
            require(
                feature_dim == embedding.embedding_dim,
                f"to share embeddings with the output, --decoder-embed-dim must be {feature_dim}",
            )
            self.output.weight = embedding.weight
        else:
            nn.init.normal_(self.output.weight, std=feature_dim**-0.5)

    def run(
        self, previous: Tensor, padding: Tensor, encoded: Encoded
    ) -> tuple[Packing, Tensor, Tensor]:
        """Read all of `previous` (B, T). Return the rows' packing, states and features."""
        raise NotImplementedError

    def initial_cache(self, encoded: Encoded) -> Cache:
        raise NotImplementedError

    def step(self, words: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        """Read one more word (B, W) of each hypothesis. Return features (B * W, E)."""
        raise NotImplementedError

    def ignore_last_memory(self) -> None:
        """Silence the last memory, if zeroing the input columns that read it is not enough."""

    def predict(self, previous: Tensor, encoded: Encoded) -> Prediction:
        """Teacher forcing. `previous` (B, T) is the target shifted right, after an EOS."""
        padding = previous.eq(self.dictionary.pad())
        packing, states, features = self.run(previous, padding, encoded)
        # Views, because DistributedDataParallel takes a bare parameter for an unused one.
        weight, bias = self.output.weight[:], None
        if self.output.bias is not None:
            bias = self.output.bias[:]
        return Prediction(packing, padding, states, features, weight, bias)

    def word_order(self, text: Tensor) -> Tensor:
        return word_order(text, self.dictionary, self.reverses)

    def turned(self, text: Tensor) -> Tensor:
        """`text` (B, T) in the order in which this decoder writes it, or back in reading order."""
        return text.gather(1, self.word_order(text)) if self.reverses else text

    def shortened(self, text: Tensor) -> Tensor:
        """`text` (B, T), without the words that this decoder has no positions for."""
        text = text[:, : self.max_positions()].clone()
        text[:, -1].masked_fill_(text[:, -1].ne(self.dictionary.pad()), self.dictionary.eos())
        return text

    def log_probs(self, text: Tensor, encoded: Encoded, temperature: float = 1.0) -> Tensor:
        """Each word's log-probability (B, T), and 0 on padding. Both are in reading order."""
        written = self.turned(text)
        prediction = self.predict(self.shift(written), encoded).tempered(temperature)
        return prediction.likelihood(written).log_probs.gather(1, self.word_order(text))

    def start(self, encoded: Encoded) -> Decoding:
        """Begin to decode a word at a time."""
        return Decoding(self.step, self.initial_cache(encoded))

    def attention(self, target: Tensor, encoded: Encoded) -> list[Tensor]:
        """Where the last layer looks in each memory while it writes `target`: (B, T, S) each."""
        decoding, steps = self.start(encoded), []
        for words in self.shift(self.turned(target)).split(1, dim=1):
            with watching() as seen:
                decoding.step(words)
            steps.append(seen[len(seen) - len(encoded.memories) :])
        rows = self.word_order(target)[:, :, None]
        return [torch.cat(each, dim=1).take_along_dim(rows, 1) for each in zip(*steps, strict=True)]

    def shift(self, target: Tensor) -> Tensor:
        """The `previous` words under which the decoder predicts `target` (B, T)."""
        previous = target.roll(1, dims=1)
        previous[:, 0] = self.dictionary.eos()
        return previous.masked_fill_(target.eq(self.dictionary.pad()), self.dictionary.pad())

    # The rest is fairseq's interface, in which each hypothesis is a sentence of its own.

    def forward(
        self,
        prev_output_tokens: Tensor,
        encoder_out: Encoded,
        incremental_state: dict[Any, Any] | None = None,
    ) -> tuple[Tensor, None]:
        if incremental_state is None:
            return self.predict(prev_output_tokens, encoder_out).logits(), None
        if self not in incremental_state:
            incremental_state[self] = self.start(encoder_out)
        features = incremental_state[self].step(prev_output_tokens[:, -1:])
        return self.output(features)[:, None], None

    def reorder_incremental_state(
        self, incremental_state: dict[Any, Any], new_order: Tensor
    ) -> None:
        incremental_state[self].select(new_order)

    def max_positions(self) -> int:
        return self.config.max_target_positions
