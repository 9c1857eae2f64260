//! The server's pages, mostly in their JSON form. `tests/e2e/test_site.py` has them in a browser.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tempfile::TempDir;
use url::Url;

use crate::recordings::{Recording, Time};
use crate::running_server::{PAST, Server};
use crate::support::*;

const HOUR: f64 = 3600.0;
const SLOWED: &str = "t000.py::test_3";

/// Build `number` of `main` finishes so many times two hours from the start. It takes 11.25 s, and the `extra` of one test.
fn build(number: usize, extra: f64) -> Recording {
    let mut recording = Recording::of(20, Time::asleep(0.5), 1, 2);
    recording.tests[3].1.wait += extra;
    recording.start = PAST + 2.0 * HOUR * number as f64;
    recording.labels = json!({"branch": "main", "build": number.to_string(), "commit": format!("c0ffee{number:03}")});
    recording
}

fn serving(options: &str, builds: impl IntoIterator<Item = Recording>) -> (Server, TempDir) {
    let data = tempfile::tempdir().unwrap();
    let server = Server::with_options(options, data.path(), &[]);
    builds.into_iter().for_each(|build| assert_eq!(server.upload("", build.log().as_bytes()).status, 201));
    (server, data)
}

fn with_a_step() -> impl Iterator<Item = Recording> {
    (0..110).map(|number| build(number, if number < 80 { 0.0 } else { 2.25 }))
}

fn api(server: &Server, path: &str) -> Value {
    let reply = server.get(&format!("/api/v1/{path}"));
    assert_eq!(reply.status, 200, "{path}: {}", reply.text());
    reply.json()
}

fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| &item[key]).collect()
}

fn across_the_step(server: &Server) -> Value {
    let trend = api(server, "pipeline");
    let [step] = &trend["steps"].as_array().unwrap()[..] else { panic!("{}", trend["steps"]) };
    assert_eq!(step["build"]["commit"], "c0ffee080");
    assert_close(step["change"].as_f64().unwrap(), 0.2, 0.001);
    let [earliest, latest] = ["earliest", "latest"].map(|end| step[end]["run_id"].as_str().unwrap());
    api(server, &format!("changes/{latest}?from={earliest}"))
}

#[test]
fn a_step_is_marked_at_its_commit_and_leads_to_the_test_that_made_it() {
    let (server, _data) = serving("", with_a_step());
    let changes = across_the_step(&server);
    assert_eq!(each(&changes["comparison"]["slower"], "name"), [SLOWED]);
    assert_close(changes["after"]["wait_seconds"].as_f64().unwrap(), 12.25, 0.01);

    let trend = api(&server, "pipeline");
    assert_eq!(
        (&trend["comparison"]["slower"][0]["name"], &trend["places"]["tests"][0]["name"]),
        (&json!(SLOWED), &json!(SLOWED))
    );
    // A range of a few builds has the steps that a wide one has there.
    let at = trend["builds"][80]["finish_timestamp_seconds"].as_f64().unwrap();
    let narrow = api(&server, &format!("pipeline?since={}&until={}", at - 3.0 * HOUR, at + 3.0 * HOUR));
    assert_eq!(
        (each(&narrow["builds"], "name"), &narrow["steps"]),
        (["79", "80", "81"].map(|name| json!(name)).iter().collect(), &trend["steps"])
    );

    let glance = &api(&server, "pipelines")["pipelines"][0];
    assert_eq!((&glance["branch"], &glance["steady"], &glance["builds"]), (&json!("main"), &json!(false), &json!(84)));
    assert_close(glance["usual_wall_seconds"].as_f64().unwrap(), 13.5, 0.01);
    assert_close(glance["change"].as_f64().unwrap(), 0.2, 0.001);
    assert_close(glance["machine_seconds"].as_f64().unwrap(), 30.0 * 13.5 + 54.0 * 11.25, 0.1);
}

#[test]
fn once_the_logs_are_gone_a_step_is_explained_by_daily_means() {
    let (server, _data) = serving("--log-budget 0", with_a_step());
    let changes = across_the_step(&server);
    assert_eq!((&changes["comparison"], each(&changes["grown_tests"], "nodeid")), (&Value::Null, vec![&json!(SLOWED)]));
    let build = api(&server, &format!("builds/{}", server.runs("")[0]["run_id"].as_str().unwrap()));
    assert_eq!(
        (&build["build"]["complete"], &build["places"], &build["failures"]),
        (&json!(true), &Value::Null, &Value::Null)
    );
    assert!(build["why_no_comparison"].as_str().unwrap().contains("dropped"));
}

#[test]
fn a_trend_is_of_the_main_branch_and_a_build_is_compared_with_that() {
    let on = |branch: &str, mut build: Recording| {
        build.labels["branch"] = branch.into();
        build
    };
    let builds =
        (0..9).map(|number| if number < 3 { on("master", build(number, 0.0)) } else { on("slow", build(number, 5.0)) });
    let (server, _data) = serving("", builds);
    let count = |query: &str| api(&server, &format!("pipeline?{query}"))["builds"].as_array().unwrap().len();
    assert_eq!(["", "branch=slow", "branch=*", "branch=other", "branch="].map(count), [3, 6, 9, 0, 0]);

    let latest = format!("builds/{}", server.runs("")[0]["run_id"].as_str().unwrap());
    let slower =
        |query: &str| api(&server, &format!("{latest}{query}"))["comparison"]["slower"].as_array().unwrap().len();
    assert_eq!((["", "?base=slow"].map(slower), &api(&server, &latest)["base"]), ([1, 0], &json!("master")));
}

#[test]
fn a_build_s_point_follows_its_runs_as_they_come_change_and_go() {
    let (server, _data) = serving("", []);
    let assert_alike = |what: &str| {
        let (mut listed, trend) = (server.builds(""), api(&server, "pipeline?branch=*"));
        listed.reverse();
        for key in ["name", "wall_seconds", "machine_seconds", "utilization", "complete", "failed"] {
            assert_eq!(
                each(&trend["builds"], key),
                Vec::from_iter(listed.iter().map(|build| &build[key])),
                "{key} after {what}"
            );
        }
        trend
    };
    let failed = shard("2/2", PAST, 6.0).replace(r#""exitstatus":0"#, r#""exitstatus":1"#);
    let (first, retry) = (shard("1/2", PAST, 4.0), shard("2/2", PAST + 60.0, 5.0));
    let mut ids = Vec::new();
    for log in [&first, &failed, &retry] {
        ids.push(server.upload("", log.as_bytes()).run_id());
        assert_eq!(assert_alike("an upload")["flaky_share"], f64::from(log == &retry));
    }
    server.send("DELETE", &format!("/api/v1/runs/{}", ids[2]), &[], b"");
    assert_eq!(assert_alike("a deletion")["builds"][0]["failed"], true);
    server.upload("build=10", first.as_bytes());
    assert_eq!(each(&assert_alike("a correction")["builds"], "complete"), [false, false]);
}

#[test]
fn the_straggler_is_explained_by_what_it_had_more_of() {
    let shard = |label: &str, crowding: f64| Recording {
        start: PAST + crowding,
        labels: json!({"build": "1", "shard": label}),
        tests: (0..10).map(|number| (format!("{label}.py::test_{number}"), Time::computing(1.0, crowding))).collect(),
        ..Recording::of(0, Time::default(), 2, 2)
    };
    let (server, _data) = serving("", [shard("1/3", 1.0), shard("2/3", 2.0)]);
    let page = server.get(&format!("/builds/{}", server.runs("")[0]["run_id"].as_str().unwrap()));
    for said in [
        "shard 3 of 3 has no log",
        "waiting for shard 2/3",
        "Its runner was busier: a slot queued for a CPU for 5.00 s, against 0 s.",
    ] {
        assert!(page.text().contains(said), "{said}");
    }
}

#[test]
fn the_search_finds_each_kind_of_thing() {
    let (server, _data) = serving("", (0..12).map(|number| build(number, 0.0)));
    let found = |text: &str| {
        let found = api(&server, &format!("search?q={text}"));
        ["pipelines", "branches", "builds", "tests"].map(|kind| found[kind].as_array().unwrap().len())
    };
    let run_id = server.runs("")[0]["run_id"].take();
    assert_eq!([found("PYTEST"), found("mai"), found("main")], [[1, 0, 0, 0], [0, 1, 0, 0], [0, 1, 12, 0]]);
    assert_eq!(["c0ffee01", "%237", run_id.as_str().unwrap()].map(found), [[0, 0, 2, 0], [0, 0, 1, 0], [0, 0, 1, 0]]);
    assert_eq!(["C0FFEE01", "build+7"].map(found), [[0, 0, 2, 0], [0, 0, 1, 0]]);
    assert_eq!(["T001.py", "%25", "test_1"].map(found), [[0, 0, 0, 10], [0; 4], [0, 0, 0, 11]]);
}

#[test]
fn every_link_leads_to_a_page_every_page_has_json_and_users_text_stays_text() {
    let hostile = "<img src=x>&#?/ '\"%";
    let spoiled = |number| {
        let mut build = build(number, number as f64);
        build.tests[3].0 = format!("{hostile}/a.py::{hostile}");
        ["repo", "suite", "variant", "branch", "commit"].iter().for_each(|label| build.labels[label] = hostile.into());
        build
    };
    let (server, _data) = serving("", (0..3).map(spoiled));
    let root = Url::parse(&server.url).unwrap();
    let (mut due, mut seen, mut kinds) = (vec![root.clone()], BTreeSet::new(), BTreeSet::new());
    while let Some(url) = due.pop() {
        let reply = server.get(&url[url::Position::BeforePath..]);
        assert_eq!(reply.status, 200, "{url}: {}", reply.text());
        if url.path().starts_with("/api/") {
            assert!(reply.json().is_object());
            continue;
        }
        kinds.insert(String::from_iter(url.path().split_inclusive('/').take(2)));
        assert!(!reply.text().contains("<img") && reply.text().contains("This page as JSON"), "{url}");
        // Each filter that is taken away gives another address, which need not be followed further.
        let links = reply
            .text()
            .split(r#"<a href=""#)
            .skip(1)
            .filter(|link| !link.split('>').next().unwrap().contains("Remove the filter"));
        let links = links.map(|link| url.join(&link.split('"').next().unwrap().replace("&amp;", "&")).unwrap());
        due.extend(links.filter(|link| seen.insert(link.clone())));
    }
    assert_eq!(Vec::from_iter(kinds), ["/", "/builds", "/builds/", "/pipeline", "/runs/", "/search", "/tests"]);
}

#[test]
fn a_refusal_is_a_page_for_a_browser_and_a_line_for_a_program() {
    let other = Recording { labels: json!({"suite": "other"}), ..build(1, 0.0) };
    let (server, _data) = serving("", [build(0, 0.0), other]);
    for (path, status, reason) in [
        ("/builds/0123456789abcdef", 404, "no such run"),
        ("/a/b/c", 404, "no such page"),
        ("/pipeline?suite=none", 404, "no pipeline"),
        ("/pipeline", 400, "several pipelines"),
        ("/pipeline?suite=other&since=2020-01-01", 400, "over the limit of 366 days"),
        ("/pipeline?suite=other&since=2023-02-01&until=2023-01-01", 400, "ends before it begins"),
        ("/pipeline?suite=other&brunch=x", 400, "brunch: no such parameter"),
        ("/tests", 400, "id is needed"),
    ] {
        let (page, line) = (server.send("GET", path, &[("accept", "text/html,*/*")], b""), server.get(path));
        assert_eq!((page.status, line.status, line.text().lines().count()), (status, status, 1), "{path}");
        assert!(
            page.text().contains(reason) && page.text().contains(">latest builds</a>") && line.text().contains(reason),
            "{path}"
        );
    }
}
