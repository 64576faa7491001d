"""A look at a decoder's attention weights, which its layers do not return."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from torch import Tensor

# One for each thread, so that watching does not disturb others who share the model.
_seen: ContextVar[list[Tensor] | None] = ContextVar("seen", default=None)


def show(weights: Callable[[], Tensor]) -> None:
    """Offer a layer's attention over a memory, (B, W, S). It is computed only for a watcher."""
    if (seen := _seen.get()) is not None:
        seen.append(weights())


@contextmanager
def watching() -> Iterator[list[Tensor]]:
    """Collect all that is shown, in order."""
    seen: list[Tensor] = []
    token = _seen.set(seen)
    try:
        yield seen
    finally:
        _seen.reset(token)
