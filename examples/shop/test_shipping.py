import time

import pytest


@pytest.mark.parametrize("kilograms", [1, 2, 5, 10, 20, 30])
def test_quote(kilograms):
    time.sleep(0.12)
    assert 4 + kilograms / 2 < 20
