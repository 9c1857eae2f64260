# Set SLOTSCOPE_URL, and SLOTSCOPE_TOKEN as a masked variable, in the project's CI/CD settings.
test:
  image: python:3.13
  parallel: 4
  variables:
    # Shorter than the job's limit, which leaves time to push a hung run.
    RUNNER_SCRIPT_TIMEOUT: 30m
  script:
    # The requirements include pytest-xdist, pytest-split and slotscope.
    - pip install -r requirements-test.txt
    - pytest -n4 --splits "$CI_NODE_TOTAL" --group "$CI_NODE_INDEX" --slotscope
  # This runs even if tests failed. GitLab ignores its exit status, so a failed push shows only in the job's log.
  after_script:
    - slotscope push --server "$SLOTSCOPE_URL" slotscope.jsonl
