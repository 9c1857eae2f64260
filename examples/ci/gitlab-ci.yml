# Set SLOTSCOPE_URL, and SLOTSCOPE_TOKEN as a masked variable that is not protected, in the project's CI/CD settings.
# It needs requirements-test.txt, from this folder. The first job builds slotscope once, and the others find it in the cache.
# The image has no Rust, so that build fetches its own.

variables:
  PIP_CACHE_DIR: $CI_PROJECT_DIR/.pip-cache

default:
  image: python:3.13
  cache:
    key:
      files: [requirements-test.txt]
    paths: [.pip-cache]
  before_script:
    - pip install -r requirements-test.txt

# One plan for all shards. Without one, as before the first build of the default branch, they split by the hashes of the files.
plan:
  script:
    - touch plan.env
    - |
      if slotscope plan --server "$SLOTSCOPE_URL" --suite test --shards 4 --workers 4 -o plan.json; then
        echo "PLAN_OPTION=--slotscope-plan=plan.json" > plan.env
      fi
  artifacts:
    paths: [plan.json]
    reports:
      dotenv: plan.env

test:
  needs: [plan]
  parallel: 4
  variables:
    # Shorter than the job's limit, which leaves time to push a hung run.
    RUNNER_SCRIPT_TIMEOUT: 30m
  script:
    - pytest -n4 --slotscope-shard="$CI_NODE_INDEX/$CI_NODE_TOTAL" $PLAN_OPTION
  # This runs even if tests failed. GitLab ignores its exit status, so a failed push shows only in the job's log.
  after_script:
    - mkdir -p logs && cp slotscope.jsonl "logs/$CI_NODE_INDEX.jsonl"
    - slotscope push --server "$SLOTSCOPE_URL" slotscope.jsonl
  artifacts:
    when: always
    paths: [logs]

# Fails if a shard is missing, or a test ran twice or never.
whole:
  needs: [test]
  script:
    - slotscope check --shards logs

# The baseline is the last ten builds of the default branch, so that must have been pushed once.
changes:
  needs: [test]
  rules:
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
  script:
    - slotscope compare --server "$SLOTSCOPE_URL" --base "$CI_DEFAULT_BRANCH" --max-slowdown 10 --format html -o changes.html logs
  artifacts:
    when: always
    expose_as: What became slower
    paths: [changes.html]
