"""Runs the named benchmarks, or all of them."""

import sys

from advice import simulator
from changes import changes
from history import comparing, history
from load import dashboards, server
from overhead import recorder
from plans import planning, savings
from sharding import sharding
from speed import commands, peers, scaling, skimmer

PARTS = {
    part.__name__: part
    for part in (
        peers,
        commands,
        scaling,
        skimmer,
        server,
        recorder,
        simulator,
        dashboards,
        changes,
        comparing,
        history,
        planning,
        savings,
        sharding,
    )
}

for name in sys.argv[1:] or PARTS:
    print(f"\n## {name}\n", flush=True)
    PARTS[name]()
