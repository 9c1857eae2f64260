"""Runs the named benchmarks, or all of them."""

import sys

from advice import simulator
from changes import changes
from history import comparing, history
from load import dashboards, server
from noise import noise
from overhead import recorder
from pages import pages
from plans import planning, savings
from sharding import sharding
from speed import builds, commands, peers, scaling, skimmer

PARTS = {
    part.__name__: part
    for part in (
        peers,
        commands,
        builds,
        scaling,
        skimmer,
        server,
        recorder,
        simulator,
        dashboards,
        changes,
        comparing,
        history,
        pages,
        planning,
        savings,
        sharding,
    )
}

# This one writes fixtures, so it runs only when it is named.
ON_REQUEST = {"noise": noise}

for name in sys.argv[1:] or PARTS:
    print(f"\n## {name}\n", flush=True)
    (PARTS | ON_REQUEST)[name]()
