"""`--tokenizer moses` takes its languages from the data, as the task does.

Without `-s` and `-t`, fairseq hands it None for both, and stops with Hydra's traceback.
"""

import os
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from fairseq.data.data_utils import infer_language_pair
from fairseq.dataclass import utils as config_utils
from fairseq.utils import split_paths

from .errors import RefusalError
from .patching import wrap


def override_module_args(stock: Callable[[Namespace], Any], args: Namespace) -> Any:
    given = vars(args)
    languages = given.get("source_lang", ""), given.get("target_lang", "")
    if given.get("tokenizer") == "moses" and None in languages:
        folder = split_paths(given.get("data") or "")[0]
        found = infer_language_pair(folder) if os.path.isdir(folder) else (None, None)
        if not all(found):
            raise RefusalError("--tokenizer moses needs the languages: give -s and -t")
        args.source_lang, args.target_lang = found
    return stock(args)


def apply() -> None:
    wrap(config_utils, "override_module_args", override_module_args)
