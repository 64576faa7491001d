import json
from pathlib import Path

import pytest

import fairseq_delib


@pytest.mark.parametrize("name", ["1/recurrent", "1/reversed", "1/transformer"])
def test_a_saved_model_opens_and_gives_the_same_output(name):
    folder = Path(__file__).parent / name
    rows = list(map(json.loads, (folder / "expected.jsonl").read_bytes().splitlines()))
    results = fairseq_delib.load(folder).deliberate([row["source"] for row in rows], draft_weight=0)
    for row, result in zip(rows, results, strict=True):
        assert (result.draft, result.output) == (row["draft"], row["output"])
        assert result.score == pytest.approx(row["score"], abs=1e-3)
