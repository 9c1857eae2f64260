import hashlib
import os
import random
import time

import pytest


@pytest.mark.parametrize("rounds", [1000, 10_000, 50_000])
def test_password(rounds):
    assert len(hashlib.pbkdf2_hmac("sha256", b"password", b"salt", rounds)) == 32


def test_session_expires(customer):
    time.sleep(0.15)
    assert random.random() >= float(os.environ.get("FLAKINESS", 0))
