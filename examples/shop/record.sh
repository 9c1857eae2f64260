#!/usr/bin/env bash
# Records 50 builds of this suite into a folder, each in two shards of two workers. One test is flaky, and another is slower
# from build 26 on. Needs slotscope, pytest-xdist and pytest-rerunfailures.
#
# The bundled history is such a folder: cat FOLDER/*.jsonl | xz -9 >examples/history.jsonl.xz
set -euo pipefail
logs=${1:?give a folder for the logs}

export FLAKINESS=0.15
for build in $(seq 50); do
  if [ "$build" -gt 25 ]; then export SLOW_CHECKOUT=1; fi
  commit=$(git hash-object --stdin <<<"$build")
  for shard in 1 2; do
    pytest -q -n2 --reruns=1 -p no:cacheprovider "$(dirname "$0")" --slotscope-shard="$shard/2" \
      --slotscope-log="$logs/$(printf %02d "$build")-$shard.jsonl" \
      --slotscope-label={repo=acme/shop,suite=test,branch=main,"build=$build","commit=$commit"} >/dev/null &
  done
  # A build may fail its flaky test, but it must have run.
  wait
  slotscope check --shards "$logs/$(printf %02d "$build")"-?.jsonl >/dev/null
  echo "build $build of 50"
done
