//! Turns the recorder's readings into what each attempt used.

use foldhash::HashMap;
use typed_index_collections::TiVec;

use super::recorded::Recorded;
use crate::format::Stored;
use crate::format::log::{self, FixtureReadings, Pause};
use crate::model::{
    Attempt, AttemptIndex, Counters, FunctionFixtureCost, Phase, TestIndex, Tests, TraitsIndex, Usage, WorkerIndex,
};

#[derive(Default)]
pub struct Metering {
    /// The counters at the start of each open attempt.
    starts: HashMap<AttemptIndex, Counters>,
    /// Those at the end of each worker's last attempt, until its next begins.
    ends: TiVec<WorkerIndex, Option<Counters>>,
    /// The traits that each JSON text has stood for.
    traits: HashMap<Vec<u8>, TraitsIndex>,
    /// Roughly how much memory the attempts' usage takes.
    pub bytes: usize,
}

impl Metering {
    pub fn add_worker(&mut self) {
        self.ends.push(None);
    }

    /// Takes in what the recorder added to one of an attempt's reports.
    #[inline]
    pub fn record(
        &mut self,
        tests: &mut Tests,
        index: AttemptIndex,
        attempt: &mut Attempt,
        phase: Option<Phase>,
        recorded: &mut Recorded,
    ) {
        if let Some(json) = &recorded.traits {
            self.add_traits(tests, attempt.test, json);
        }
        if let Some(rare) = recorded.rare.take() {
            self.add_fixtures(attempt, *rare);
        }
        match recorded.counters {
            Some(now) if phase == Some(Phase::Setup) => self.begin(index, attempt, now),
            Some(now) => self.end(index, attempt, now),
            None => {}
        }
    }

    /// Ends an attempt where the one that retries it begins, with the fixtures that were set up before that. If the last try's
    /// call has no counters, all goes to that try.
    pub fn hand_over(
        &mut self,
        first: AttemptIndex,
        attempt: &mut Attempt,
        last: AttemptIndex,
        of_last_call: &mut Recorded,
    ) {
        let Some(boundary) = of_last_call.counters.take() else {
            let start = self.starts.remove(&first);
            return self.starts.extend(start.map(|start| (last, start)));
        };
        if let Some(rare) = &mut of_last_call.rare {
            let earlier = rare.shared.extract_if(.., |readings| readings.before.into_model().wall < boundary.wall);
            self.add_fixtures(attempt, log::Recorded { shared: earlier.collect(), ..log::Recorded::default() });
        }
        self.end(first, attempt, boundary);
        self.starts.insert(last, boundary);
    }

    /// Counts the memory of an attempt that came with its usage.
    pub fn count(&mut self, attempt: &Attempt) {
        self.bytes += attempt.usage.as_deref().map_or(0, size_of_val)
            + size_of_val(attempt.fixtures())
            + size_of_val(attempt.function_fixtures());
    }

    fn add_traits(&mut self, tests: &mut Tests, test: TestIndex, json: &[u8]) {
        if let Some(&known) = self.traits.get(json) {
            tests.share_traits(test, known);
        } else if let Ok(traits) = serde_json::from_slice::<log::Traits>(json) {
            self.bytes += 2 * json.len();
            self.traits.insert(json.into(), tests.set_traits(test, traits.into_model()));
        }
    }

    fn add_fixtures(&mut self, attempt: &mut Attempt, recorded: log::Recorded) {
        if !recorded.shared.is_empty() {
            self.bytes += size_of_val(&*recorded.shared);
            attempt.usage.get_or_insert_default().fixtures.extend(FixtureReadings::into_costs(recorded.shared));
        }
        if !recorded.functions.is_empty() {
            self.bytes += size_of_val(&*recorded.functions);
            let costs = recorded.functions.into_model().into_iter();
            let costs = costs.map(|cost| FunctionFixtureCost { used: cost.used.within_reason(), ..cost });
            attempt.usage.get_or_insert_default().function_fixtures.extend(costs);
        }
        if recorded.disturbed {
            attempt.usage.get_or_insert_default().is_disturbed = true;
        }
    }

    fn begin(&mut self, index: AttemptIndex, attempt: &mut Attempt, now: Counters) {
        self.starts.insert(index, now);
        // Under pytest-forked each test has a process of its own, whose counters begin anew.
        if let Some(before) = self.ends[attempt.worker].take().filter(|before| before.thread_cpu <= now.thread_cpu) {
            // It is as exact as a compact log keeps it, so that one reads back the same.
            let pause = Pause::from_model(&now.minus(before).split());
            attempt.usage.get_or_insert_default().pause = Some(pause.into_model());
        }
    }

    fn end(&mut self, index: AttemptIndex, attempt: &mut Attempt, now: Counters) {
        let Some(before) = self.starts.remove(&index) else { return };
        self.ends[attempt.worker] = Some(now);
        self.bytes += size_of::<Usage>();
        let usage = attempt.usage.get_or_insert_default();
        usage.own = Some(usage.fixtures.iter().fold(now.minus(before), |left, cost| left.minus(cost.used)));
    }
}
