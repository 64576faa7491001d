import pytest
from fairseq.data import ListDataset
from fairseq.data.iterators import EpochBatchIterator


@pytest.mark.parametrize(("count", "workers"), [(1, 2), (7, 2), (8, 2), (10, 4)])
def test_workers_get_neighbouring_batches_and_none_is_lost(count, workers):
    options = {"num_shards": workers, "grouped_shuffling": True}
    batches = [[index] for index in range(count)]
    shards = [
        EpochBatchIterator(ListDataset(range(count)), list, batches, shard_id=rank, **options)
        for rank in range(workers)
    ]
    for _ in range(2):
        updates = zip(*(shard.next_epoch_itr() for shard in shards), strict=True)
        found = sorted(sum(update, []) for update in updates)
        assert found == [list(range(count))[x : x + workers] for x in range(0, count, workers)]
