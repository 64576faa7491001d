import inspect
from importlib import import_module

from fairseq import checkpoint_utils
from fairseq.data.iterators import EpochBatchIterator
from fairseq.optim.lr_scheduler.reduce_lr_on_plateau import ReduceLROnPlateauLRSchedule
from fairseq.tasks import FairseqTask
from fairseq.trainer import Trainer


def named_arguments(function):
    found = inspect.signature(function).parameters.values()
    return [x.name for x in found if x.kind == x.POSITIONAL_OR_KEYWORD]


def test_repaired_functions_take_their_arguments_by_the_stock_names():
    """A plugin may call `task.filter_indices_by_size(..., max_positions=n)`."""
    owners = [checkpoint_utils, import_module("fairseq_cli.train")]
    owners += [EpochBatchIterator, FairseqTask, ReduceLROnPlateauLRSchedule, Trainer]
    checked = 0
    for owner in owners:
        for function in vars(owner).values():
            while inspect.isfunction(function) and function.__code__.co_name == "repaired":
                wrapper = inspect.getclosurevars(function).nonlocals["wrapper"]
                instance = int(inspect.isclass(owner))
                ours = named_arguments(wrapper)[1 + instance :]
                assert ours == named_arguments(function)[instance:][: len(ours)], wrapper
                function, checked = function.__wrapped__, checked + 1
    assert checked > 20
