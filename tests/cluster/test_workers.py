import numpy as np
import pytest

from phonotrellis import workers as module
from phonotrellis.workers import Workers, in_fixed_groups


@pytest.mark.parametrize("count", [1, 2, 16, 17, 256, 300])
def test_every_shard_is_added_once_and_in_order(count):
    workers = Workers(3)
    total = workers.total(lambda n: ([n], 1), workers.column(range(count)))
    assert total == (list(range(count)), count)


def test_groups_depend_only_on_the_count():
    assert in_fixed_groups(list, iter(range(18)), 18) == [list(range(16)), [16, 17]]


def test_a_column_too_large_for_memory_reads_back_the_same(monkeypatch):
    monkeypatch.setattr(module, "_IN_MEMORY", 20_000)
    workers = Workers(2)
    kept = workers.keep(lambda n: np.full(1000, n), workers.column(range(9)))
    assert list(workers.each(np.sum, kept)) == [1000 * n for n in range(9)]
