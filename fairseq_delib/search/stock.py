"""fairseq's own search over one of our passes. It serves the rarer flags, and checks ours."""

from collections.abc import Callable, Sequence

import torch
from fairseq.models import FairseqEncoder, FairseqEncoderDecoderModel
from fairseq.sequence_generator import SequenceGenerator
from torch import Tensor

from fairseq_delib.errors import require
from fairseq_delib.models.memory import Encoded
from fairseq_delib.search.generator import Batch, Generator, LastPass
from fairseq_delib.search.results import Results
from fairseq_delib.search.step import Reader


class PassView(FairseqEncoderDecoderModel):
    """One pass as an ordinary model, whose encoder hands over memories that are ready."""

    def __init__(self, reader: Reader) -> None:
        super().__init__(_ReadyEncoder(reader.encoded), reader.decoder)


class _ReadyEncoder(FairseqEncoder):
    def __init__(self, encoded: Encoded) -> None:
        super().__init__(dictionary=None)
        self.encoded = encoded

    def forward(self, src_tokens: Tensor, src_lengths: Tensor | None = None) -> Encoded:
        return self.encoded

    def reorder_encoder_out(self, encoder_out: Encoded, new_order: Tensor) -> Encoded:
        return encoder_out.select(new_order)


class StockSearchGenerator(Generator):
    """Drafts as usual, and leaves the last pass to the search that `build` makes, unadvised."""

    build: Callable[[Sequence[PassView]], SequenceGenerator]

    def compile(self, int8: bool = False) -> None:
        """Stock search cannot use it, and parallel batches would make --sampling unrepeatable."""

    @torch.inference_mode(False)
    @torch.no_grad()
    def finish(self, last: LastPass, batch: Batch) -> Results:
        require(
            not last.readers[0].decoder.reverses,
            "fairseq's own search cannot run a right-to-left pass: drop --passes 1, or its flags",
        )
        results: Results = [[] for _ in last.limits]
        # Stock search has one length limit a batch, so sentences go in groups that share theirs.
        for limit in last.limits.unique():
            (group,) = (last.limits == limit).nonzero(as_tuple=True)
            search = self.build([PassView(reader.select(group)) for reader in last.readers])
            search.max_len_a, search.max_len_b = 0, int(limit)
            search.token_indices_to_suppress = self.symbols.banned
            part = {name: rows[group] for name, rows in batch.items()}
            sample = {"net_input": {"src_tokens": part["source"]}, "id": part.get("id")}
            given = {name: part.get(name) for name in ("prefix_tokens", "constraints")}
            for index, found in zip(
                group.tolist(), search.generate([], sample, **given), strict=True
            ):
                results[index] = found
        return results
