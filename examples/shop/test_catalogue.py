import time

import pytest


@pytest.mark.parametrize("size", [10_000, 50_000, 100_000])
def test_sorting(size):
    assert sorted(range(size), key=str)[0] == 0


@pytest.mark.parametrize("word", ["lamp", "desk", "chair", "shelf", "rug", "clock"])
def test_search(database, word):
    time.sleep(0.1)
    assert word not in database
