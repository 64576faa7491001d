"""A checkpoint that needs `--user-dir` says so, where fairseq asserts and prints a whole config."""

from collections.abc import Callable, Container
from typing import Any

from fairseq import models, tasks

from .errors import RefusalError
from .patching import wrap


def build_model(stock: Callable[..., Any], cfg: Any, *args: Any, **kwargs: Any) -> Any:
    known = models.ARCH_MODEL_REGISTRY.keys() | models.MODEL_DATACLASS_REGISTRY.keys()
    _require("architecture", getattr(cfg, "_name", None) or getattr(cfg, "arch", None), known)
    return stock(cfg, *args, **kwargs)


def setup_task(stock: Callable[..., Any], cfg: Any, **kwargs: Any) -> Any:
    _require("task", getattr(cfg, "task", None) or getattr(cfg, "_name", None), tasks.TASK_REGISTRY)
    return stock(cfg, **kwargs)


def _require(kind: str, name: object, known: Container[str]) -> None:
    if isinstance(name, str) and name not in known:
        advice = "for a fairseq-delib model, add --user-dir fairseq_delib --task deliberation"
        if "deliberation" in tasks.TASK_REGISTRY:
            advice = "name that plugin with --user-dir"
        raise RefusalError(f"the {kind} '{name}' comes from a plugin that is not loaded; {advice}")


def apply() -> None:
    wrap(models, "build_model", build_model)
    wrap(tasks, "setup_task", setup_task)
