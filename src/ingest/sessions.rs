//! Cuts a log's events into runs, and gives each its identity, labels and options.

use std::time::SystemTime;

use super::assemble::Assembler;
use super::decode::not_a_log;
use super::event::{Batch, Event};
use super::facts::Facts;
use super::recorded::Recorded;
use super::unpack::Cut;
use super::{Error, Limit, Reader, compact, identity};
use crate::format::log;
use crate::model::{
    Attempt, HORIZON, LabelName, Labels, Nanos, Progress, Repairs, Run, RunId, Session, ShardRange, Timing, count,
    since_epoch,
};

/// A run that is still being read.
#[derive(Default)]
struct Draft {
    facts: Facts,
    assembler: Assembler,
    id: Option<RunId>,
    /// Its first report could give no id, because the clock stood still.
    began_frozen: bool,
    exit_status: Option<i32>,
    /// The number of the line that gave the status.
    finish_line: u64,
    has_died: bool,
}

/// A run that is over, and that counts as finished once a checksum has vouched for the line that says so.
struct Ended {
    run: Run,
    finish_line: u64,
}

impl Ended {
    fn is_checked(&self, cut: Option<Cut>) -> bool {
        cut.is_none_or(|cut| self.finish_line <= cut.checked_lines)
    }

    fn into_run(mut self, cut: Option<Cut>) -> Run {
        if !self.is_checked(cut) {
            (self.run.exit_status, self.run.repairs.cut) = (None, true);
        }
        Run { fingerprint: identity::fingerprint(&self.run), ..self.run }
    }
}

pub struct Sessions {
    reader: Reader,
    written: Nanos,
    draft: Option<Draft>,
    /// Repairs to the lines of the current run, and of those before the first run.
    repairs: Repairs,
    ended: Vec<Ended>,
    /// Roughly how much memory the ended runs take.
    ended_bytes: usize,
    runs: usize,
    lines: u64,
    garbled: usize,
    /// The length and the start of the text, until it has shown a record.
    preamble: Option<(usize, Vec<u8>)>,
    /// How many events there have been, not counting the recorder's heartbeats.
    pub events: u64,
}

impl Sessions {
    pub fn new(reader: Reader, written: SystemTime) -> Self {
        Self {
            reader,
            written: since_epoch(written),
            draft: None,
            repairs: Repairs::default(),
            ended: Vec::new(),
            ended_bytes: 0,
            runs: 0,
            lines: 0,
            garbled: 0,
            preamble: Some((0, Vec::new())),
            events: 0,
        }
    }

    pub fn set_written(&mut self, written: SystemTime) {
        self.written = since_epoch(written);
    }

    pub fn accept(&mut self, mut batch: Batch) -> Result<(), Error> {
        if batch.has_records {
            self.preamble = None;
        } else if let Some((length, start)) = &mut self.preamble {
            start.extend(batch.text.iter().take(4096 - start.len()));
            *length += batch.text.len();
            let is_blank = start.trim_ascii().is_empty();
            Limit::PREAMBLE.check(*length).map_err(|limit| if is_blank { limit } else { not_a_log(start) })?;
        }
        if let Some(draft) = &self.draft {
            draft.assembler.expect(batch.new_tests.iter().copied());
        }
        // Events are used where they lie: moving each out of the batch would take a tenth of the reader's time.
        let mut for_the_next = None;
        for event in &mut batch.events {
            match event {
                Event::Recorded(recorded) => for_the_next = Some(recorded),
                event => self.apply(event, for_the_next.take())?,
            }
        }
        self.lines += batch.lines;
        Ok(())
    }

    #[inline]
    fn apply(&mut self, event: &mut Event, recorded: Option<&mut Recorded>) -> Result<(), Error> {
        match *event {
            Event::Garbled(line) => return self.skip(self.lines + line),
            Event::Alive(at) => {
                self.draft.iter_mut().for_each(|draft| draft.assembler.alive(at));
                return Ok(());
            }
            Event::Died => {
                self.draft.iter_mut().for_each(|draft| draft.has_died = true);
                return Ok(());
            }
            // `take_ended` may have taken this line already, before it had its newline.
            Event::SessionFinish(..) if self.draft.is_none() && self.runs > 0 => return Ok(()),
            Event::SessionStart(_) => self.end_run()?,
            _ => {}
        }
        self.events += 1;
        let draft = self.draft.get_or_insert_default();
        match event {
            Event::Report(report) => {
                if draft.id.is_none() {
                    draft.id = identity::from_report(report, recorded.as_deref());
                    draft.began_frozen |= draft.id.is_none();
                }
                draft.assembler.report(report, recorded)?;
            }
            Event::SessionStart(facts) | Event::Facts(facts) => draft.learn(std::mem::take(facts))?,
            Event::SessionFinish(status, line) => {
                (draft.exit_status, draft.finish_line) = (Some(*status), self.lines + *line)
            }
            Event::TestStart(nodeid, at) => draft.assembler.announce(nodeid, *at)?,
            Event::FailedSubtest(parent) => draft.assembler.fail_subtest(parent)?,
            Event::CollectionError => self.repairs.collection_errors = self.repairs.collection_errors.saturating_add(1),
            Event::Attempt(attempt, line) => {
                if !(draft.facts.compacted.is_some() && draft.assembler.restore(attempt)?) {
                    self.skip(self.lines + *line)?;
                }
            }
            Event::Recorded(_) | Event::Garbled(_) | Event::Alive(_) | Event::Died => {}
        }
        Ok(())
    }

    fn skip(&mut self, line: u64) -> Result<(), Error> {
        self.repairs.garbled_lines += 1;
        self.repairs.first_garbled_line.get_or_insert(line);
        self.garbled += 1;
        Limit::GARBLED.check(self.garbled)
    }

    fn labels(&self, draft: &Draft) -> Result<Labels, Error> {
        let recorded = &draft.facts.labels;
        Ok(self.reader.labels.clone().or(recorded)?.or_of_job(recorded, &self.reader.fallback_labels)?)
    }

    /// The reading job's total of shards, if the run is that job's own shard and was not recorded as one.
    fn fallback_shards(&self, draft: &Draft, labels: &Labels) -> Option<ShardRange> {
        let [recorded, resolved, of_job] =
            [&draft.facts.labels, labels, &self.reader.fallback_labels].map(|labels| labels.standard(LabelName::Shard));
        self.reader.fallback_shards.filter(|_| recorded.is_none() && resolved == of_job)
    }

    fn end_run(&mut self) -> Result<(), Error> {
        let Some(draft) = self.draft.take() else { return Ok(()) };
        self.runs += 1;
        Limit::RUNS.check(self.runs)?;
        let (labels, lines) = (self.labels(&draft)?, std::mem::take(&mut self.repairs));
        self.ended_bytes += size_of::<Run>() + draft.assembler.bytes_held();
        let fallback_shards = self.fallback_shards(&draft, &labels);
        let Facts { mut session, options, compacted, .. } = draft.facts;
        session.shards = session.shards.or(fallback_shards);
        let mut run = match compacted {
            Some(header) => compact::restore(header, draft.assembler.into_run()),
            None => {
                session.process_end = draft.assembler.latest().filter(|_| session.is_recorded());
                let run = draft.assembler.finish(lines.garbled_lines > 0)?;
                let last_end = run.attempts.iter().filter_map(Attempt::end).max();
                let last_end = if run.attempts.is_empty() { session.ready_at() } else { last_end };
                // Under a frozen clock, a test that moves it does so alike in every run.
                let id = draft.id.filter(|_| !draft.began_frozen || run.timing == Timing::Timed);
                Run {
                    id: id.unwrap_or_else(|| self.id_from_circumstances(&labels, &session, self.runs)),
                    finished_at: last_end.unwrap_or(self.written).clamp(0, HORIZON),
                    ..run
                }
            }
        };
        let repairs = &mut run.repairs;
        repairs.garbled_lines = repairs.garbled_lines.saturating_add(lines.garbled_lines);
        repairs.first_garbled_line = repairs.first_garbled_line.or(lines.first_garbled_line);
        repairs.collection_errors = repairs.collection_errors.max(lines.collection_errors);
        repairs.cut |= lines.cut;
        let options = self.reader.options.clone().or(options);
        let run = Run { labels, options, session, exit_status: draft.exit_status, ..run };
        self.ended.push(Ended { run, finish_line: draft.finish_line });
        Ok(())
    }

    fn id_from_circumstances(&self, labels: &Labels, session: &Session, ordinal: usize) -> RunId {
        identity::from_circumstances(labels, session.session_start.unwrap_or(self.written), ordinal)
    }

    pub fn bytes_held(&self) -> usize {
        self.ended_bytes + self.draft.as_ref().map_or(0, |draft| draft.assembler.bytes_held())
    }

    /// Whether there have been whole lines, and no record among them.
    pub fn is_foreign(&self) -> bool {
        self.preamble.as_ref().is_some_and(|(_, start)| !start.trim_ascii().is_empty())
    }

    /// Takes the runs that are over: those that a later session followed, and the current one if it has finished or died.
    /// `rest` is the text after the last newline, which counts only if it is a whole `SessionFinish`.
    pub fn take_ended(&mut self, rest: &[u8], cut: Option<Cut>) -> Result<Vec<Run>, Error> {
        let last = Batch::parse(rest);
        if self.draft.is_some() && cut.is_none() && matches!(last.events[..], [Event::SessionFinish(..)]) {
            self.accept(last)?;
        }
        if self.draft.as_ref().is_some_and(|draft| draft.exit_status.is_some() && cut.is_none() || draft.has_died) {
            self.end_run()?;
        }
        let checked = self.ended.iter().take_while(|ended| ended.is_checked(cut)).count();
        Ok(self.ended.drain(..checked).map(|ended| ended.into_run(cut)).collect())
    }

    /// Whether any run has yet to be taken.
    pub fn is_in_a_run(&self) -> bool {
        self.draft.is_some() || !self.ended.is_empty()
    }

    /// The id that the current run would get if the log ended here.
    pub fn current_id(&self) -> Option<RunId> {
        let draft = self.draft.as_ref()?;
        let labels = self.labels(draft).ok()?;
        Some(draft.id.unwrap_or_else(|| self.id_from_circumstances(&labels, &draft.facts.session, self.runs + 1)))
    }

    /// How far the current run has come, if there is one.
    pub fn progress(&self) -> Option<Progress> {
        let draft = self.draft.as_ref()?;
        let counts = draft.assembler.counts();
        let collected = self.reader.options.collected.or(draft.facts.session.selected);
        Some(Progress {
            run_id: draft.id,
            labels: self.labels(draft).ok()?,
            active: count(counts.active),
            finished: count(counts.finished),
            queued: collected.map(|collected| collected.saturating_sub(count(counts.started_tests))),
        })
    }

    /// The latest time that the current run has logged.
    pub fn latest(&self) -> Option<Nanos> {
        self.draft.as_ref()?.assembler.latest()
    }

    /// Ends the log. `rest` is its text after the last newline: a last record, or the stump of one.
    pub fn finish(mut self, rest: &[u8], cut: Option<Cut>) -> Result<Vec<Run>, Error> {
        let mut last = Batch::parse(rest);
        let stump = matches!(last.events[..], [Event::Garbled(_)]);
        if stump {
            last.events.clear();
        }
        self.accept(last)?;
        // A member that breaks off after a finished run is the beginning of another, which must not vanish.
        if let Some((cut, draft)) = cut.zip(self.draft.as_ref())
            && draft.exit_status.is_some()
            && draft.finish_line <= cut.checked_lines
        {
            self.end_run()?;
            self.draft = Some(Draft::default());
        }
        self.repairs.cut = stump || cut.is_some();
        self.end_run()?;
        match self.preamble {
            Some((0, _)) if cut.is_some() => Err(Error::CutBeforeText),
            Some((_, start)) => Err(not_a_log(&start)),
            None if self.runs == 0 => Err(Error::NotALog("it has records, but no session and no test".into())),
            None => Ok(self.ended.into_iter().map(|ended| ended.into_run(cut)).collect()),
        }
    }
}

impl Draft {
    fn learn(&mut self, facts: Facts) -> Result<(), Error> {
        if facts.format > log::VERSION {
            return Err(Error::NewerFormat(facts.format));
        }
        let workers = facts.compacted.iter().flat_map(|run| &run.workers).map(|worker| worker.id.as_deref());
        for id in workers.chain(facts.worker.as_deref().map(Some)) {
            self.assembler.worker(id.unwrap_or_default().as_bytes())?;
        }
        self.facts = std::mem::take(&mut self.facts).or(facts)?;
        Limit::FIXTURES.check(self.facts.session.function_fixtures.as_ref().map_or(0, Vec::len))
    }
}
