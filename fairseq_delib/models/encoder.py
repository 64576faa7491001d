"""What every encoder shares."""

from fairseq.data import Dictionary
from fairseq.models import FairseqEncoder
from torch import Tensor, nn

from fairseq_delib.models.config import ModelConfig
from fairseq_delib.models.memory import Encoded
from fairseq_delib.models.order import word_order


class Encoder(FairseqEncoder):
    """Turns a source into memories and, for a recurrent decoder, its initial state."""

    memory_dims: tuple[int, ...]
    remembers_words = True  # whether its memory has a position for each word

    def __init__(
        self, config: ModelConfig, dictionary: Dictionary, embedding: nn.Embedding
    ) -> None:
        super().__init__(dictionary)
        self.config = config
        self.embedding = embedding

    def encode(self, tokens: Tensor, padding: Tensor) -> Encoded:
        """`tokens` (B, S) are in the order to read them, and padded on the right."""
        raise NotImplementedError

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None) -> Encoded:
        tokens = self.in_reading_order(src_tokens)
        return self.encode(tokens, tokens.eq(self.dictionary.pad()))

    def in_reading_order(self, src_tokens: Tensor) -> Tensor:
        tokens = pad_on_right(src_tokens, self.dictionary.pad())
        return tokens.gather(1, self.reading_order(tokens))

    def reading_order(self, tokens: Tensor) -> Tensor:
        """Where each of `tokens` (B, S), padded on the right, lies in the memory, and back."""
        return word_order(tokens, self.dictionary, self.config.source_order == "reversed")

    def sentence_vectors(self, src_tokens: Tensor) -> Tensor:
        """(B, D): the mean of the memory, or without one the top layer's last state."""
        encoded = self(src_tokens)
        if not encoded.memories:
            return encoded.initial[:, -1, 0]
        present = ~encoded.memories[0].padding[:, :, None]
        return (encoded.memories[0].values * present).sum(dim=1) / present.sum(dim=1)

    def reorder_encoder_out(self, encoder_out: Encoded, new_order: Tensor) -> Encoded:
        return encoder_out.select(new_order)

    def max_positions(self) -> int:
        return self.config.max_source_positions


def pad_on_right(tokens: Tensor, pad: int) -> Tensor:
    """fairseq pads sources (B, S) on the left."""
    return tokens.gather(1, tokens.eq(pad).argsort(dim=1, stable=True))
