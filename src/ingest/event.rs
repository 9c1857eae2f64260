//! What each line of a log says.

use std::borrow::Cow;

use super::facts::Facts;
use super::members::{Key, Members, string, text, without_non_finite};
use super::number::{digits, time};
use super::own_line;
use super::recorded::Recorded;
use super::skim::Skimmer;
use crate::format::log::AttemptRecord;
use crate::model::{Nanos, Outcome, Phase};

/// The content of a JSON string, borrowed from its line where it can be.
pub type Text<'a> = Cow<'a, [u8]>;

pub enum Event<'a> {
    SessionStart(Box<Facts>),
    /// The recorder has learnt more about the session.
    Facts(Box<Facts>),
    /// The exit status, with its line's number in the batch.
    SessionFinish(i32, u64),
    /// The recorder saw an attempt begin.
    TestStart(Text<'a>, Nanos),
    /// What the recorder added to the report that follows. Kept apart, it costs a plain log nothing.
    Recorded(Recorded<'a>),
    Report(TestReport<'a>),
    /// A subtest failed; the report is its parent's.
    FailedSubtest(TestReport<'a>),
    CollectionError,
    /// The recorded process was still there at this time.
    Alive(Nanos),
    /// It has ended without finishing its session.
    Died,
    /// An attempt of a compact log, already assembled and mended, with its line's number in the batch.
    Attempt(Box<AttemptRecord<'static>>, u64),
    /// A line that could not be read, with its number in the batch.
    Garbled(u64),
}

/// One phase of an attempt, or the death of the process that ran it.
pub struct TestReport<'a> {
    pub nodeid: Text<'a>,
    pub worker: Option<Text<'a>>,
    /// `None` for a crash.
    pub phase: Option<Phase>,
    /// The crash took the whole xdist worker, not just a forked child.
    pub worker_died: bool,
    /// The crashed test will be run again.
    pub rescheduled: bool,
    pub outcome: Outcome,
    pub times: Times,
    /// The test's place in the collection, under xdist.
    pub place: Option<u32>,
}

/// A report's times as the log has them.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub start: Option<Nanos>,
    pub stop: Option<Nanos>,
    pub duration: Option<Nanos>,
}

/// The events of one chunk.
pub struct Batch<'a> {
    pub text: &'a [u8],
    pub events: Vec<Event<'a>>,
    /// The ids of the tests that are set up in it, as far as that costs nothing to tell.
    pub new_tests: Vec<&'a [u8]>,
    pub lines: u64,
    /// Whether any line was a record, even one that is ignored.
    pub has_records: bool,
}

impl<'a> Batch<'a> {
    /// Parses whole lines. The last needs no newline.
    pub fn parse(text: &'a [u8]) -> Self {
        let events = Vec::with_capacity((text.len() / 200).min(4096));
        let mut batch = Self { text, events, new_tests: Vec::new(), lines: 0, has_records: false };
        let (mut rest, mut skimmer) = (text, Skimmer::default());
        while !rest.is_empty() {
            batch.lines += 1;
            let mut own = Members::default();
            let (length, understood) = if rest[0] == b'\n' {
                (1, true)
            } else if cfg!(feature = "no-skimmer")
                && let Some((members, length)) = Members::parse_line(rest)
            {
                (length, batch.add(&members, |text| text).is_some())
            } else if let Some(length) =
                own_line::read(rest, &mut own, |added| batch.events.push(Event::Recorded(added)))
            {
                (length, batch.add(&own, |text| text).is_some())
            } else if let Some((members, length)) = skimmer.skim(rest) {
                (length, batch.add(members, |text| text).is_some())
            } else {
                let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1);
                (length, batch.add_unusual(&rest[..length]))
            };
            if !understood {
                batch.events.push(Event::Garbled(batch.lines));
                batch.salvage_session_start(&rest[..length]);
            }
            rest = &rest[length..];
        }
        batch
    }

    #[cold]
    fn add_unusual(&mut self, line: &[u8]) -> bool {
        // Files that each had a byte-order mark may have been joined.
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        if !(line.starts_with(b"{") && line.ends_with(b"}")) {
            return line.is_empty();
        }
        let mut add = |json: &str| self.add(&Members::parse(json)?, |text| text.into_owned().into());
        let line = text(line);
        add(&line).or_else(|| add(&without_non_finite(&line))).is_some()
    }

    /// When a log is appended to one that was cut mid-line, its first record is the end of a garbled line.
    #[cold]
    fn salvage_session_start(&mut self, line: &[u8]) {
        if let Some(at @ 1..) = memchr::memmem::rfind(line, br#"{"pytest_version""#) {
            self.add_unusual(&line[at..]);
        }
    }

    /// Adds a record's event, if it has one. `None` means that the record is malformed.
    #[inline(always)]
    fn add<'b>(&mut self, members: &Members<'b>, keep: impl Fn(Text<'b>) -> Text<'a>) -> Option<()> {
        let failed = members[Key::Outcome] == b"\"failed\"";
        let event = match if members[Key::SubtestKind].is_empty() {
            members[Key::Kind]
        } else {
            members[Key::SubtestKind]
        } {
            b"" => return Some(()),
            b"\"TestReport\"" => return self.add_report(members, keep),
            b"\"SubTestReport\"" if failed => Some(Event::FailedSubtest(report(members, keep)?)),
            b"\"CollectReport\"" if failed => Some(Event::CollectionError),
            b"\"SessionStart\"" => return self.add_session_start(members),
            b"\"SessionFinish\"" => {
                let status: f64 = serde_json::from_slice(members[Key::Exitstatus]).ok()?;
                Some(Event::SessionFinish(status as i32, self.lines))
            }
            b"\"Facts\"" => Some(Event::Facts(Facts::parse(members[Key::Slotscope])?.into())),
            b"\"TestStart\"" => Some(Event::TestStart(keep(string(members[Key::Nodeid])?), time(members[Key::Start])?)),
            b"\"Alive\"" => Some(Event::Alive(time(members[Key::Stop])?)),
            b"\"Died\"" => Some(Event::Died),
            b"\"Attempt\"" => Some(Event::Attempt(serde_json::from_slice(members[Key::Slotscope]).ok()?, self.lines)),
            _ => None,
        };
        self.has_records = true;
        self.events.extend(event);
        Some(())
    }

    #[inline(always)]
    fn add_report<'b>(&mut self, members: &Members<'b>, keep: impl Fn(Text<'b>) -> Text<'a>) -> Option<()> {
        let report = report(members, keep)?;
        if let (Some(Phase::Setup), &Cow::Borrowed(nodeid)) = (report.phase, &report.nodeid) {
            self.new_tests.push(nodeid);
        }
        if !members[Key::Slotscope].is_empty()
            && let Some(recorded) = Recorded::parse(members[Key::Slotscope])
        {
            self.events.push(Event::Recorded(recorded));
        }
        self.events.push(Event::Report(report));
        self.has_records = true;
        Some(())
    }

    /// A session starts even if its facts cannot be read, and its format version must still be seen.
    #[cold]
    fn add_session_start(&mut self, members: &Members) -> Option<()> {
        let json = Some(members[Key::Slotscope]).filter(|json| !json.is_empty()).unwrap_or(b"{}");
        let facts = Facts::parse(json);
        let is_whole = facts.is_some();
        let mut facts = facts.unwrap_or_else(|| Facts::parse_version(json));
        facts.session.pytest_version =
            string(members[Key::PytestVersion]).map(|name| text(&name).chars().take(64).collect());
        self.events.push(Event::SessionStart(facts.into()));
        self.has_records = true;
        is_whole.then_some(())
    }
}

#[inline(always)]
fn report<'a, 'b>(members: &Members<'b>, keep: impl Fn(Text<'b>) -> Text<'a>) -> Option<TestReport<'a>> {
    let phase = match members[Key::When] {
        b"\"setup\"" => Some(Phase::Setup),
        b"\"call\"" => Some(Phase::Call),
        b"\"teardown\"" => Some(Phase::Teardown),
        b"\"???\"" => None,
        _ => return None,
    };
    let outcome = match (members[Key::Outcome], members[Key::Wasxfail].is_empty()) {
        _ if phase.is_none() => Outcome::Crashed,
        (b"\"passed\"", true) => Outcome::Passed,
        (b"\"passed\"", false) => Outcome::Xpassed,
        (b"\"skipped\"", true) => Outcome::Skipped,
        (b"\"skipped\"", false) => Outcome::Xfailed,
        (b"\"failed\"", _) => Outcome::Failed,
        (b"\"rerun\"" | b"\"retried\"", _) => Outcome::Rerun,
        // Plugins make up outcomes, which pytest counts as neither passed nor failed.
        ([b'"', ..], _) => Outcome::Skipped,
        _ => return None,
    };
    let own_worker = string(members[Key::WorkerId]);
    let worker_died = phase.is_none() && own_worker.is_none() && !members[Key::Node].is_empty();
    Some(TestReport {
        nodeid: keep(string(members[Key::Nodeid])?),
        worker: if own_worker.is_some() { own_worker.map(&keep) } else { worker_of_node(members[Key::Node]) },
        phase,
        worker_died,
        rescheduled: phase.is_none() && members[Key::Outcome] == b"\"rerun\"",
        outcome,
        times: Times::parse([members[Key::Start], members[Key::Stop], members[Key::Duration]]),
        place: digits(members[Key::ItemIndex]),
    })
}

/// The id in `<WorkerController gw0>`, which is all that names the worker in a crash report.
fn worker_of_node(node: &[u8]) -> Option<Text<'static>> {
    Some(string(node)?.strip_prefix(b"<WorkerController ")?.strip_suffix(b">")?.to_vec().into())
}

impl Times {
    #[inline(always)]
    pub fn parse([start, stop, duration]: [&[u8]; 3]) -> Self {
        // pytest writes 0 for an instant that it does not know.
        let instant = |json| time(json).filter(|&at| at != 0);
        Self { start: instant(start), stop: instant(stop), duration: time(duration) }
    }
}
