import os
import time

import pytest


@pytest.mark.parametrize("items", range(1, 13))
def test_total(customer, items):
    customer["cart"] += [3] * items
    time.sleep(0.05)
    assert sum(customer["cart"]) == 3 * items


def test_checkout(customer):
    # This is the slowdown that the bundled history shows.
    time.sleep(1.4 if os.environ.get("SLOW_CHECKOUT") else 0.3)
    assert customer["cart"] == []
