"""Deliberation networks (Xia et al. 2017) for fairseq.

Importing this package is cheap: torch and fairseq load only when a model does.
"""

import importlib
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from fairseq_delib.errors import InputError
from fairseq_delib_hook import after_import

if TYPE_CHECKING:
    from fairseq_delib.hub import Translator

__all__ = ["InputError", "load"]


def load(
    folder: str | os.PathLike[str],
    *more: str | os.PathLike[str],
    device: str | None = None,
    precision: str = "fp32",
) -> "Translator":
    """Open a model folder, or several as an ensemble, on `device` (default: a GPU if any).

    On a CPU, `precision="int8"` makes a large model faster, and changes a few of its outputs.
    """
    from fairseq_delib.hub import Translator

    return Translator([folder, *more], device, precision)


def _register_plugin(_fairseq: ModuleType) -> None:
    # When one of our own modules is what imports fairseq, this would be a circular import.
    ours = {name for name in sys.modules if name.startswith("fairseq_delib.")}
    if ours == {"fairseq_delib.errors"}:
        importlib.import_module("fairseq_delib.tasks")


after_import("fairseq", _register_plugin)
