#!/usr/bin/env bash
# The benchmarks behind docs/performance.md, as Markdown tables. Name some parts, or none for all:
# peers commands builds scaling skimmer server recorder simulator dashboards changes comparing history pages planning savings sharding
# "noise" records the fixtures of step detection again.
set -euo pipefail
source "$(dirname "$0")/tools.sh"

install_peers() {
  pip install -q --disable-pip-version-check -r tests/bench/requirements.txt
}

once peers tests/requirements*.txt tests/bench/requirements.txt
once servers tests/debian-servers.sh
install_slotscope --release
PYTHONPATH=tests/e2e python tests/bench/main.py "$@"
