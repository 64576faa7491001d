"""A checkpoint's settings cannot run code, read the environment, or have other files opened.

Safe unpickling is not enough: stock models pass saved strings, such as the Transformer's
`adaptive_softmax_cutoff`, to `eval`. All they need is arithmetic on literals: `[(512, 3)] * 20`.
omegaconf would also replace a saved `${env:NAME}` with that variable's value.
"""

import ast
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from fairseq import checkpoint_utils
from omegaconf import DictConfig, OmegaConf

from .errors import RefusalError
from .patching import wrap

READERS_OF_SETTINGS = ("fairseq.criterions.", "fairseq.models.", "fairseq.utils")
LITERALS = (ast.Expression, ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Load)
ARITHMETIC = (ast.BinOp, ast.operator, ast.UnaryOp, ast.unaryop)
# Files that gave a model its first weights. The checkpoint's own take their place anyway.
STARTING_POINTS = {
    "warm_start": None,
    "forward_model": None,
    "backward_model": None,
    "encoder_embed_path": None,
    "decoder_embed_path": None,
    "decoder_freeze_embed": False,  # Stock lstm cannot be built with this and no such file.
}
_OTHER_SETTING = re.compile(r"\$\{[\w.]+\}")


class SettingError(RefusalError):
    """For a caller that knows which file the setting is from."""


def evaluate_literals(setting: str) -> Any:
    # As from `eval`, anything but a string gets a TypeError, which `utils.eval_bool` relies on.
    tree = ast.parse(str.strip(setting), mode="eval")
    if not all(isinstance(node, LITERALS + ARITHMETIC) for node in ast.walk(tree)):
        raise RefusalError(f"the setting {setting!r} is code; only literal values are evaluated")
    return eval(compile(tree, "<setting>", "eval"))


def upgrade_state_dict(stock: Callable[[Any], Any], state: dict[str, Any]) -> Any:
    """fairseq calls this on every checkpoint, before it uses the settings."""
    cfg = state.get("cfg")
    if isinstance(cfg, DictConfig):
        _disarm(OmegaConf.to_container(cfg, resolve=False))
        if isinstance(model := cfg.get("model"), DictConfig):  # That was only a copy of this one.
            _forget_starting_points(model)
    _disarm(state.get("args"))
    return stock(state)


def _disarm(value: Any) -> None:
    if isinstance(value, str) and "${" in value and not _OTHER_SETTING.fullmatch(value):
        raise SettingError(f"its setting {value[:80]!r} could read this machine's environment")
    if isinstance(value, Namespace):
        value = vars(value)
    if isinstance(value, dict):
        _forget_starting_points(value)
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            _disarm(item)


def _forget_starting_points(settings: Any) -> None:
    settings.update({name: unset for name, unset in STARTING_POINTS.items() if name in settings})


def apply() -> None:
    wrap(checkpoint_utils, "_upgrade_state_dict", upgrade_state_dict)
    for name, module in list(sys.modules.items()):
        if name.startswith(READERS_OF_SETTINGS):
            vars(module)["eval"] = evaluate_literals
