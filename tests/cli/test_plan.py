"""Which stages `train` plans."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from fairseq_delib.training.flags import by_name
from fairseq_delib.training.plan import Plan
from fairseq_delib.training.prepare import Prepared
from fairseq_delib.training.presets import PRESETS
from fairseq_delib.training.validation import Measure

PARENT = SimpleNamespace(folder=Path("parent"), passes=1)
FULL, LOW = "0.006", "0.001"


@pytest.mark.parametrize(
    ("options", "rates", "order"),
    [
        ({}, [FULL, FULL], "reversed"),
        ({"seconds": 1e6}, [FULL, FULL], "reversed"),
        ({"seconds": 60}, [FULL, LOW], None),
        ({"user_flags": ["--estimator", "paper"]}, [FULL, LOW], None),
        ({"polishes": True, "seconds": 60}, [FULL, FULL], None),
        ({"passes": 1}, [FULL], None),
        ({"parent": PARENT}, [LOW, LOW], None),
        ({"parent": PARENT, "polishes": True}, [LOW, LOW], None),
    ],
)
def test_only_a_new_model_with_time_enough_learns_to_draft_backwards(options, rates, order):
    usual = {"parent": None, "passes": 2, "gpu": False, "workers": 1, "user_flags": []}
    text = Prepared(target_pieces=10**6, batch_pieces=10**6)
    plan = Plan(
        PRESETS["rnn-tiny"],
        Path(),
        measure=Measure(),
        optimizer="adam",
        text=text,
        **usual | options,
    ).fitted()
    stages = [by_name(stage.flags) for stage in plan.stages()]
    assert [flags["--lr"] for flags in stages] == rates
    assert stages[-1].get("--draft-order") == order
    assert sum(plan.course(index).time_share for index in range(len(stages))) == pytest.approx(1)
