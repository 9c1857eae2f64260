//! The whole output of each report, for a spread of logs. To accept a change: `INSTA_UPDATE=always cargo test`.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, UNIX_EPOCH};

use crate::support::*;

/// A fixture, and the options to read it with.
const LOGS: [(&str, &str); 14] = [
    ("recorded.jsonl", ""),
    ("recorded-shards.jsonl", "--shards"),
    ("logs/xdist_loadfile/log.jsonl", "--branch main --url https://ci.example.com/7"),
    ("logs/xdist_crash_in_setup/log.jsonl", ""),
    ("logs/xdist_session_fixture/log.jsonl", ""),
    ("logs/rerun_delay/log.jsonl", ""),
    ("logs/sigint_xdist/log.jsonl", ""),
    ("logs/cooperative/log.jsonl", ""),
    ("logs/explicit_target_low/log.jsonl", "--target 1"),
    ("logs/odd_ids/log.jsonl", ""),
    ("logs/same_path_two_writers/log.jsonl", ""),
    ("logs/clock_frozen_in_conftest/log.jsonl", ""),
    ("logs/pytest_6.2/log.jsonl", "--collected 6"),
    ("logs/no_tests/log.jsonl", ""),
];

/// What a command prints for a fixture. A log without times takes its file's, so that is fixed.
fn output(command: &str, fixture: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut copy = File::create(folder.path().join("log")).unwrap();
    copy.write_all(&std::fs::read(root().join("tests/fixtures").join(fixture)).unwrap()).unwrap();
    copy.set_modified(UNIX_EPOCH + Duration::from_secs_f64(EPOCH)).unwrap();
    let done = run(binary(&format!("{command} log")).current_dir(folder.path()), "");
    done.out + &done.err
}

fn assert_snapshots(format: &str, make_readable: fn(String) -> String) {
    for (fixture, options) in LOGS {
        let name = fixture.trim_start_matches("logs/").trim_end_matches(".jsonl").trim_end_matches("/log");
        let text = make_readable(output(&format!("report --format {format} {options}"), fixture));
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(format!("{name}-{format}"), text);
        });
    }
}

#[test]
fn terminal() {
    assert_snapshots("text", |text| text);
}

#[test]
fn markdown() {
    assert_snapshots("markdown", |text| text);
}

#[test]
fn json() {
    assert_snapshots("json", |json| json.replace("],\"", "],\n\"").replace("},\"", "},\n\"").replace("]},{", "]},\n{"));
}

/// The style sheet and the script are files of their own, and the version is no part of the report.
#[test]
fn html() {
    assert_snapshots("html", |page| {
        let (head, rest) = page.split_once("<style>").unwrap();
        let body = rest.split_once("</style>").unwrap().1.split_once("<footer>").unwrap().0;
        format!("{head}{body}").replace("<h", "\n<h").replace("<div", "\n<div").replace("<script", "\n<script")
    });
}

#[test]
fn simulate_and_check() {
    let commands = [
        "simulate --workers 2,4",
        "simulate --format json --workers 3 --shards 1,2",
        "check",
        "check --min-utilization 0.7 --max-underfill 0.5",
    ];
    let outputs = LOGS.iter().flat_map(|(fixture, _)| {
        commands.map(|command| format!("$ slotscope {command} {fixture}\n{}", output(command, fixture)))
    });
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("simulate-and-check", Vec::from_iter(outputs).join("\n"));
    });
}
