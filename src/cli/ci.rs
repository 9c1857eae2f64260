//! A run's labels, from the variables that CI services set.

use crate::model::{LabelName, Labels};

const NAMES: [LabelName; 6] =
    [LabelName::Suite, LabelName::Branch, LabelName::Build, LabelName::Shard, LabelName::Commit, LabelName::Url];

/// The variable that shows a service, and for each label the templates to try. A template needs all its `{VARIABLES}`.
const SERVICES: [(&str, [&[&str]; 6]); 6] = [
    (
        "GITHUB_ACTIONS",
        [
            &["{GITHUB_JOB}"],
            &["{GITHUB_HEAD_REF}", "{GITHUB_REF_NAME}"],
            &["{GITHUB_RUN_ID}"],
            &[],
            &["{GITHUB_SHA}"],
            &["{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}"],
        ],
    ),
    (
        "GITLAB_CI",
        [
            &["{CI_JOB_GROUP_NAME}", "{CI_JOB_NAME}"],
            &["{CI_COMMIT_REF_NAME}"],
            &["{CI_PIPELINE_ID}"],
            &["{CI_NODE_INDEX}"],
            &["{CI_COMMIT_SHA}"],
            &["{CI_JOB_URL}"],
        ],
    ),
    (
        "BUILDKITE",
        [
            &["{BUILDKITE_STEP_KEY}"],
            &["{BUILDKITE_BRANCH}"],
            &["{BUILDKITE_BUILD_ID}"],
            &["{BUILDKITE_PARALLEL_JOB}"],
            &["{BUILDKITE_COMMIT}"],
            &["{BUILDKITE_BUILD_URL}"],
        ],
    ),
    (
        "CIRCLECI",
        [
            &["{CIRCLE_JOB}"],
            &["{CIRCLE_BRANCH}"],
            &["{CIRCLE_WORKFLOW_ID}"],
            &["{CIRCLE_NODE_INDEX}"],
            &["{CIRCLE_SHA1}"],
            &["{CIRCLE_BUILD_URL}"],
        ],
    ),
    (
        "JENKINS_URL",
        [
            &["{JOB_NAME}"],
            &["{CHANGE_BRANCH}", "{BRANCH_NAME}", "{GIT_BRANCH}"],
            &["{BUILD_TAG}"],
            &[],
            &["{GIT_COMMIT}"],
            &["{BUILD_URL}"],
        ],
    ),
    (
        "TF_BUILD",
        [
            &["{SYSTEM_JOBDISPLAYNAME}"],
            &["{SYSTEM_PULLREQUEST_SOURCEBRANCH}", "{BUILD_SOURCEBRANCH}"],
            &["{BUILD_BUILDID}"],
            &["{SYSTEM_JOBPOSITIONINPHASE}"],
            &["{BUILD_SOURCEVERSION}"],
            &["{SYSTEM_COLLECTIONURI}{SYSTEM_TEAMPROJECTID}/_build/results?buildId={BUILD_BUILDID}"],
        ],
    ),
];

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn fill(template: &str) -> Option<String> {
    // Split at braces, every second piece is a variable's name.
    template
        .split(['{', '}'])
        .enumerate()
        .map(|(at, piece)| if at % 2 == 1 { variable(piece) } else { Some(piece.into()) })
        .collect()
}

pub fn labels() -> Labels {
    let mut labels = Labels::default();
    let Some((_, templates)) = SERVICES.iter().find(|(marker, _)| variable(marker).is_some()) else { return labels };
    for (name, templates) in NAMES.into_iter().zip(templates) {
        let Some(value) = templates.iter().find_map(|template| fill(template)) else { continue };
        let tidied = match name {
            LabelName::Branch => {
                ["refs/heads/", "refs/remotes/origin/", "origin/"].iter().find_map(|prefix| value.strip_prefix(prefix))
            }
            // GitLab names a parallel job `test 2/4`, which would make each shard a suite.
            LabelName::Suite => fill(" {CI_NODE_INDEX}/{CI_NODE_TOTAL}").and_then(|suffix| value.strip_suffix(&suffix)),
            _ => None,
        };
        // A value past the length limit is left out rather than failing the job.
        let _ = labels.set(name.name(), tidied.unwrap_or(&value));
    }
    labels
}
