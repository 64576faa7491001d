"""Hides notices that fairseq causes on every run, and that a user can do nothing about."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def hiding_import_notices() -> Iterator[None]:
    """fairseq's speech code has a bad escape, and tells everyone to install tensorboardX."""
    # Python names the module by its path here. It shows where nothing is precompiled, as with uv.
    warnings.filterwarnings("ignore", category=SyntaxWarning, module=r".*[/\\]fairseq[/\\]")
    logger = logging.getLogger("fairseq.tasks.text_to_speech")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def apply() -> None:
    warnings.filterwarnings("ignore", "'pin_memory' argument is set as true but no accelerator")
    warnings.filterwarnings("ignore", r"`torch\.cuda\.amp\.autocast", module=r"fairseq\.")
    warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated", FutureWarning)
