name: tests
on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # The requirements include pytest-xdist, pytest-split and slotscope.
      - run: pip install -r requirements-test.txt
      # A step's time limit, unlike the job's, leaves time to push a hung run.
      - run: pytest -n4 --splits 4 --group ${{ matrix.shard }} --slotscope
        timeout-minutes: 30

      - name: Summarise the run
        if: always()
        run: slotscope report --format markdown --shard ${{ matrix.shard }} slotscope.jsonl >> "$GITHUB_STEP_SUMMARY"

      # GitHub has no variable for a matrix leg, so the shard is named here.
      - name: Push the run, even if tests failed
        if: always()
        env:
          OTEL_EXPORTER_OTLP_ENDPOINT: ${{ vars.OTLP_ENDPOINT }}
          OTEL_EXPORTER_OTLP_HEADERS: ${{ secrets.OTLP_HEADERS }}
        run: slotscope push --shard ${{ matrix.shard }} slotscope.jsonl
