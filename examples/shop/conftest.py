"""A small suite to try slotscope on. Sleeping stands in for a database and for other services."""

import time

import pytest


@pytest.fixture(scope="session")
def database():
    time.sleep(0.3)
    return {}


@pytest.fixture
def customer(database):
    time.sleep(0.01)
    database["customer"] = {"cart": []}
    return database["customer"]
