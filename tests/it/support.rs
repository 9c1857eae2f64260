//! Fixtures, hand-made logs, and the binary.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};
use slotscope::engine::{Report, analyze};
use slotscope::ingest::Reader;
use slotscope::model::{Figures, Run};

/// The instant from which hand-made logs count.
pub const EPOCH: f64 = 1_800_000_000.0;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The logs of a fixture.
pub fn logs(case: &str) -> Vec<PathBuf> {
    let files = root().join("tests/fixtures/logs").join(case).read_dir().unwrap().map(|file| file.unwrap().path());
    let mut logs: Vec<_> =
        files.filter(|file| file.to_string_lossy().contains(".jsonl") && !file.ends_with("expected.jsonl")).collect();
    logs.sort();
    logs
}

pub fn cases() -> Vec<String> {
    root()
        .join("tests/fixtures/logs")
        .read_dir()
        .unwrap()
        .map(|case| case.unwrap().file_name().into_string().unwrap())
        .collect()
}

pub fn bytes(case: &str) -> Vec<u8> {
    std::fs::read(&logs(case)[0]).unwrap()
}

pub fn read_all(log: impl AsRef<[u8]>) -> Vec<Run> {
    Reader::default().read(log.as_ref(), UNIX_EPOCH).unwrap()
}

pub fn read(log: impl AsRef<[u8]>) -> Run {
    let [run] = read_all(log).try_into().unwrap();
    run
}

pub fn figures(log: impl AsRef<[u8]>) -> Figures {
    analyze(&read(log)).summary.figures
}

/// All the facts of a log of one run.
pub fn facts(log: impl AsRef<[u8]>) -> Report {
    Report::new(read(log), 1)
}

#[track_caller]
pub fn assert_close(got: f64, want: f64, within: f64) {
    assert!((got - want).abs() <= within, "got {got}, want {want}");
}

/// One report. An empty `worker` is the pytest process itself.
pub fn report(test: &str, worker: &str, when: &str, start: f64, stop: f64) -> Value {
    let mut report = json!({
        "$report_type": "TestReport", "nodeid": test, "when": when, "outcome": "passed",
        "start": EPOCH + start, "stop": EPOCH + stop, "duration": stop - start,
    });
    if !worker.is_empty() {
        report["worker_id"] = worker.into();
    }
    report
}

/// The reports of an attempt that spends all its time in its call.
pub fn attempt(test: &str, worker: &str, start: f64, stop: f64) -> [Value; 3] {
    [("setup", start, start), ("call", start, stop), ("teardown", stop, stop)]
        .map(|(when, from, to)| report(test, worker, when, from, to))
}

/// A finished session around some records.
pub fn session(records: impl IntoIterator<Item = Value>) -> String {
    let (start, finish) =
        (json!({"$report_type": "SessionStart"}), json!({"$report_type": "SessionFinish", "exitstatus": 0}));
    [start].into_iter().chain(records).chain([finish]).map(|record| format!("{record}\n")).collect()
}

/// A shard of build 9, with two workers that are both busy from `start` for `length` seconds.
pub fn shard(name: &str, start: f64, length: f64) -> String {
    let workers = ["gw0", "gw1"].into_iter().filter(|_| length > 0.0);
    let tests = workers.flat_map(|worker| attempt(&format!("{name}-{worker}"), worker, start, start + length));
    with_facts(&session(tests), json!({"labels": {"build": "9", "shard": name}}))
}

/// A log, with a record of the recorder's after it.
pub fn with_facts(log: &str, facts: Value) -> String {
    format!("{log}{}\n", json!({"$report_type": "Facts", "slotscope": facts}))
}

/// A log as a recording, by a process that lived from `start` to `end`.
pub fn recorded(log: &str, start: f64, end: f64) -> String {
    let start = EPOCH as i64 * 1_000_000_000 + (start * 1e9) as i64;
    let log = with_facts(log, json!({"session": {"process_start": start, "session_start": start}}));
    format!("{log}{}\n", json!({"$report_type": "Alive", "stop": EPOCH + end}))
}

pub struct Finished {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Finished {
    pub fn json(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The binary, with no CI's variables.
pub fn binary(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_slotscope"));
    command.args(arguments.split_whitespace()).current_dir(root()).env_clear();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Finished {
    let mut child = command.spawn().unwrap();
    // A command that refuses its arguments reads nothing.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    Finished { status: output.status.code().unwrap(), out, err }
}

pub fn slotscope(arguments: &str, input: impl AsRef<[u8]>) -> Finished {
    run(&mut binary(arguments), input)
}

/// The JSON report of a log of one run.
pub fn json_report(log: impl AsRef<[u8]>) -> Value {
    slotscope("report --format json -", log).json().remove(0)
}

/// A run on one worker from `start`. Each step is a test's id, its outcome and its length; an empty id is a pause.
pub fn serial_run(start: f64, labels: Value, steps: &[(&str, &str, f64)]) -> String {
    let (mut at, mut records) = (start, Vec::new());
    for &(test, outcome, length) in steps {
        if !test.is_empty() {
            let mut reports = attempt(test, "", at, at + length);
            reports[1]["outcome"] = outcome.into();
            records.extend(reports);
        }
        at += length;
    }
    let status = u8::from(steps.iter().any(|step| step.1 == "failed"));
    let log = session(records).replace(r#""exitstatus":0"#, &format!(r#""exitstatus":{status}"#));
    with_facts(&log, json!({"labels": labels}))
}

/// What `simulate` predicts from a log, a line for each setting.
pub fn predict(log: impl AsRef<[u8]>, options: &str) -> Vec<Value> {
    slotscope(&format!("simulate --format json {options} -"), log).json()
}

pub fn number(value: &Value, key: &str) -> f64 {
    value[key].as_f64().unwrap()
}
