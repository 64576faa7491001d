"""A worker that refuses its input, or is killed, ends the job in one line.

torch's launcher raises an error of its own, which holds the worker's traceback as text.
"""

import logging
import re
import sys
from collections.abc import Callable
from typing import Any

from fairseq.distributed import utils
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

from .errors import RefusalError
from .patching import wrap

EXPECTED = re.compile(r"(?:[\w.]+\.(?:Refusal|Input)Error|OSError): (.*)")


def call_main(stock: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    try:
        stock(*args, **kwargs)
    except ProcessExitedException as ended:
        if ended.signal_name:
            raise RefusalError(
                f"a worker was killed by {ended.signal_name}: run the command again to resume"
            ) from None
        sys.exit(ended.exit_code)
    except ProcessRaisedException as raised:
        if expected := EXPECTED.fullmatch(str(raised).strip().splitlines()[-1]):
            raise RefusalError(expected[1]) from None
        raise


def apply() -> None:
    wrap(utils, "call_main", call_main)
    # It announces each of the other workers as it stops them.
    logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)
