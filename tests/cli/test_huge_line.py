import gzip
import subprocess
import sys
from pathlib import Path

import pytest

MODEL = Path(__file__).parents[1] / "formats/1/recurrent"
# Far below the line's size, so the commands pass only if they never hold it.
CAPPED = 'ulimit -d 90000 && exec "$@"'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("huge")
    (made / "huge.gz").write_bytes(gzip.compress(b"word " * 200_000) * 100)
    (made / "short").write_text("Cat.\n")
    return made


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.parametrize(
    "arguments",
    [
        ["translate", MODEL, "-i", "huge.gz"],
        ["rescore", MODEL, "--source", "short", "--nbest", "huge.gz"],
    ],
    ids=["translate", "rescore"],
)
def test_a_100_mb_line_is_refused_without_being_read(arguments, folder):
    command = ["sh", "-c", CAPPED, "sh", sys.executable, "-m", "fairseq_delib", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.stderr == "error: huge.gz, line 1, is over 100,000 characters long\n"
