"""How a repair wraps a fairseq function, and how it tells our runs from others."""

import functools
from argparse import Namespace
from collections.abc import Callable
from typing import Any


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """Make `owner.name(...)` call `wrapper(stock, ...)`, where `stock` is what it was before.

    The stock function stays reachable as `owner.name.__wrapped__`. Callers may pass arguments by
    name, so the wrapper's must have the stock names.
    """
    stock = getattr(owner, name)

    @functools.wraps(stock)
    def repaired(*args: Any, **kwargs: Any) -> Any:
        return wrapper(stock, *args, **kwargs)

    setattr(owner, name, repaired)


def as_config(cfg: Any) -> Any:
    """A command's `main` takes either its flags or the config that is made of them."""
    from fairseq.dataclass import utils  # hydra's repairs use this file without fairseq.

    return utils.convert_namespace_to_omegaconf(cfg) if isinstance(cfg, Namespace) else cfg


def is_ours(thing: object) -> bool:
    """Whether a task or model, or its class, is fairseq-delib's, which this folder can't import."""
    kind = thing if isinstance(thing, type) else type(thing)
    return any(base.__module__.startswith("fairseq_delib.") for base in kind.__mro__)
