"""Repairs to fairseq 0.12.2, one topic a file. docs/fairseq-repairs.md lists them.

The start-up hook loads this folder by path under another name, so it uses only relative imports
and nothing else from `fairseq_delib`. A topic has an `apply()`, unless it must act while
fairseq is being imported.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from .new_python import tolerating_old_code
from .notices import hiding_import_notices

# A module, and the topics to apply once it has been imported. A later wrapper runs first.
TOPICS = {
    "hydra.conf": [],
    "hydra.core.plugins": ["hydra_plugins"],
    "fairseq": [
        "alignments",
        "cached_data",
        "checkpoint_loading",
        "checkpoint_settings",
        "checkpoint_writing",
        "config_copying",
        "cpu_workers",
        "distributed",
        "errors",
        "grouped_shuffling",
        "line_endings",
        "missing_plugin",
        "moses_escapes",
        "moses_languages",
        "ngram_blocking",
        "notices",
        "odd_lines",
        "orphans",
        "plateau_resume",
        "precision_flags",
        "restore_file",
        "resume_position",
        "timed_saves_flag",
        "token_blocks",
        "transformer_fast_path",
        "unicode_forms",
        "user_dir",
        "validate_task",
        "worker_errors",
    ],
    "fairseq_cli.generate": ["generate_shards"],
    "fairseq_cli.interactive": [
        "interactive_alignments",
        "interactive_history",
        "interactive_input",
    ],
    "fairseq_cli.preprocess": ["preprocess_outputs", "preprocess_inputs"],
    "fairseq_cli.score": ["score"],
    "fairseq_cli.train": [
        "async_saves",
        "divergence",
        "hydra_training",
        "last_update",
        "resume_changes",
        "resume_progress",
        "save_dir_lock",
        "timed_saves",
    ],
}
# Other releases have other faults, and must keep working if someone installs one over ours.
RELEASES = {"hydra": "1.0.", "fairseq": "0.12.2"}


@contextmanager
def repairing(module: ModuleType) -> Iterator[None]:
    """Surrounds the import of one of the modules in `TOPICS`."""
    with tolerating_old_code(), hiding_import_notices():
        yield
    if _is_known_release("hydra" if module.__name__.startswith("hydra") else "fairseq"):
        for topic in TOPICS[module.__name__]:
            import_module(f".{topic}", __name__).apply()


def _is_known_release(package: str) -> bool:
    return getattr(import_module(package), "__version__", "").startswith(RELEASES[package])
