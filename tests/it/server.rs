//! The server, over HTTP.

use std::io::Read;

use serde_json::Value;

use crate::running_server::*;
use crate::support::*;

const TOKEN: &str = "a-token-that-is-long-enough";
const READ_TOKEN: &str = "another-token-only-for-reading";

#[test]
fn an_upload_is_listed_shown_and_published_once_and_outlives_the_server() {
    let (data, log) = (tempfile::tempdir().unwrap(), bytes("xdist_loadfile"));
    let server = Server::start(data.path(), &[]);
    let (first, again) = (server.upload("suite=shop&build=7", &log), server.upload("suite=shop&build=7", &log));
    assert_eq!((first.status, again.status, again.run_id()), (201, 200, first.run_id()));
    drop(server);

    let (server, id) = (Server::start(data.path(), &[]), first.run_id());
    let [run] = server.runs("").try_into().unwrap();
    assert_eq!((&run["run_id"], &run["summary"]), (&id.as_str().into(), &json_report(&log)["summary"]));
    assert!(server.get(&format!("/runs/{id}")).text().contains("test_a_migrations.py"));
    assert!(server.get("/").text().contains(&format!("builds/{id}")));
    let metrics = server.get("/metrics");
    let complete = Vec::from_iter(metrics.text().lines().filter(|line| line.starts_with("pytest_run_complete{")));
    assert_eq!(complete, [format!(r#"pytest_run_complete{{suite="shop",build="7",run_id="{id}"}} 1"#)]);

    assert_eq!(server.send("DELETE", &format!("/api/v1/runs/{id}"), &[], b"").json()["runs"], 1);
    assert_eq!((server.runs(""), server.get(&format!("/runs/{id}")).status), (vec![], 404));
}

#[test]
fn pages_of_the_list_follow_each_other() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path(), &[]);
    let upload = |start: f64| server.upload("", session(attempt("t", "", start, start + 1.0)).as_bytes()).run_id();
    let [oldest, middle, newest] = [0.0, 10.0, 20.0].map(upload);
    let ids = |query: &str| Vec::from_iter(server.runs(query).iter().map(|run| run["run_id"].clone()));
    let next = server.get("/api/v1/runs?limit=2").json()["next"].take();
    assert_eq!(ids("limit=2"), [newest, middle]);
    assert_eq!(ids(&format!("limit=2&before={}", next.as_str().unwrap())), [oldest]);
}

#[test]
fn a_stored_build_has_the_figures_of_its_report_as_its_runs_come_and_go() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path(), &[]);
    let doubled = shard("2/2", 1.0, 4.0).replace("2/2-gw0", "1/2-gw0");
    let logs = [recorded(&shard("1/2", 2.0, 8.0), 0.0, 11.0), doubled, shard("2/2", 30.0, 2.0)];
    for arrived in 1..=logs.len() {
        assert_eq!(server.upload("", logs[arrived - 1].as_bytes()).status, 201);
        let mut reported = slotscope("report --shards --format json -", logs[..arrived].concat()).json().pop().unwrap();
        // The server counts a build's tests once it has every shard.
        reported["build"]["duplicated_tests"] = [Value::Null, 1.into(), 0.into()][arrived - 1].clone();
        let [Value::Object(stored)] = &server.builds("")[..] else { panic!("one build") };
        stored.iter().for_each(|(key, value)| assert_eq!(value, &reported["build"][key], "{key} after {arrived}"));
    }
    let retry = server.runs("")[0]["run_id"].take();
    server.send("DELETE", &format!("/api/v1/runs/{}", retry.as_str().unwrap()), &[], b"");
    assert_eq!(server.builds("")[0]["duplicated_tests"], 1);
    server.upload("build=10", logs[0].as_bytes());
    let left = &server.builds("build=9")[0];
    assert_eq!((&left["missing_shards"], &left["duplicated_tests"]), (&1.into(), &Value::Null));
}

#[test]
fn a_copy_that_saw_more_of_the_wrap_up_corrects_the_stored_run() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path(), &[]);
    let wall_after = |end| {
        server.upload("", recorded(&shard("1", 1.0, 2.0), 0.0, end).as_bytes());
        server.runs("")[0]["session"]["wall_seconds"].as_f64()
    };
    assert_eq!([4.0, 9.0, 5.0].map(wall_after), [4.0, 9.0, 9.0].map(Some));
}

#[test]
fn both_lists_and_the_front_page_are_narrowed_by_labels_and_times() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path(), &[]);
    let labels = ["repo=a&variant=v&branch=main&commit=abc1", "repo=a&variant=w&commit=abd2", "repo=b&branch=main"];
    for (at, labels) in [PAST, PAST + 100.0, PAST + 200.0].into_iter().zip(labels) {
        server.upload(labels, (shard("1", at, 4.0) + &shard("2", at + 1.0, 4.0)).as_bytes());
    }
    // Runs without a build label are builds of their own.
    for at in [PAST + 300.0, PAST + 310.0] {
        server.upload("repo=b", session(attempt("t", "", at, at + 1.0)).as_bytes());
    }
    for (query, runs, builds) in [
        ("", 8, 5),
        ("repo=a", 4, 2),
        ("repo=a&variant=w", 2, 1),
        ("variant=", 4, 3),
        ("suite=pytest&branch=main", 4, 2),
        ("build=9", 6, 3),
        ("commit=ab", 4, 2),
        ("commit=abc1", 2, 1),
        ("since=2023-11-14T22:14:00Z&until=1700000250", 4, 2),
        ("repo=c", 0, 0),
    ] {
        assert_eq!((server.runs(query).len(), server.builds(query).len()), (runs, builds), "{query}");
        assert_eq!(server.get(&format!("/?{query}")).text().matches(r#"href="./builds/"#).count(), builds, "{query}");
    }
    let next = server.get("/api/v1/builds?limit=3").json()["next"].take();
    assert_eq!(server.builds(&format!("before={}", next.as_str().unwrap())), server.builds("")[3..]);
    for route in ["/", "/api/v1/runs", "/api/v1/builds"] {
        assert_eq!(["brunch=main", "since=soon"].map(|query| server.get(&format!("{route}?{query}")).status), [400; 2]);
    }

    let delete = |query: &str| server.send("DELETE", &format!("/api/v1/runs?{query}"), &[], b"").status;
    assert_eq!(["", "suite=pytest", "suite=pytest&repo=b"].map(delete), [400, 409, 200]);
    assert_eq!(server.runs("").len(), 4);
}

#[test]
fn a_bad_request_is_told_its_cause_and_stores_nothing() {
    let (data, log) = (tempfile::tempdir().unwrap(), bytes("serial"));
    let server = Server::start(data.path(), &[]);
    for (reply, status, cause) in [
        (server.upload("", b"<testsuites/>\n"), 400, "XML"),
        (server.upload("le=1", &log), 400, "reserved"),
        (server.upload("target=many", &log), 400, "target"),
        (server.get("/api/v1/runs?limit=0"), 400, "limit"),
        (server.get("/api/v1/runs?before=yesterday"), 400, "before"),
        (server.get("/nowhere"), 404, "no such page"),
        (server.send("PUT", "/api/v1/runs", &[], b""), 405, "POST"),
    ] {
        assert!(reply.status == status && reply.text().contains(cause), "{cause}: {} {}", reply.status, reply.text());
    }
    assert_eq!(server.runs(""), [Value::Null; 0]);
}

#[test]
fn each_token_allows_what_it_should() {
    let (data, log) = (tempfile::tempdir().unwrap(), bytes("no_tests"));
    let server = Server::start(data.path(), &[("SLOTSCOPE_TOKEN", TOKEN), ("SLOTSCOPE_READ_TOKEN", READ_TOKEN)]);
    for (token, want) in
        [("wrong", [200, 401, 401, 401]), (READ_TOKEN, [200, 200, 200, 403]), (TOKEN, [200, 200, 200, 201])]
    {
        let authorization = format!("Bearer {token}");
        let send = |method, path, body| server.send(method, path, &[("authorization", &authorization)], body).status;
        let [healthy, metrics, list] = ["/-/healthy", "/metrics", "/api/v1/runs"].map(|path| send("GET", path, b""));
        assert_eq!([healthy, metrics, list, send("POST", "/api/v1/runs", &log)], want, "{token}");
    }
}

#[test]
fn a_reply_is_compressed_only_for_a_client_that_asks() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path(), &[]);
    server.upload("", &bytes("serial"));
    let (plain, packed) =
        (server.get("/api/v1/runs"), server.send("GET", "/api/v1/runs", &[("accept-encoding", "gzip")], b""));
    assert!(!plain.headers.contains_key("content-encoding") && packed.headers["content-encoding"] == "gzip");
    let mut unpacked = String::new();
    flate2::read::GzDecoder::new(&packed.body[..]).read_to_string(&mut unpacked).unwrap();
    assert_eq!(unpacked, plain.text());
}
