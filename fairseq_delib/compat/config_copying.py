"""fairseq's commands spend half as long on reading their flags.

To assign one value, omegaconf 2.0 copies it together with its parent, and so the whole config. It
then gives the copy a new parent.
"""

import copy
from types import SimpleNamespace
from typing import Any

from omegaconf import basecontainer


def copy_without_parent(node: Any) -> Any:
    parent = node._get_parent()
    return copy.deepcopy(node, memo={id(parent): parent})


def apply() -> None:
    vars(basecontainer)["copy"] = SimpleNamespace(deepcopy=copy_without_parent)
