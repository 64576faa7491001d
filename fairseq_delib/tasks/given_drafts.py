"""`--draft-lang`: another system's outputs, binarised beside the pairs, take the drafts' place."""

from pathlib import Path
from typing import Any

from fairseq.data import LanguagePairDataset, data_utils
from torch.nn.utils.rnn import pad_sequence

from fairseq_delib.errors import require


class DraftedPairs(LanguagePairDataset):
    """Its batches also have `drafts` (B, T'), in reading order and padded on the right."""

    def __init__(self, pairs: LanguagePairDataset, prefix: Path) -> None:
        self.__dict__.update(vars(pairs))
        self.drafts = data_utils.load_indexed_dataset(str(prefix), self.tgt_dict)
        require(
            self.drafts is not None,
            f"--draft-lang needs {prefix}.bin: binarise the drafts as targets of that language, "
            "with the same --srcdict and --tgtdict",
        )
        require(
            len(self.drafts) == len(self),
            f"{prefix} has {len(self.drafts):,} drafts for {len(self):,} sources",
        )

    def collater(self, samples: list[dict[str, Any]], pad_to_length: Any = None) -> Any:
        batch = super().collater(samples, pad_to_length)
        if batch:
            rows = [self.drafts[index] for index in batch["id"].tolist()]
            batch["drafts"] = pad_sequence(rows, True, self.tgt_dict.pad())
        return batch
