#!/usr/bin/env bash
# Fuzzes the reader, the upload route and the plan's file, side by side, for this many seconds (default 1200).
# Needs zstd, and a nightly Rust for AddressSanitizer.
# Inputs that fail are left in target/fuzz.
set -euo pipefail
source "$(dirname "$0")/tools.sh"
unpack_fuzz_crate
export CARGO_TARGET_DIR=$PWD/target/fuzz/build PATH=$PWD/target/fuzz/bin:$PATH
command -v cargo-fuzz >/dev/null || cargo install --quiet --locked --debug --root target/fuzz cargo-fuzz

# The seeds are the start of each fixture, and the compact logs in the stored fixture.
mkdir -p target/fuzz/{reader,upload,plan}
cp tests/fixtures/plan-format-1.json target/fuzz/plan
for log in tests/fixtures/recorded.jsonl tests/fixtures/logs/*/log.jsonl*; do
  head -c 8000 "$log" >"target/fuzz/reader/$(tr / - <<<"$log")"
done
python3 -c 'import sqlite3, sys
for (log,) in sqlite3.connect("file:tests/fixtures/store-format-1.db?immutable=1", uri=True).execute("select log from logs"):
    sys.stdout.buffer.write(log)' | zstd -d | csplit -sz -f target/fuzz/reader/compact- - '/SessionStart/' '{*}'
for seed in target/fuzz/reader/{tests,compact}-*; do
  { echo 'suite=a&target=2'; cat "$seed"; } >"target/fuzz/upload/${seed##*/}"
done

options=(--fuzz-dir target/fuzz-crate --codegen-units 16)
cargo +nightly fuzz build "${options[@]}"
for target in reader upload plan; do
  cargo +nightly fuzz run "${options[@]}" $target target/fuzz/$target -- -dict=tests/fuzz/words.dict -max_len=8192 -timeout=20 \
    -max_total_time="${1:-1200}" -artifact_prefix=target/fuzz/$target- -close_fd_mask=2 >target/fuzz/$target.log 2>&1 &
done
status=0
for job in $(jobs -p); do wait "$job" || status=1; done
tail -n 2 target/fuzz/*.log
exit $status
