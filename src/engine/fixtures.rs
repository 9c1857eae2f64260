//! What shared fixtures cost: as the recorder named them, or inferred from a plain log.
//!
//! A worker that enters a class, a file or the session pays for the fixtures of that scope in its next set-up, and one that
//! leaves pays in its tear-down. So the cost is what that phase took beyond those of the tests beside it.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::usage::split;
use crate::model::{Nanos, Phase, Run, Scope, seconds};

/// A scope whose crossings never cost this much has no fixture worth modelling; the time stays with the tests.
const NOISE: Nanos = 2_000_000;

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
    pub teardowns: u32,
    pub setup: Work,
    pub teardown: Work,
}

impl Total {
    /// How many times the fixture was used. Only one of its two sides may have been costly enough to show.
    pub fn uses(&self) -> u32 {
        self.setups.max(self.teardowns)
    }
}

impl<'a> Key<'a> {
    pub fn new(run: &'a Run, test: u32, name: &'a str, scope: Scope) -> Self {
        Self { name, scope, parent: run.tests.parent(test, scope) }
    }
}

pub fn payments<'a>(run: &'a Run, lanes: &[Vec<usize>]) -> Vec<Payment<'a>> {
    if !run.session.is_recorded() {
        let stays = stays(run, lanes);
        let infer = |phase| infer(crossings(run, &stays, phase), phase);
        let (mut setups, teardowns) = rayon::join(|| infer(Phase::Setup), || infer(Phase::Teardown));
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
        total.teardowns += u32::from(payment.phase != Phase::Setup);
        let side = if payment.phase == Phase::Setup { &mut total.setup } else { &mut total.teardown };
        *side = side.plus(payment.work, 1.0);
    }
    totals
}

pub fn median(values: &mut [Nanos]) -> Option<Nanos> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(middle).1)
}

/// Consecutive attempts of one worker within one class.
struct Stay<'a, 'b> {
    attempts: &'b [usize],
    class: &'a str,
    file: &'a str,
}

/// The start or the end of a stay, and the time in it that nothing has explained yet.
struct Crossing<'a> {
    attempt: usize,
    /// The widest scope that the worker entered or left.
    widest: Scope,
    /// Its class and its file, each with a number that is cheaper to compare.
    parents: [(u32, &'a str); 2],
    excess: Nanos,
}

fn stays<'a: 'b, 'b>(run: &'a Run, lanes: &'b [Vec<usize>]) -> Vec<Vec<Stay<'a, 'b>>> {
    let of_lane = |lane: &'b Vec<usize>| {
        let (mut rest, mut stays) = (&lane[..], Vec::new());
        while let Some(&first) = rest.first() {
            let [class, file] =
                [Scope::Class, Scope::Module].map(|scope| run.tests.parent(run.attempts[first].test, scope));
            let length = 1 + rest[1..]
                .iter()
                .take_while(|&&index| run.tests.is_in_class(run.attempts[index].test, class))
                .count();
            stays.push(Stay { attempts: &rest[..length], class, file });
            rest = &rest[length..];
        }
        stays
    };
    lanes.par_iter().map(of_lane).collect()
}

fn crossings<'a>(run: &Run, stays: &[Vec<Stay<'a, '_>>], phase: Phase) -> Vec<Crossing<'a>> {
    let length = |&index: &usize| run.attempts[index].phases[phase as usize];
    let (mut found, mut besides, mut numbers) = (Vec::new(), Vec::new(), HashMap::default());
    let mut number = |name: &'a str| {
        let next = numbers.len() as u32 + 1;
        (*numbers.entry(name).or_insert(next), name)
    };
    for lane in stays {
        for (at, &Stay { attempts, class, file }) in lane.iter().enumerate() {
            let near = (attempts.len() - 1).min(5);
            let (attempt, beside, neighbour) = match phase {
                Phase::Setup => (attempts[0], &attempts[1..=near], at.checked_sub(1)),
                _ => (attempts[attempts.len() - 1], &attempts[attempts.len() - 1 - near..][..near], Some(at + 1)),
            };
            let widest = match neighbour.and_then(|at| lane.get(at)) {
                None => Scope::Session,
                Some(other) if other.file != file => Scope::Module,
                Some(_) => Scope::Class,
            };
            besides.push(median(&mut Vec::from_iter(beside.iter().map(length))));
            found.push(Crossing { attempt, widest, parents: [number(class), number(file)], excess: length(&attempt) });
        }
    }
    let usual = median(&mut Vec::from_iter(besides.iter().flatten().copied())).unwrap_or(0);
    for (crossing, beside) in found.iter_mut().zip(besides) {
        crossing.excess = (crossing.excess - beside.unwrap_or(usual)).max(0);
    }
    found
}

/// Works outwards. A crossing of exactly one scope shows that scope's cost, which then comes off the wider crossings.
fn infer(mut crossings: Vec<Crossing<'_>>, phase: Phase) -> Vec<Payment<'_>> {
    fn parent<'a>(crossing: &Crossing<'a>, scope: Scope) -> (u32, &'a str) {
        crossing.parents.get(scope as usize).copied().unwrap_or_default()
    }
    let mut payments = Vec::new();
    for (scope, wider) in
        [(Scope::Class, Scope::Module), (Scope::Module, Scope::Session), (Scope::Session, Scope::Session)]
    {
        let place = |crossing: &Crossing, level| parent(crossing, level).0;
        let applies = |crossing: &Crossing| scope != Scope::Class || place(crossing, scope) != place(crossing, wider);
        crossings.retain(|crossing| crossing.widest >= scope);
        let alone = crossings.iter().filter(|crossing| crossing.widest == scope && applies(crossing));
        let mut seen: Vec<_> =
            alone.flat_map(|crossing| [scope, wider].map(|level| (place(crossing, level), crossing.excess))).collect();
        seen.sort_unstable();
        let usual: HashMap<_, _> = seen.chunk_by(|a, b| a.0 == b.0).map(|same| same[(same.len() - 1) / 2]).collect();
        // Every worker pays the same for the session, so what one pays beyond the others belongs to its first file.
        let own = |crossing: &Crossing| usual.get(&place(crossing, scope)).copied();
        let typical = |crossing: &Crossing| own(crossing).or(usual.get(&place(crossing, wider)).copied()).unwrap_or(0);
        let firsts = crossings.iter().filter(|crossing| scope == Scope::Module && crossing.widest == Scope::Session);
        let session = firsts.map(|first| (own(first).is_none(), (first.excess - typical(first)).max(0))).min();
        let mut costs = Vec::new();
        for crossing in crossings.iter_mut().filter(|crossing| applies(crossing)) {
            let cost = match (own(crossing), session) {
                _ if crossing.widest == scope => crossing.excess,
                (None, Some((_, session))) => crossing.excess - session,
                _ => typical(crossing),
            }
            .clamp(0, crossing.excess);
            crossing.excess -= cost;
            costs.push((parent(crossing, scope), crossing.attempt, cost));
        }
        let costly: HashSet<_> =
            costs.iter().filter(|&&(.., cost)| cost >= NOISE).map(|((place, _), ..)| *place).collect();
        let payment = |((_, parent), attempt, cost): (_, _, Nanos)| Payment {
            key: Key { name: "", scope, parent },
            attempt,
            phase,
            work: Work { cpu: 0.0, wait: seconds(cost) },
        };
        payments.extend(costs.into_iter().filter(|((place, _), ..)| costly.contains(place)).map(payment));
    }
    payments
}
