#!/usr/bin/env bash
# The end-to-end tests: real pytest, Prometheus, VictoriaMetrics, OTLP receivers and Chromium, all on 127.0.0.1.
# Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/tools.sh"

once servers tests/debian-servers.sh
once conda
once pythons
once plugins tests/requirements-plugins.txt
once xdists
once axe
once grafana tests/e2e/grafana/package.json
command -v chromium >/dev/null || { apt-get update -qq && apt-get install -y -qq chromium >/dev/null; }
cargo build --locked --quiet --examples
install_slotscope --profile dev
pytest "$@"
