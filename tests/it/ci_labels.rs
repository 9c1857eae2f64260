//! Labels from each CI's variables.

use serde_json::{Value, json};

use crate::support::*;

fn labels(variables: &str, options: &str) -> Value {
    let variables = variables.split(';').filter_map(|pair| pair.trim().split_once('='));
    run(binary(&format!("report --format json {options} -")).envs(variables), bytes("serial")).json()[0]["labels"]
        .take()
}

#[test]
fn each_service_is_understood() {
    for (variables, shard, url) in [
        (
            "GITHUB_ACTIONS=true; GITHUB_JOB=unit; GITHUB_HEAD_REF=; GITHUB_REF_NAME=main; GITHUB_RUN_ID=7; GITHUB_SHA=abc;
             GITHUB_SERVER_URL=https://ci.test; GITHUB_REPOSITORY=o/r",
            None,
            "https://ci.test/o/r/actions/runs/7",
        ),
        (
            "GITLAB_CI=true; CI_JOB_NAME=unit 2/4; CI_NODE_INDEX=2; CI_NODE_TOTAL=4; CI_COMMIT_REF_NAME=main; CI_PIPELINE_ID=7;
             CI_COMMIT_SHA=abc; CI_JOB_URL=https://ci.test/j",
            Some("2"),
            "https://ci.test/j",
        ),
        (
            "BUILDKITE=true; BUILDKITE_STEP_KEY=unit; BUILDKITE_BRANCH=main; BUILDKITE_BUILD_ID=7; BUILDKITE_COMMIT=abc;
             BUILDKITE_PARALLEL_JOB=0; BUILDKITE_BUILD_URL=https://ci.test/b",
            Some("0"),
            "https://ci.test/b",
        ),
        (
            "CIRCLECI=true; CIRCLE_JOB=unit; CIRCLE_BRANCH=main; CIRCLE_WORKFLOW_ID=7; CIRCLE_SHA1=abc; CIRCLE_NODE_INDEX=1;
             CIRCLE_BUILD_URL=https://ci.test/c",
            Some("1"),
            "https://ci.test/c",
        ),
        (
            "JENKINS_URL=x; JOB_NAME=unit; GIT_BRANCH=origin/main; BUILD_TAG=7; GIT_COMMIT=abc; BUILD_URL=https://bot:pw@ci.test/7/",
            None,
            "https://ci.test/7/",
        ),
        (
            "TF_BUILD=True; SYSTEM_JOBDISPLAYNAME=unit; BUILD_SOURCEBRANCH=refs/heads/main; BUILD_BUILDID=7; BUILD_SOURCEVERSION=abc;
             SYSTEM_JOBPOSITIONINPHASE=3; SYSTEM_COLLECTIONURI=https://ci.test/; SYSTEM_TEAMPROJECTID=p",
            Some("3"),
            "https://ci.test/p/_build/results?buildId=7",
        ),
    ] {
        let mut want = json!({"suite": "unit", "branch": "main", "build": "7", "commit": "abc", "url": url});
        shard.into_iter().for_each(|shard| want["shard"] = shard.into());
        assert_eq!(labels(variables, ""), want);
    }
}

#[test]
fn flags_win_and_a_pull_request_has_its_own_branch() {
    let variables = "GITHUB_ACTIONS=true; GITHUB_JOB=unit; GITHUB_HEAD_REF=fix; GITHUB_REF_NAME=1/merge";
    assert_eq!(
        labels(variables, "--suite api --label os=linux"),
        json!({"suite": "api", "branch": "fix", "os": "linux"})
    );
    assert_eq!(labels("GITHUB_JOB=unit", ""), json!({"suite": "pytest"}));
}

#[test]
fn credentials_in_urls_are_dropped() {
    for (given, kept) in [
        ("https://token@ci.test/a@b", "https://ci.test/a@b"),
        ("https://bot:p@ss@ci.test/", "https://ci.test/"),
        ("https://bot:p/w#d@ci.test/x", "https://ci.test/x"),
        ("https://ci.test/?private_token=s&job=1&X-Amz-Signature=s#access_token=s", "https://ci.test/?job=1"),
        ("https://ci.test/@scope/job#step-2", "https://ci.test/@scope/job#step-2"),
    ] {
        assert_eq!(
            labels("", &format!("--url {given} --label repo={given}")),
            json!({"suite": "pytest", "url": kept, "repo": kept})
        );
    }
}
