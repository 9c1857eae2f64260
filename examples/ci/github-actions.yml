# It needs requirements-test.txt, from this folder. The first job builds slotscope once, and the others find it in the cache.
name: tests
on:
  push:
    branches: [main]
  pull_request:
env:
  SLOTSCOPE_URL: ${{ vars.SLOTSCOPE_URL }}

jobs:
  # One plan for all shards. Without one, as before the first build of the main branch, or for a fork, which gets no
  # secrets, all shards split by the hashes of the files.
  plan:
    runs-on: ubuntu-latest
    outputs:
      option: ${{ steps.plan.outputs.option }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          cache: pip
          cache-dependency-path: requirements-test.txt
      - run: pip install -r requirements-test.txt
      - id: plan
        env:
          SLOTSCOPE_TOKEN: ${{ secrets.SLOTSCOPE_TOKEN }}
        run: |
          if slotscope plan --server "$SLOTSCOPE_URL" --suite test --shards 4 --workers 4 -o plan.json; then
            echo "option=--slotscope-plan=plan.json" >> "$GITHUB_OUTPUT"
          else
            echo "::warning::There is no plan, so the shards are not balanced."
          fi
      - if: steps.plan.outputs.option
        uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan.json
          overwrite: true

  test:
    needs: plan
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
          cache: pip
          cache-dependency-path: requirements-test.txt
      - run: pip install -r requirements-test.txt
      - if: needs.plan.outputs.option
        uses: actions/download-artifact@v5
        with:
          name: plan
      # A step's time limit, unlike the job's, leaves time to push a hung run.
      - run: pytest -n4 --slotscope-shard=${{ matrix.shard }}/4 ${{ needs.plan.outputs.option }}
        timeout-minutes: 30

      - name: Keep the log for the build's report
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: slotscope-${{ matrix.shard }}-${{ github.run_attempt }}
          path: slotscope.jsonl

      # A pull request from a fork, or from Dependabot, gets no secrets.
      - name: Push the run, even if tests failed
        if: >-
          always() && github.actor != 'dependabot[bot]'
          && (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
        env:
          SLOTSCOPE_TOKEN: ${{ secrets.SLOTSCOPE_TOKEN }}
        # For OTLP instead, drop --server, and set OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_HEADERS.
        run: slotscope push --server "$SLOTSCOPE_URL" slotscope.jsonl

  build:
    needs: test
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          cache: pip
          cache-dependency-path: requirements-test.txt
      - run: pip install -r requirements-test.txt
      - uses: actions/download-artifact@v5
        with:
          pattern: slotscope-*
          path: logs
      - run: slotscope report --shards --format markdown logs >> "$GITHUB_STEP_SUMMARY"
      - name: Fail if a shard is missing, or a test ran twice or never
        run: slotscope check --shards logs

      # The baseline is the last ten builds of the main branch, so that must have been built once.
      - name: Comment on what became slower, and fail if that is over 10 s
        if: >-
          github.event_name == 'pull_request' && github.base_ref == 'main' && github.actor != 'dependabot[bot]'
          && github.event.pull_request.head.repo.full_name == github.repository
        env:
          SLOTSCOPE_TOKEN: ${{ secrets.SLOTSCOPE_TOKEN }}
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}
        run: |
          slotscope compare --server "$SLOTSCOPE_URL" --max-slowdown 10 --format markdown -o changes.md logs || status=$?
          if [ -f changes.md ]; then
            # The mark finds this job's earlier comment among those of other workflows.
            sed -i '1i <!-- slotscope -->' changes.md
            issues=repos/$GITHUB_REPOSITORY/issues
            earlier=$(gh api --paginate "$issues/$PULL_REQUEST/comments" \
              --jq '.[] | select(.user.type == "Bot" and (.body | startswith("<!-- slotscope -->"))) | .id' | tail -n 1)
            if [ -n "$earlier" ]; then
              gh api --silent --method PATCH "$issues/comments/$earlier" --field body=@changes.md
            else
              gh pr comment "$PULL_REQUEST" --body-file changes.md
            fi
          fi
          exit "${status:-0}"
