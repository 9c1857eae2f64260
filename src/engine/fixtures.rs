//! What shared fixtures cost: as the recorder named them, or inferred from a plain log.
//!
//! A worker that enters a class, a file or the session pays for the fixtures of that scope in its next set-up, and one that
//! leaves pays in its tear-down. So the cost is what that phase took beyond those of the tests beside it.

use foldhash::HashMap;

use super::usage::split;
use crate::model::{Nanos, Phase, Run, Scope, seconds};

/// Time that a piece of work needs, in seconds, free of queueing. Where CPU time is unknown it all counts as wait.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    pub cpu: f64,
    pub wait: f64,
}

impl Work {
    pub fn total(self) -> f64 {
        self.cpu + self.wait
    }

    /// This work and `times` times `other`.
    pub fn plus(self, other: Self, times: f64) -> Self {
        Self { cpu: self.cpu + times * other.cpu, wait: self.wait + times * other.wait }
    }
}

/// One fixture in one class or file. An inferred one has no name, and stands for all the fixtures of its scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key<'a> {
    pub name: &'a str,
    pub scope: Scope,
    pub parent: &'a str,
}

/// One set-up or tear-down.
pub struct Payment<'a> {
    pub key: Key<'a>,
    pub attempt: usize,
    pub phase: Phase,
    pub work: Work,
}

/// A fixture's payments together.
#[derive(Clone, Copy, Default)]
pub struct Total {
    pub setups: u32,
    pub setup: Work,
    pub teardown: Work,
}

impl<'a> Key<'a> {
    pub fn new(run: &'a Run, test: u32, name: &'a str, scope: Scope) -> Self {
        Self { name, scope, parent: run.tests.parent(test, scope) }
    }
}

pub fn payments<'a>(run: &'a Run, lanes: &[Vec<usize>]) -> Vec<Payment<'a>> {
    if !run.session.is_recorded() {
        let (mut setups, teardowns) =
            rayon::join(|| infer(run, lanes, Phase::Setup), || infer(run, lanes, Phase::Teardown));
        setups.extend(teardowns);
        return setups;
    }
    let payment = |cost: &'a crate::model::FixtureCost| {
        let (attempt, time) = (cost.attempt as usize, split(cost.used));
        let key = Key::new(run, run.attempts[attempt].test, &cost.name, cost.scope);
        Payment { key, attempt, phase: cost.phase, work: Work { cpu: time.cpu, wait: time.wait } }
    };
    run.fixtures.iter().map(payment).collect()
}

/// Whether a key names a class fixture outside any class, which pytest sets up afresh for each test.
pub fn is_per_test(run: &Run, payment: &Payment) -> bool {
    payment.key.scope == Scope::Class
        && payment.key.parent == run.tests.parent(run.attempts[payment.attempt].test, Scope::Module)
}

pub fn totals<'a, 'b: 'a>(payments: impl IntoIterator<Item = &'a Payment<'b>>) -> HashMap<Key<'b>, Total> {
    let mut totals: HashMap<Key, Total> = HashMap::default();
    for payment in payments {
        let total = totals.entry(payment.key).or_default();
        total.setups += u32::from(payment.phase == Phase::Setup);
        let side = if payment.phase == Phase::Setup { &mut total.setup } else { &mut total.teardown };
        *side = side.plus(payment.work, 1.0);
    }
    totals
}

pub fn median(values: &mut [Nanos]) -> Option<Nanos> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(middle).1)
}

/// An attempt in which its worker entered or left a scope, and the time that nothing has explained yet.
struct Crossing {
    attempt: usize,
    widest: Scope,
    excess: Nanos,
}

fn crossings(run: &Run, lanes: &[Vec<usize>], phase: Phase) -> Vec<Crossing> {
    let parent = |index: usize, scope| run.tests.parent(run.attempts[index].test, scope);
    let length = |&index: &usize| run.attempts[index].phases[phase as usize];
    let mut found = Vec::new();
    for lane in lanes {
        let mut lane = lane.clone();
        if phase == Phase::Teardown {
            lane.reverse();
        }
        let classes: Vec<_> = lane.iter().map(|&index| parent(index, Scope::Class)).collect();
        let (mut at, mut file_before) = (0, None);
        for stay in classes.chunk_by(|a, b| a == b) {
            let (attempt, file) = (lane[at], parent(lane[at], Scope::Module));
            let widest = match file_before.replace(file) {
                None => Scope::Session,
                Some(before) if before != file => Scope::Module,
                Some(_) => Scope::Class,
            };
            let mut beside: Vec<_> = lane[at + 1..at + stay.len()].iter().take(5).map(length).collect();
            found.push((attempt, widest, median(&mut beside)));
            at += stay.len();
        }
    }
    let usual = median(&mut found.iter().filter_map(|&(.., beside)| beside).collect::<Vec<_>>()).unwrap_or(0);
    let crossing = |(attempt, widest, beside): (_, _, Option<Nanos>)| Crossing {
        attempt,
        widest,
        excess: (length(&attempt) - beside.unwrap_or(usual)).max(0),
    };
    found.into_iter().map(crossing).collect()
}

/// Works outwards. A crossing of exactly one scope shows that scope's cost, which then comes off the wider crossings.
fn infer<'a>(run: &'a Run, lanes: &[Vec<usize>], phase: Phase) -> Vec<Payment<'a>> {
    let mut crossings = crossings(run, lanes, phase);
    let mut payments = Vec::new();
    let key = |crossing: &Crossing, scope| Key::new(run, run.attempts[crossing.attempt].test, "", scope);
    for (scope, wider) in
        [(Scope::Class, Scope::Module), (Scope::Module, Scope::Session), (Scope::Session, Scope::Session)]
    {
        let applies =
            |crossing: &Crossing| scope != Scope::Class || key(crossing, scope).parent != key(crossing, wider).parent;
        crossings.retain(|crossing| crossing.widest >= scope);
        let mut seen: HashMap<Key, Vec<Nanos>> = HashMap::default();
        for crossing in crossings.iter().filter(|crossing| crossing.widest == scope && applies(crossing)) {
            for level in [scope, wider] {
                seen.entry(key(crossing, level)).or_default().push(crossing.excess);
            }
        }
        let usual: HashMap<_, _> =
            seen.into_iter().filter_map(|(key, mut costs)| Some((key, median(&mut costs)?))).collect();
        // Every worker pays the same for the session, so what one pays beyond the others belongs to its first file.
        let own = |crossing: &Crossing| usual.get(&key(crossing, scope)).copied();
        let typical = |crossing: &Crossing| own(crossing).or(usual.get(&key(crossing, wider)).copied()).unwrap_or(0);
        let firsts = crossings.iter().filter(|crossing| scope == Scope::Module && crossing.widest == Scope::Session);
        let session =
            firsts.map(|crossing| (own(crossing).is_none(), (crossing.excess - typical(crossing)).max(0))).min();
        for crossing in crossings.iter_mut().filter(|crossing| applies(crossing)) {
            let cost = match (own(crossing), session) {
                _ if crossing.widest == scope => crossing.excess,
                (None, Some((_, session))) => crossing.excess - session,
                _ => typical(crossing),
            }
            .clamp(0, crossing.excess);
            crossing.excess -= cost;
            let work = Work { cpu: 0.0, wait: seconds(cost) };
            payments.push(Payment { key: key(crossing, scope), attempt: crossing.attempt, phase, work });
        }
    }
    payments
}
