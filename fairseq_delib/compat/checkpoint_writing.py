"""A run that is killed, or fills the disk, while it saves keeps its last checkpoint.

fairseq writes one file safely, then copies it straight over `checkpoint_last.pt` and the others.
When a write fails, it tries again after the bytes already written, and keeps the result.
"""

from collections.abc import Callable

import torch
from fairseq import checkpoint_utils
from fairseq.file_io import PathManager

from .patching import wrap
from .whole_files import replacing


def copy(
    stock: Callable[..., object], src_path: str, dst_path: str, overwrite: bool = False
) -> object:
    if not overwrite or not PathManager.supports_rename(dst_path):
        return stock(src_path, dst_path, overwrite)
    with replacing(dst_path) as unfinished:
        if not (copied := stock(src_path, unfinished, overwrite)):
            raise OSError(f"could not copy {src_path} to {dst_path}")
    return copied


def save(stock: Callable[..., None], obj: object, filename: str, async_write: bool = False) -> None:
    if async_write or not PathManager.supports_rename(filename):
        stock(obj, filename, async_write)
        return
    with replacing(filename) as unfinished, open(unfinished, "wb") as file:
        try:
            torch.save(obj, file)
        except RuntimeError as error:
            # torch buries the cause under a failure to close its archive.
            raise error.__context__ or error from None


def apply() -> None:
    wrap(PathManager, "copy", copy)
    wrap(checkpoint_utils, "torch_persistent_save", save)
