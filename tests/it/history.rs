//! The server's history of tests.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::running_server::*;
use crate::support::*;

fn on_day(day: f64, steps: &[(&str, &str, f64)]) -> Vec<u8> {
    serial_run(PAST + day * 86_400.0, json!({}), steps).into()
}

/// Test `a` on each day: the date, its passed, flaky and failed runs, and its mean time.
fn days(server: &Server, query: &str) -> Value {
    let found = server.get(&format!("/api/v1/tests?id=a&days=366&{query}")).json();
    let row = |day: &Value| json!([day["date"], day["passed"], day["flaky"], day["failed"], day["wall_seconds"]]);
    found["pipelines"].as_array().unwrap().iter().flat_map(|each| each["days"].as_array().unwrap()).map(row).collect()
}

fn flaky_builds(server: &Server, query: &str) -> Value {
    server.get(&format!("/api/v1/flaky?{query}")).json()["pipelines"][0]["flaky_builds"].clone()
}

const FLAKY: [(&str, &str, f64); 2] = [("a", "rerun", 9.0), ("a", "passed", 3.0)];

#[test]
fn a_test_s_days_outlast_the_logs_and_the_server() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::with_options("--log-budget 0", data.path(), &[]);
    server.upload("", &on_day(0.0, &[("b", "passed", 7.0), ("a", "passed", 1.0)]));
    server.upload("", &on_day(1.0, &[("a", "failed", 5.0)]));
    server.upload("", &on_day(0.01, &FLAKY));
    server.upload("variant=other", &on_day(0.02, &[("a", "passed", 50.0)]));
    drop(server);
    let found = days(&Server::start(data.path(), &[]), "variant=");
    assert_eq!(found, json!([["2023-11-14", 1, 1, 0, 2.0], ["2023-11-15", 0, 0, 1, null]]));
}

#[test]
fn a_run_counts_once_and_where_it_belongs_however_it_is_sent_again_relabelled_or_deleted() {
    let data = tempfile::tempdir().unwrap();
    let (server, log) = (Server::start(data.path(), &[]), on_day(0.0, &[("a", "passed", 1.0), ("b", "passed", 1.0)]));
    let first_lines = Vec::from_iter(log.split_inclusive(|&byte| byte == b'\n').take(4)).concat();
    let [id, ..] = [&first_lines, &log, &log].map(|copy| server.upload("suite=old", copy).run_id());
    server.upload("suite=old", &on_day(0.01, &[("a", "passed", 3.0)]));
    assert_eq!(days(&server, "suite=old"), json!([["2023-11-14", 2, 0, 0, 2.0]]));

    server.upload("suite=new", &log);
    assert_eq!(days(&server, "suite=old"), json!([["2023-11-14", 1, 0, 0, 3.0]]));
    assert_eq!(days(&server, "suite=new"), json!([["2023-11-14", 1, 0, 0, 1.0]]));

    server.send("DELETE", &format!("/api/v1/runs/{id}"), &[], b"");
    server.send("DELETE", "/api/v1/runs?suite=old", &[], b"");
    server.upload("suite=old", &on_day(0.02, &[("b", "passed", 1.0)]));
    server.upload("suite=new", &on_day(0.03, &[("b", "passed", 1.0)]));
    assert_eq!(days(&server, ""), json!([]));
}

#[test]
fn runs_are_kept_for_a_month_and_days_for_a_year() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path(), &[]);
    server.upload("", &on_day(0.0, &FLAKY));
    server.upload("", &on_day(29.0, &FLAKY));
    assert_eq!(["", "days=30"].map(|query| flaky_builds(&server, query)), [1, 2]);
    assert_eq!(server.get("/api/v1/flaky?days=31").status, 400);

    server.upload("", &on_day(366.0, &FLAKY));
    assert_eq!(flaky_builds(&server, "until=2024-01-01"), Value::Null);
    assert_eq!(days(&server, "").as_array().unwrap().len(), 2);
    server.upload("", &on_day(400.0, &FLAKY));
    assert_eq!(days(&server, ""), json!([["2024-11-14", 0, 1, 0, 3.0], ["2024-12-18", 0, 1, 0, 3.0]]));
}

#[test]
fn an_old_run_that_is_corrected_stays_in_its_day_once() {
    let data = tempfile::tempdir().unwrap();
    let (server, old) = (Server::start(data.path(), &[]), on_day(0.0, &FLAKY));
    server.upload("", &old);
    server.upload("", &on_day(40.0, &[("b", "passed", 1.0)]));
    assert_eq!(server.upload("target=2", &old).json()["runs"][0]["corrected"], true);
    assert_eq!(days(&server, ""), json!([["2023-11-14", 0, 1, 0, 3.0]]));
}

#[test]
fn long_ids_that_begin_alike_stay_apart() {
    let data = tempfile::tempdir().unwrap();
    let (server, [one, other]) = (Server::start(data.path(), &[]), ["1", "2"].map(|end| "é".repeat(600) + end));
    server.upload("", &on_day(0.0, &[(&one, "failed", 1.0), (&other, "passed", 1.0)]));
    assert_eq!(flaky_builds(&server, ""), 0);
    let found = server.get(&format!("/api/v1/tests?id={}1", "%C3%A9".repeat(600))).json();
    assert_eq!(found["pipelines"][0]["days"][0]["failed"], 1);
}

#[test]
fn a_store_of_each_format_has_the_history_that_its_logs_tell() {
    for format in 1..=4 {
        let data = tempfile::tempdir().unwrap();
        let fixture = root().join(format!("tests/fixtures/store-format-{format}.db"));
        fs::copy(fixture, data.path().join("slotscope.db")).unwrap();
        let (server, began) = (Server::start(data.path(), &[]), Instant::now());
        while server.get("/api/v1/flaky").status == 503 && began.elapsed() < Duration::from_secs(60) {}
        let (fresh_data, runs) = (tempfile::tempdir().unwrap(), server.runs(""));
        let fresh = Server::start(fresh_data.path(), &[]);
        let mut ids = Vec::new();
        for run in &runs {
            let log = server.get(&format!("/api/v1/runs/{}/log", run["run_id"].as_str().unwrap())).body;
            fresh.upload(&format!("suite={}", run["labels"]["suite"].as_str().unwrap()), &log);
            let first = json_report(&log)["tests"][0]["nodeid"].as_str().map(String::from);
            ids.extend(first.map(|id| id.replace('[', "%5B").replace(']', "%5D")));
        }
        let sorted = |server: &Server, path: &str| {
            let mut pipelines = server.get(path).json()["pipelines"].as_array().unwrap().clone();
            pipelines.sort_by_key(Value::to_string);
            pipelines
        };
        for path in ids.iter().map(|id| format!("/api/v1/tests?id={id}")).chain(["/api/v1/flaky".into()]) {
            assert_ne!(sorted(&server, &path).len(), 0, "{path}");
            assert_eq!(sorted(&server, &path), sorted(&fresh, &path), "format {format}");
        }
    }
}
