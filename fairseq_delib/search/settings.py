"""What a search may write, and how it ranks what it finds."""

import re
from dataclasses import dataclass
from numbers import Integral

import torch
from fairseq.data import Dictionary
from torch import Tensor

from fairseq_delib.errors import require


@dataclass(frozen=True)
class Symbols:
    """The target dictionary's special words."""

    pad: int
    eos: int
    unk: int
    banned: Tensor  # never written: <s>, <pad>, and the fillers that round up a dictionary's size

    @staticmethod
    def of(dictionary: Dictionary) -> "Symbols":
        fillers = [
            index
            for index, word in enumerate(dictionary.symbols)
            if re.fullmatch(r"madeupword\d{4}", word)
        ]
        banned = torch.tensor([dictionary.bos(), dictionary.pad(), *fillers])
        return Symbols(dictionary.pad(), dictionary.eos(), dictionary.unk(), banned)


@dataclass(frozen=True)
class SearchSettings:
    """Each has the name, meaning and default of fairseq's flag."""

    beam: int = 5
    max_len_a: float = 0.0
    max_len_b: int = 200
    min_len: int = 1
    lenpen: float = 1.0
    unnormalized: bool = False
    unkpen: float = 0.0
    temperature: float = 1.0

    def __post_init__(self) -> None:
        require(
            isinstance(self.beam, Integral), f"a beam must be a whole number, not {self.beam!r}"
        )
        require(self.beam >= 1, f"--beam must be at least 1, not {self.beam}")
        require(self.temperature > 0, f"--temperature must be above 0, not {self.temperature}")
        require(
            min(self.max_len_a, self.max_len_b, self.min_len) >= 0,
            "--max-len-a, --max-len-b and --min-len cannot be negative",
        )

    @property
    def length_penalty(self) -> float:
        """The power of its length by which a hypothesis's log-probability is divided."""
        return 0.0 if self.unnormalized else float(self.lenpen)

    def length_limits(self, source_lengths: Tensor, positions: int) -> Tensor:
        """The most words before EOS: (B,). From each source's own length, not the batch's."""
        limits = (self.max_len_a * source_lengths.double() + self.max_len_b).long()
        return limits.clamp(max=positions - 1)
