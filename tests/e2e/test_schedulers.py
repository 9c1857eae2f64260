"""Each scheduler model deals out tests exactly as the installed pytest-xdist does, on a virtual clock."""

import heapq
import json
import random
from types import SimpleNamespace

import logs
import pytest
from harness import ROOT, succeed
from xdist import scheduler

CLASSES = {
    "load": scheduler.LoadScheduling,
    "worksteal": scheduler.WorkStealingScheduling,
    "loadfile": scheduler.LoadFileScheduling,
    "loadscope": scheduler.LoadScopeScheduling,
    "loadgroup": scheduler.LoadGroupScheduling,
}


class Node:
    def __init__(self, number, steals):
        self.gateway = SimpleNamespace(id=f"gw{number}")
        self.queue, self.ran, self.steals = [], [], steals
        self.shutting_down = self.busy = False

    def send_runtest_some(self, indices):
        self.queue += indices

    def send_steal(self, indices):
        self.queue = [index for index in self.queue if index not in indices]
        self.steals.append((self, indices))

    def shutdown(self):
        self.shutting_down = True


def by_xdist(dist, workers, ids, lengths):
    config = SimpleNamespace(
        getvalue=lambda _: [f"{workers}*popen"], getoption=lambda _: None, option=SimpleNamespace(loadscopereorder=True)
    )
    steals, running, now = [], [], 0
    nodes, sched = (
        [Node(number, steals) for number in range(workers)],
        CLASSES[dist](config, scheduler.load.Producer("", enabled=False)),
    )
    for node in nodes:
        sched.add_node(node)
        sched.add_node_collection(node, ids)
    sched.schedule()
    while True:
        while steals:
            sched.remove_pending_tests_from_node(*steals.pop())
        for number, node in enumerate(nodes):
            node.shutting_down |= sched.tests_finished
            if not node.busy and len(node.queue) >= (1 if node.shutting_down else 2):
                node.busy = True
                heapq.heappush(running, (now + lengths[node.queue[0]], number))
        if not running:
            return [node.ran for node in nodes]
        now, number = heapq.heappop(running)
        node = nodes[number]
        index, node.busy = node.queue.pop(0), False
        node.ran.append(ids[index])
        sched.mark_test_complete(node, index, lengths[index])


def workload(seed):
    rng, ids = random.Random(seed), []
    for file in range(rng.choice([1, 3, 12])):
        for parent in ["", *(f"Test{n}::" for n in range(rng.randrange(3)))]:
            ids += [
                f"f{file}.py::{parent}t[{n}]{rng.choice(['', '', '@db', '@net'])}"
                for n in range(rng.choice([1, 2, 5, 30]))
            ]
    return rng.choice([1, 2, 3, 4, 8]), ids, [rng.lognormvariate(-3, 1.3) + 0.001 for _ in ids]


@pytest.mark.parametrize("dist", CLASSES)
def test_the_model_makes_the_same_assignments(tmp_path, dist):
    for seed in range(40):
        workers, ids, lengths = workload(seed)
        ends = [1.8e9 + sum(lengths[:count]) for count in range(len(ids) + 1)]
        (tmp_path / "log").write_bytes(
            logs.session(logs.attempt(test, None, *ends[n : n + 2]) for n, test in enumerate(ids))
        )
        ours = succeed(ROOT / "target/debug/examples/replay", tmp_path / "log", workers, dist)
        assert [json.loads(lane) for lane in ours.splitlines()] == by_xdist(dist, workers, ids, lengths), seed
