"""Repairs fairseq 0.12.2 as it is imported, so that its own commands run on a current Python.

`fairseq_delib_hook.pth` imports this module whenever Python starts, so it uses only what Python
has already loaded, and does nothing until one of the `_REPAIRED` modules is imported.
"""

import sys

TYPE_CHECKING = False  # importing `typing` would slow every program's start
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

_COMMANDS = [
    f"fairseq_cli.{name}" for name in ("generate", "interactive", "preprocess", "score", "train")
]
_REPAIRED = ("fairseq", "hydra.conf", "hydra.core.plugins", *_COMMANDS)
# Under its real name, compat would import the whole package into every fairseq program.
_COMPAT_NAME = "_fairseq_delib_compat"

_callbacks: "dict[str, list[Callable[[ModuleType], object]]]" = {}
_being_imported: set[str] = set()


def after_import(module_name: str, callback: "Callable[[ModuleType], object]") -> None:
    """Call `callback(module)` once that module is imported and repaired; now, if it already is."""
    if module_name in sys.modules and module_name not in _being_imported:
        callback(sys.modules[module_name])
    else:
        _callbacks.setdefault(module_name, []).append(callback)


def _load_compat() -> "ModuleType":
    if _COMPAT_NAME not in sys.modules:
        from importlib.util import module_from_spec, spec_from_file_location
        from pathlib import Path

        path = Path(__file__).parent / "fairseq_delib" / "compat" / "__init__.py"
        spec = spec_from_file_location(_COMPAT_NAME, path)
        assert spec is not None and spec.loader is not None
        sys.modules[_COMPAT_NAME] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_COMPAT_NAME])
    return sys.modules[_COMPAT_NAME]


class _Loader:
    """Stands in for a module's real loader until the module starts to run."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def get_code(self, name: str) -> "CodeType":
        """`python -m` runs this code instead of importing, which would skip a command's repairs."""
        if name in _COMMANDS:
            # A worker that is spawned for a GPU runs this code too, under another name.
            code = f"if __name__ == '__main__': from {name} import cli_main; cli_main()"
            return compile(code, f"<{name}>", "exec")
        return self._loader.get_code(name)

    def exec_module(self, module: "ModuleType") -> None:
        assert module.__spec__ is not None
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        _being_imported.add(name)
        try:
            if name in _REPAIRED:
                with _load_compat().repairing(module):
                    self._loader.exec_module(module)
            else:
                self._loader.exec_module(module)
        finally:
            _being_imported.discard(name)
        for callback in _callbacks.pop(name, []):
            callback(module)


class _Finder:
    """Lets the other finders locate a watched module, then wraps its loader."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if sys.meta_path[0] is not self:
            # pytest puts its finder first and would load hydra, a pytest plugin, unrepaired.
            # Hydra imports other packages before the modules that we watch, which brings us here.
            sys.meta_path[:] = sorted(sys.meta_path, key=lambda finder: finder is not self)
        if name not in _REPAIRED and name not in _callbacks:
            return None
        for finder in sys.meta_path[1:]:
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                if spec.loader is not None:  # a bare folder of that name has none
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


sys.meta_path.insert(0, _Finder())
