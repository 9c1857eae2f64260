//! The data that a report's script draws, kept to a size that a browser opens at once.
//!
//! Times are whole microseconds, and rows are arrays, since they make up nearly all of a large page.

use indexmap::IndexSet;
use serde::Serialize;
use strum::VariantArray;
use typed_index_collections::{TiVec, ti_vec};

use super::page::embeddable;
use crate::engine::Report;
use crate::export::text::printable;
use crate::export::thin::thin;
use crate::export::words::findings;
use crate::model::{AttemptIndex, Counters, Nanos, Outcome, Phase, Run, WorkerIndex, nanos};

/// What one page holds at most. Its runs share each of these.
const MAX_TESTS: usize = 25_000;
const MAX_TEST_BYTES: usize = 3_300_000;
const MAX_SLICES: usize = 6000;
const MAX_LANE_BINS: usize = 64_000;
const MAX_DESCRIBED_WINDOWS: usize = 500;
/// For each window that is described, this many are drawn. The others have only the kind of their reason.
const DRAWN_FOR_EACH_DESCRIBED: usize = 20;

#[derive(Serialize)]
struct Chart {
    tests: Vec<TestRow>,
    attempts: usize,
    /// Whether the rows' starts, and their lengths, mean anything.
    has_starts: bool,
    has_lengths: bool,
    duration: i64,
    files: Vec<String>,
    outcomes: Vec<OutcomeRow>,
    slices: Vec<SliceRow>,
    target: Option<u32>,
    /// For each worker, how busy the attempts without a row kept it in each slice of time, as digits from 0 to 9.
    unlisted: Option<Vec<String>>,
    windows: Vec<WindowRow>,
    workers: Vec<String>,
}

/// Its file's number, the rest of its id, its worker and its outcome; its start, length, set-up, call and tear-down; and its
/// CPU, run-queue and wait time.
#[derive(Serialize)]
struct TestRow(usize, String, u32, usize, [i64; 5], Option<[Option<i64>; 3]>);

/// Its name, and whether it is trouble.
#[derive(Serialize)]
struct OutcomeRow(&'static str, bool);

/// The mean of active tests in hundredths, the least, the most, and the queue.
#[derive(Serialize)]
struct SliceRow(u64, u32, u32, u32);

/// Its start, its end and its reason.
#[derive(Serialize)]
struct WindowRow(i64, i64, String);

/// The attempts that have rows.
struct Listing {
    rows: Vec<TestRow>,
    files: Vec<String>,
    is_listed: TiVec<AttemptIndex, bool>,
}

fn micros(time: Nanos) -> i64 {
    (time + 500) / 1000
}

pub fn data(report: &Report, runs_on_page: usize) -> String {
    let (run, share) = (&report.run, |most: usize| (most / runs_on_page).max(50));
    // Without a timeline, every attempt is drawn from zero.
    let (origin, duration) = (report.analysis.origin.unwrap_or(0), report.analysis.timeline.duration());
    let (slices, listing) = rayon::join(
        || thin(&report.analysis.timeline, share(MAX_SLICES).min(1000 + 4 * run.attempts.len())),
        || listing(run, origin, share(MAX_TESTS), share(MAX_TEST_BYTES)),
    );
    let bins = (share(MAX_LANE_BINS) / run.workers.len().max(1)).clamp(1, 4000);
    embeddable(&Chart {
        attempts: run.attempts.len(),
        has_starts: report.analysis.origin.is_some(),
        has_lengths: report.figures().test_durations.is_some(),
        duration: micros(duration),
        outcomes: Outcome::VARIANTS.iter().map(|outcome| OutcomeRow(outcome.name(), outcome.is_trouble())).collect(),
        slices: slices
            .iter()
            .map(|slice| SliceRow((slice.mean * 100.0).round() as u64, slice.least, slice.most, slice.queued))
            .collect(),
        target: report.figures().target.known(),
        unlisted: (duration > 0 && listing.rows.len() < run.attempts.len())
            .then(|| unlisted(run, &listing, origin, duration, bins)),
        windows: windows(report, share(MAX_DESCRIBED_WINDOWS)),
        workers: run.workers.iter().map(|worker| printable(worker.name())).collect(),
        tests: listing.rows,
        files: listing.files,
    })
}

fn windows(report: &Report, described: usize) -> Vec<WindowRow> {
    let longest = report.diagnosis.longest_windows(DRAWN_FOR_EACH_DESCRIBED * described);
    let rows = longest.into_iter().enumerate().map(|(rank, cause)| {
        let reason = if rank < described {
            findings::reason(&report.run, cause.reason).chars().take(300).collect()
        } else {
            cause.reason.kind().to_owned()
        };
        WindowRow(micros(cause.window.start), micros(cause.window.end), printable(&reason))
    });
    rows.collect()
}

/// The most notable attempts, up to `most` of them and `room` bytes.
fn listing(run: &Run, origin: Nanos, most: usize, mut room: usize) -> Listing {
    let mut listing = Listing { rows: Vec::new(), files: Vec::new(), is_listed: ti_vec![false; run.attempts.len()] };
    let mut files = IndexSet::new();
    for index in run.most_notable(most) {
        let attempt = &run.attempts[index];
        let id = run.tests.node_id(attempt.test);
        let (file, is_new_file) = files.insert_full(id.file());
        if is_new_file {
            listing.files.push(printable(id.file()));
            room = room.saturating_sub(embeddable(&listing.files[file]).len());
        }
        let times = [
            attempt.interval(origin).start,
            attempt.length,
            attempt.phases[Phase::Setup],
            attempt.phases[Phase::Call],
            attempt.phases[Phase::Teardown],
        ];
        let split = attempt.used().map(Counters::split).map(|time| [Some(time.cpu), time.runqueue, Some(time.wait)]);
        let split = split.map(|parts| parts.map(|part| part.map(nanos).map(micros)));
        let outcome = enum_map::Enum::into_usize(attempt.outcome);
        let row = TestRow(file, printable(id.after_file()), attempt.worker.0, outcome, times.map(micros), split);
        let Some(left) = room.checked_sub(embeddable(&row).len()) else { break };
        (room, listing.is_listed[index]) = (left, true);
        listing.rows.push(row);
    }
    listing
}

fn unlisted(run: &Run, listing: &Listing, origin: Nanos, duration: Nanos, bins: usize) -> Vec<String> {
    let mut lanes: TiVec<WorkerIndex, _> = ti_vec![vec![0.0; bins]; run.workers.len()];
    let in_bins = |offset: Nanos| offset as f64 / duration as f64 * bins as f64;
    for (attempt, _) in run.attempts.iter().zip(&listing.is_listed).filter(|&(_, &is_listed)| !is_listed) {
        let interval = attempt.interval(origin);
        let (from, to) = (in_bins(interval.start), in_bins(interval.end));
        for (bin, busy) in lanes[attempt.worker].iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize) {
            *busy += to.min(bin as f64 + 1.0) - from.max(bin as f64);
        }
    }
    let digit = |busy: &f64| char::from(b'0' + (busy * 9.0).ceil().min(9.0) as u8);
    lanes.iter().map(|lane| lane.iter().map(digit).collect()).collect()
}
