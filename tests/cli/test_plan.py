"""Which stages `train` plans."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from fairseq_delib.training.flags import by_name, parse
from fairseq_delib.training.plan import Plan
from fairseq_delib.training.prepare import Prepared
from fairseq_delib.training.presets import PRESETS
from fairseq_delib.training.validation import Measure

PARENT = SimpleNamespace(folder=Path("parent"), passes=1, reverses=False)
FULL, LOW = "0.006", "0.001"


def planned(pieces=10**6, **options):
    usual = {"parent": None, "passes": 2, "gpu": False, "workers": 1, "user_flags": []}
    text = Prepared(target_pieces=pieces, batch_pieces=pieces)
    return Plan(
        PRESETS["rnn-tiny"],
        Path(),
        measure=Measure(),
        optimizer="adam",
        text=text,
        **usual | options,
    ).fitted()


@pytest.mark.parametrize(
    ("options", "rates", "order"),
    [
        ({}, [FULL, FULL], "reversed"),
        ({"seconds": 1e6}, [FULL, FULL], "reversed"),
        ({"seconds": 60}, [FULL, LOW], None),
        ({"user_flags": ["--estimator", "paper"]}, [FULL, LOW], None),
        ({"user_flags": ["--first-pass-weight=0"]}, [FULL, LOW], None),
        ({"polishes": True, "seconds": 60}, [FULL, FULL], None),
        ({"passes": 1}, [FULL], None),
        ({"parent": PARENT}, [LOW, LOW], None),
        ({"parent": PARENT, "polishes": True}, [LOW, LOW], None),
    ],
)
def test_only_a_new_model_with_time_enough_learns_to_draft_backwards(options, rates, order):
    plan = planned(**options)
    stages = [by_name(stage.flags) for stage in plan.stages()]
    assert [flags["--lr"] for flags in stages] == rates
    assert stages[-1].get("--draft-order") == order
    assert sum(plan.course(index).time_share for index in range(len(stages))) == pytest.approx(1)


@pytest.mark.parametrize(("reverses", "reward_weight"), [(True, "0"), (False, None)])
def test_fine_tuning_keeps_the_loss_that_goes_with_the_order(reverses, reward_weight):
    parent = SimpleNamespace(folder=Path("parent"), passes=2, reverses=reverses)
    (stage,) = planned(parent=parent).stages()
    assert by_name(stage.flags).get("--reward-weight") == reward_weight


@pytest.mark.parametrize(
    ("options", "tokens"),
    [
        ({"pieces": 100_000}, 1000),
        ({"pieces": 500_000}, 2500),
        ({"pieces": 500_000, "workers": 2}, 1200),
        ({"pieces": 10**8}, 3000),
        ({"pieces": 10**8, "seconds": 60}, 1000),
        ({"pieces": 500_000, "user_flags": ["--max-tokens=1000"]}, 1000),
        ({"pieces": 500_000, "begun_batch": 1000}, 1000),
    ],
)
def test_only_a_long_run_takes_larger_batches_and_it_has_as_many_epochs(options, tokens):
    plan = planned(**options)
    for index, stage in enumerate(plan.stages()):
        args, course = parse(stage.flags), plan.course(index)
        updates = course.epochs * options["pieces"] / tokens / plan.workers
        assert args.max_tokens == tokens
        assert args.max_update == pytest.approx(min(updates, course.updates[1]), abs=1)
