"""Which stages `train` plans."""

from itertools import permutations
from pathlib import Path
from types import SimpleNamespace

import pytest

from fairseq_delib.training.flags import by_name, parse
from fairseq_delib.training.plan import Batches, Plan
from fairseq_delib.training.prepare import Prepared
from fairseq_delib.training.presets import PRESETS
from fairseq_delib.training.validation import Measure

PARENT = SimpleNamespace(folder=Path("parent"), passes=1, reverses=False)
FULL, LOW = "0.006", "0.001"


def planned(pieces=10**6, preset="rnn-tiny", **options):
    usual = {"parent": None, "passes": 2, "gpu": False, "workers": 1, "user_flags": []}
    text = Prepared(target_pieces=pieces, batch_pieces=pieces)
    return Plan(PRESETS[preset], Path(), measure=Measure(), text=text, **usual | options).fitted()


@pytest.mark.parametrize(
    ("options", "rates", "order"),
    [
        ({}, [FULL, FULL], "reversed"),
        ({"seconds": 1e6}, [FULL, FULL], "reversed"),
        ({"seconds": 60}, [FULL, LOW], None),
        ({"seconds": 60, "gpu": True}, [FULL, LOW], None),
        ({"seconds": 600, "gpu": True}, [FULL, FULL], "reversed"),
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
        ({"pieces": 500_000, "begun": Batches(1000, 1)}, 1000),
    ],
)
def test_only_a_long_run_takes_larger_batches_and_it_has_as_many_epochs(options, tokens):
    plan = planned(**options)
    for index, stage in enumerate(plan.stages()):
        args, course = parse(stage.flags), plan.course(index)
        updates = course.epochs * options["pieces"] / tokens / plan.workers
        assert args.max_tokens == tokens
        assert args.max_update == pytest.approx(min(updates, course.updates[1]), abs=1)


@pytest.mark.parametrize(
    ("options", "tokens", "updates", "dropout"),
    [
        ({"pieces": 200_000}, 8000, [2000, 1500], 0.3),
        ({"pieces": 4_000_000}, 8000, [10_000, 7500], 0.2),
        ({"pieces": 200_000, "workers": 2}, 8000, [1000, 750], 0.3),
        ({"pieces": 200_000, "user_flags": ["--max-tokens-valid=9"]}, 8000, [2000, 1500], 0.3),
        ({"pieces": 200_000, "user_flags": ["--max-tokens=2000"]}, 2000, [2000, 1500], 0.2),
        ({"pieces": 200_000, "parent": PARENT}, 2000, [600, 600], None),
        ({"pieces": 10**8, "seconds": 600}, 8000, [100_000, 20_000], 0.0),
    ],
)
def test_a_gpu_takes_larger_batches_without_losing_updates(options, tokens, updates, dropout):
    plan = planned(preset="transformer-tiny", gpu=True, **options)
    stages = [parse(stage.flags) for stage in plan.stages()]
    assert [args.max_tokens for args in stages] == [tokens, tokens]
    assert [args.max_update for args in stages] == updates
    assert getattr(stages[0], "dropout", None) == dropout


@pytest.mark.parametrize(
    ("first", "then"), list(permutations([{"gpu": True}, {"workers": 1}, {"workers": 4}], 2))
)
def test_a_run_that_moves_to_other_hardware_keeps_its_course(first, then):
    begun = planned(450_000, **first)
    moved = planned(450_000, begun=begun.batches, **then)
    for stages in zip(begun.stages(), moved.stages(), strict=True):
        before, after = (vars(parse(stage.flags)) for stage in stages)
        for name in ("max_update", "max_tokens", "optimizer", "lr", "dropout"):
            assert after.get(name) == before.get(name)
