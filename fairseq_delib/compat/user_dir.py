"""`--user-dir fairseq_delib` finds the installed package, from any folder.

fairseq reads the value as a path. That misses an editable install, and is refused as "not globally
unique" once the package has been imported.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from fairseq import utils

from .errors import behave_as_command
from .patching import wrap

PACKAGE = "fairseq_delib"


def import_user_module(stock: Callable[[Any], None], args: Any) -> None:
    user_dir = getattr(args, "user_dir", None)
    if user_dir == PACKAGE:
        _register_plugin()
    elif user_dir is not None and _is_package_folder(folder := Path(user_dir).resolve()):
        sys.path.insert(0, str(folder.parent))
        try:
            _register_plugin()
        finally:
            sys.path.remove(str(folder.parent))
    else:
        stock(args)
        if user_dir is not None and PACKAGE in sys.modules:  # A user's plugin that builds on ours.
            _register_plugin()


def _is_package_folder(folder: Path) -> bool:
    return folder.name == PACKAGE and (folder / "__init__.py").is_file()


def _register_plugin() -> None:
    behave_as_command(import_module(PACKAGE).InputError)
    import_module(f"{PACKAGE}.tasks")


def apply() -> None:
    wrap(utils, "import_user_module", import_user_module)
