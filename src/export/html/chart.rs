//! The data that a report's script draws, kept to a size that a browser opens at once.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::engine::split;
use crate::export::Report;
use crate::export::text::printable;
use crate::export::thin::{most_notable, thin};
use crate::model::{Nanos, Outcome, Run, Scope, nanos};

/// What one page holds at most. Its runs share each of these.
const MAX_TESTS: usize = 25_000;
const MAX_TEST_BYTES: usize = 3_300_000;
const MAX_SLICES: usize = 6000;
const MAX_LANE_BINS: usize = 64_000;
const MAX_WINDOWS: usize = 500;

fn micros(time: Nanos) -> i64 {
    (time + 500) / 1000
}

/// JSON that is safe inside a `script` element.
fn embeddable(value: &impl serde::Serialize) -> String {
    json!(value).to_string().replace('<', "\\u003c")
}

pub fn data(report: &Report, runs_on_page: usize) -> String {
    let (run, share) = (&report.run, |most: usize| (most / runs_on_page).max(50));
    let (origin, duration) = (run.origin(), report.analysis.timeline.duration());
    let slices = || {
        let slices = thin(&report.analysis.timeline, share(MAX_SLICES).min(1000 + 4 * run.attempts.len()));
        Vec::from_iter(
            slices.iter().map(|slice| ((slice.mean * 100.0).round() as u64, slice.least, slice.most, slice.queued)),
        )
    };
    let (slices, (tests, files, listed)) =
        rayon::join(slices, || tests(run, origin, share(MAX_TESTS), share(MAX_TEST_BYTES)));
    let mut windows: Vec<_> = report.analysis.windows.iter().zip(&report.explanation.causes).collect();
    windows.sort_by_key(|(window, _)| -window.length());
    let windows = windows.iter().enumerate().take(20 * share(MAX_WINDOWS)).map(|(rank, (window, cause))| {
        let reason = if rank < share(MAX_WINDOWS) {
            cause.reason.describe(run).chars().take(300).collect()
        } else {
            cause.reason.kind().to_owned()
        };
        json!([micros(window.start), micros(window.end), printable(&reason)])
    });
    let rest = embeddable(&json!({
        "duration": micros(duration),
        "target": report.figures().target.known(),
        "attempts": run.attempts.len(),
        "outcomes": Outcome::ALL.map(|outcome| (outcome.name(), outcome.is_trouble())),
        "workers": Vec::from_iter(run.workers.iter().map(|worker| printable(worker.name()))),
        "unlisted": unlisted(run, &listed, origin, duration, (share(MAX_LANE_BINS) / run.workers.len().max(1)).clamp(1, 4000)),
        "files": files,
        "slices": slices,
        "windows": Vec::from_iter(windows),
    }));
    format!(r#"{{"tests":[{}],{}"#, tests.join(","), &rest[1..])
}

/// A row for each attempt that fits, the files that the rows refer to, and which attempts those were.
fn tests(run: &Run, origin: Nanos, most: usize, mut room: usize) -> (Vec<String>, Vec<String>, Vec<bool>) {
    let (mut rows, mut files, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
    let mut listed = vec![false; run.attempts.len()];
    for index in most_notable(run, most) {
        let attempt = &run.attempts[index];
        let file = run.tests.parent(attempt.test, Scope::Module);
        let number = *numbers.entry(file).or_insert_with(|| {
            files.push(printable(file));
            room = room.saturating_sub(embeddable(&files.last()).len());
            files.len() - 1
        });
        let name = printable(&run.test_id(attempt)[file.len()..]);
        let time = run
            .usage_of(index)
            .map(split)
            .map(|time| [Some(time.cpu), time.runqueue, Some(time.wait)].map(|part| part.map(nanos).map(micros)));
        let times = [attempt.start - origin, attempt.length(), attempt.phases[0], attempt.phases[2]].map(micros);
        let row = embeddable(&(number, name, attempt.worker, attempt.outcome as u8, times, time));
        let Some(left) = room.checked_sub(row.len()) else { break };
        (room, listed[index]) = (left, true);
        rows.push(row);
    }
    (rows, files, listed)
}

/// For each worker, how busy the attempts without a row kept it in each of `bins` slices: a digit from 0 to 9 for each.
fn unlisted(run: &Run, listed: &[bool], origin: Nanos, duration: Nanos, bins: usize) -> Value {
    if duration == 0 || !listed.contains(&false) {
        return Value::Null;
    }
    let mut lanes = vec![vec![0.0; bins]; run.workers.len()];
    let place = |at: Nanos| (at - origin) as f64 / duration as f64 * bins as f64;
    for (attempt, _) in run.attempts.iter().zip(listed).filter(|&(_, &listed)| !listed) {
        let (from, to) = (place(attempt.start), place(attempt.end));
        for (bin, busy) in
            lanes[attempt.worker as usize].iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize)
        {
            *busy += to.min(bin as f64 + 1.0) - from.max(bin as f64);
        }
    }
    let digit = |busy: &f64| char::from(b'0' + (busy * 9.0).ceil().min(9.0) as u8);
    lanes.iter().map(|lane| lane.iter().map(digit).collect::<String>()).collect()
}
