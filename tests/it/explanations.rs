//! Verdicts, causes and findings, as typed values. The snapshots hold their wording.

use std::num::NonZeroU32;

use slotscope::engine::{Part, Problem, Reason, Report, Verdict};
use slotscope::model::{AttemptIndex, Incomplete, Scope, Timing, WorkerIndex};

use crate::support::*;

/// A fixture's facts, and its costliest problem.
fn top_problem(case: &str) -> (Report, Problem) {
    let report = facts(bytes(case));
    let problem = report.diagnosis.findings[0].problem.clone();
    (report, problem)
}

fn test_and_worker(report: &Report, attempt: AttemptIndex) -> (&str, &str) {
    let attempt = &report.run.attempts[attempt];
    (report.run.test_id(attempt), report.run.workers[attempt.worker].name())
}

#[test]
fn tests_behind_a_slow_file_are_stranded() {
    let (report, problem) = top_problem("xdist_loadfile");
    let Problem::Underfill { reason: Reason::Stranded { running, held }, .. } = problem else { panic!("{problem:?}") };
    let (test, worker) = test_and_worker(&report, running);
    assert!(held == 6 && worker == "gw0" && test.starts_with("test_a_migrations.py::"), "{held} {worker} {test}");
}

#[test]
fn a_crash_names_its_test_and_its_worker() {
    let (report, problem) = top_problem("xdist_crash_exit");
    let Problem::Underfill { reason: Reason::WorkerReplaced(crashed), .. } = report.diagnosis.findings[1].problem
    else {
        panic!()
    };
    assert_eq!(problem, Problem::Crashed(vec![crashed]));
    assert_eq!(test_and_worker(&report, crashed), ("test_app.py::test_work[1]", "gw0"));
}

#[test]
fn pauses_before_reruns_make_one_finding() {
    let mut problems = facts(bytes("rerun_delay")).diagnosis.findings.into_iter().map(|finding| finding.problem);
    let problem = problems.find(|problem| matches!(problem, Problem::Underfill { .. })).unwrap();
    assert!(matches!(problem, Problem::Underfill { reason: Reason::RerunDelay(_), windows: 6, .. }), "{problem:?}");
}

#[test]
fn a_session_fixture_is_found_in_a_plain_log() {
    let (_, problem) = top_problem("xdist_session_fixture");
    let Problem::RepeatedFixture { scope: Scope::Session, uses: 4, each, .. } = problem else { panic!("{problem:?}") };
    assert_close(each, 2.2, 0.005);
}

#[test]
fn a_hung_test_comes_first() {
    let (report, problem) = top_problem("hung_test_killed_n2");
    let Problem::Unfinished(attempts) = problem else { panic!("{problem:?}") };
    let tests: Vec<_> = attempts.iter().map(|&attempt| test_and_worker(&report, attempt).0).collect();
    assert_eq!(tests, ["test_hang.py::test_hangs"]);
}

#[test]
fn verdicts() {
    for (case, target, want) in [
        ("xdist_load", None, Verdict::Full),
        ("xdist_loadfile", None, Verdict::Underfilled),
        ("xdist_more_workers_than_tests", Some(6), Verdict::LongTail),
        ("xdist_load", Some(2), Verdict::TargetTooLow),
        ("cooperative", None, Verdict::UnknownTarget),
        ("no_tests", None, Verdict::NoTests),
        ("sigkill_serial", None, Verdict::Incomplete(Incomplete::NoFinish)),
    ] {
        let mut run = read(bytes(case));
        run.options.target = target.and_then(NonZeroU32::new);
        assert_eq!(Report::new(run, 1).diagnosis.verdict, want, "{case}");
    }
    let mut without_times = read(bytes("pytest_7.2"));
    without_times.options.collected = Some(6);
    assert_eq!(Report::new(without_times, 1).diagnosis.verdict, Verdict::NoTimes(Timing::DurationsOnly));
}

/// The reason for the first window of a run of these attempts, each a worker, a start and an end, and who was idle in it.
fn first_cause(attempts: &[(&str, f64, f64)]) -> (Reason, Vec<u32>) {
    let reports = attempts
        .iter()
        .enumerate()
        .flat_map(|(test, &(worker, start, stop))| attempt(&format!("t{test}"), worker, start, stop));
    let cause = facts(session(reports)).diagnosis.causes.remove(0);
    (cause.reason, cause.idle_workers.iter().map(|worker| worker.0).collect())
}

#[test]
fn each_window_gets_the_reason_that_the_log_supports() {
    assert_eq!(first_cause(&[("gw0", 0.0, 4.0), ("gw1", 2.0, 4.0)]), (Reason::LateWorker(WorkerIndex(1)), vec![1]));
    assert_eq!(
        first_cause(&[("gw0", 0.0, 1.0), ("gw1", 0.0, 1.0), ("gw0", 3.0, 4.0), ("gw1", 3.0, 4.0)]),
        (Reason::Stalled, vec![0, 1])
    );
    assert_eq!(first_cause(&[("gw0", 0.0, 4.0), ("gw1", 0.0, 1.0), ("gw1", 3.0, 4.0)]), (Reason::Unknown, vec![1]));
    assert_eq!(
        first_cause(&[("gw0", 0.0, 3.0), ("gw1", 0.0, 1.0), ("gw0", 3.0, 4.0)]),
        (Reason::Stranded { running: AttemptIndex(0), held: 1 }, vec![1])
    );
}

#[test]
fn a_recorded_account_has_the_finer_parts_and_sums() {
    let log = include_bytes!("../fixtures/recorded.jsonl");
    let account = facts(log).diagnosis.account.unwrap();
    for part in [Part::Startup, Part::WrapUp, Part::Fixtures, Part::Cpu, Part::Wait, Part::Drain] {
        assert!(account.get(part) > 0.0, "{part:?}");
    }
    let session = &json_report(log)["session"];
    assert_close(account.parts.values().sum(), 2.0 * session["wall_seconds"].as_f64().unwrap(), 1e-9);
}
