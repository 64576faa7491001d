"""Work on tokens only: move between a padded (B, T, ...) grid and its (N, ...) rows."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from fairseq_delib.ops.linear import padded_count


@dataclass(frozen=True)
class Packing:
    """The cell of a (B, T) grid that each row stands for."""

    sentences: int
    length: int
    cells: Tensor | None = None  # (N,), or None if the rows are all the cells in order

    @staticmethod
    def of(padding: Tensor) -> "Packing":
        """Rows for the tokens. Some may be padding cells, whose values must go unused."""
        sentences, length = padding.shape
        # Counting tokens would make the host wait for a GPU, and a trace would keep the count.
        if not padding.is_cpu or torch.jit.is_tracing():
            return Packing(sentences, length)
        rows = padded_count(padding.numel() - int(padding.sum()))
        if rows >= padding.numel():
            return Packing(sentences, length)
        return Packing(sentences, length, padding.flatten().argsort(stable=True)[:rows])

    def pack(self, grid: Tensor) -> Tensor:
        """(B, T) -> (N,), and (B, T, ...) -> (N, D)."""
        # With a plain number for D, a traced step need not compute its shapes as it runs.
        features = [math.prod(map(int, grid.shape[2:]))] if grid.dim() > 2 else []
        rows = grid.reshape(-1, *features)
        return rows if self.cells is None else rows.index_select(0, self.cells)

    def unpack(self, rows: Tensor) -> Tensor:
        """(N, ...) -> (B, T, ...). Cells with no row hold zeros."""
        if self.cells is not None:
            grid = rows.new_zeros(self.sentences * self.length, *rows.shape[1:])
            rows = grid.index_add_(0, self.cells, rows)  # Twice as fast as `index_copy_`.
        return rows.view(self.sentences, self.length, *map(int, rows.shape[1:]))


@dataclass(frozen=True)
class TimeOrder:
    """Rows in the order of torch's `PackedSequence`: step by step, longest sentence first."""

    packing: Packing
    sentences: Tensor  # (B,), longest first
    sizes: Tensor  # (T,) on the CPU, the number of sentences that reach each step

    @staticmethod
    def of(padding: Tensor) -> "TimeOrder":
        """`padding` must be on the right."""
        sentences = padding.sum(dim=1).argsort(stable=True)
        present = ~padding[sentences].T
        grid = torch.arange(padding.numel(), device=padding.device).view_as(padding)
        sizes = present.sum(dim=1).cpu()
        packing = Packing(len(padding), padding.size(1), grid[sentences].T[present])
        return TimeOrder(packing, sentences, sizes[sizes > 0])
