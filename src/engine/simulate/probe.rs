//! pytest does the same little work between any two tests, which makes the pauses a probe of the machine.

use crate::engine::schedule::{Schedule, Succession};
use crate::model::{Nanos, median, seconds};

/// A pause that is this much over twice the usual one has probably had its CPU taken away for a time slice.
const LOST_SLICE: Nanos = 700_000;
/// A longer one has been waiting for something.
const LONGEST_SLICE: Nanos = 30_000_000;
/// The CPUs count as crowded if lost slices make the pauses this many times as long, and there are a few of them.
const CROWDED: f64 = 1.3;
const FEW: usize = 5;

/// The machine's speed is read in so many parts of a run, each from at least so many pauses.
const PARTS: usize = 8;
const PAUSES_IN_A_PART: usize = 10;
/// The next run's speed may be off by this many times what one part's is from the usual, and by this share at most.
const NEXT_RUN: f64 = 2.4;
const MOST_UNSTEADY: f64 = 0.35;

/// Whether workers had to take turns on the CPUs.
pub fn was_crowded(schedule: &Schedule) -> bool {
    // Once half of the workers have stopped, the others may have a core each.
    let mut ends = Vec::from_iter(schedule.last_attempts().map(|last| schedule.interval(last).end));
    let thinned_at = median(&mut ends).unwrap_or(0);
    let probes = schedule.successions().filter(|pair| schedule.interval(pair.after).start <= thinned_at);
    let mut pauses = Vec::from_iter(probes.map(|pair| pair.pause).filter(|&pause| pause >= 0));
    let usual = median(&mut pauses).unwrap_or(0);
    pauses.retain(|&pause| pause < usual + LONGEST_SLICE);
    let lost =
        Vec::from_iter(pauses.iter().filter(|&&pause| pause > 2 * usual + LOST_SLICE).map(|pause| pause - usual));
    let (all, lost_time) = (seconds(pauses.iter().sum::<Nanos>()), seconds(lost.iter().sum::<Nanos>()));
    lost.len() >= FEW && all > CROWDED * (all - lost_time)
}

/// The share by which CPU time may differ in another run, going by how the machine's speed varied within this one.
/// A virtual machine's does, with what its neighbours on the same cores and caches are doing, and no counter shows that.
pub fn unsteadiness(schedule: &Schedule) -> f64 {
    let attempts = &schedule.run.attempts;
    let work = |pair: Succession| attempts[pair.after].pause().map_or(seconds(pair.pause), |pause| pause.cpu);
    let mut probes = Vec::from_iter(schedule.successions().map(|pair| (pair.after, work(pair))));
    probes.retain(|&(_, work)| work > 0.0);
    if probes.len() < PARTS * PAUSES_IN_A_PART {
        return 0.0;
    }
    // Attempts are numbered as they begin.
    probes.sort_by_key(|&(attempt, _)| attempt);
    let slowness = |part: &[(_, f64)]| median(&mut Vec::from_iter(part.iter().map(|&(_, work)| work))).map(f64::ln);
    let mut parts = Vec::from_iter(probes.chunks_exact(probes.len() / PARTS).filter_map(slowness));
    let usual = median(&mut parts).unwrap_or(0.0);
    let stray = parts.iter().map(|part| (part - usual).abs()).sum::<f64>() / parts.len() as f64;
    (NEXT_RUN * stray).min(MOST_UNSTEADY)
}
