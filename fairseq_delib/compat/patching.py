"""How a repair wraps a fairseq function, and how it tells our runs from others."""

import functools
from collections.abc import Callable
from typing import Any


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """Make `owner.name(...)` call `wrapper(stock, ...)`, where `stock` is what it was before.

    The stock function stays reachable as `owner.name.__wrapped__`.
    """
    stock = getattr(owner, name)

    @functools.wraps(stock)
    def repaired(*args: Any, **kwargs: Any) -> Any:
        return wrapper(stock, *args, **kwargs)

    setattr(owner, name, repaired)


def is_ours(task: object) -> bool:
    """Whether this is one of fairseq-delib's tasks, which this folder cannot import."""
    return any(kind.__module__.startswith("fairseq_delib.") for kind in type(task).__mro__)
