//! The wait and the cost for each number of shards and size of runner.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::advice::{AS_FAST, suggestions};
use super::bill::{Bill, Billing};
use super::model::Model;
use super::setting::{Prediction, Setting};
use crate::model::Dist;

const USUAL_SHARDS: [u32; 7] = [1, 2, 3, 4, 6, 8, 16];
/// As multiples of the recorded size.
const USUAL_SIZES: [f64; 4] = [0.5, 1.0, 2.0, 4.0];

/// What may be chosen from. An empty list stands for the usual choices.
pub struct Choices<'a> {
    pub shards: &'a [u32],
    pub cores: &'a [u32],
    pub workers: &'a [u32],
    pub dists: &'a [Dist],
}

pub struct Offer {
    pub prediction: Prediction,
    pub bill: Bill,
    /// It is what the suite has today.
    pub is_current: bool,
    /// Another is as fast and no dearer. Only the current offer is listed in spite of that.
    pub is_beaten: bool,
}

/// The offers that no other beats on both wait and cost, and today's, from the cheapest to the fastest.
pub fn budget(model: &Model, choices: &Choices, billing: &Billing) -> Vec<Offer> {
    let dists = if choices.dists.is_empty() { vec![best_dist(model)] } else { choices.dists.to_vec() };
    let usual_shards = BTreeSet::from_iter(USUAL_SHARDS.into_iter().chain([model.current.shards]));
    let shards = if choices.shards.is_empty() { Vec::from_iter(usual_shards) } else { choices.shards.to_vec() };
    let runners = Vec::from_iter(sizes(model, choices.cores).into_iter().map(|cores| model.clone().with_cores(cores)));
    let machines = Vec::from_iter(runners.iter().flat_map(|runner| shards.iter().map(move |&shards| (runner, shards))));
    let offer = |prediction: Prediction, is_current| Offer {
        bill: billing.bill(&prediction),
        prediction,
        is_current,
        is_beaten: false,
    };
    let best_on = |&(runner, shards): &(&Model, u32)| {
        let setting = best_setting(runner, shards, &worker_counts(model, runner, choices.workers), &dists)?;
        let is_current = setting == model.current && runner.cores() == model.cores();
        (!is_current).then(|| offer(runner.predict_one(setting), false))
    };
    let mut offers = vec![offer(model.predict_as_recorded(), true)];
    offers.par_extend(machines.par_iter().filter_map(best_on));
    leave_out_the_beaten(&mut offers);
    offers
}

/// The recorded mode, unless another is advised. A change of mode is free, so it comes before spending money.
fn best_dist(model: &Model) -> Dist {
    let advised = suggestions(model).into_iter().find_map(|suggestion| suggestion.to.dist);
    advised.or(model.current.dist).unwrap_or(Dist::Load)
}

/// A plain log has one size only, since it does not tell what the tests would do with more CPUs.
fn sizes(model: &Model, given: &[u32]) -> Vec<Option<f64>> {
    match model.cores() {
        Some(_) if !given.is_empty() => given.iter().map(|&cores| Some(cores.into())).collect(),
        Some(own) => {
            USUAL_SIZES.iter().map(|times| own * times).filter(|&cores| cores >= own.min(2.0)).map(Some).collect()
        }
        None => vec![None],
    }
}

/// As many workers as today, as many for each CPU as today, and one or two for each.
fn worker_counts(today: &Model, runner: &Model, given: &[u32]) -> BTreeSet<u32> {
    let workers = f64::from(today.current.workers);
    let counts = match today.cores().zip(runner.cores()) {
        _ if !given.is_empty() => return given.iter().copied().collect(),
        Some((own, cores)) => vec![workers, workers * cores / own, cores, 2.0 * cores],
        None => vec![workers],
    };
    counts.into_iter().map(|count| (count.ceil() as u32).clamp(1, 1024)).collect()
}

/// Of those about as fast as the fastest, the one with the fewest workers.
fn best_setting(runner: &Model, shards: u32, counts: &BTreeSet<u32>, dists: &[Dist]) -> Option<Setting> {
    let quickest = |settings: Vec<Setting>| {
        if let [only] = settings[..] {
            return Some(only);
        }
        let totals = Vec::from_iter(settings.iter().map(|&setting| runner.estimate(setting).total()));
        let fastest = totals.iter().copied().reduce(f64::min)?;
        Some(settings[totals.iter().position(|&total| total <= AS_FAST * fastest)?])
    };
    let with_best_count = |&dist: &Dist| {
        // Plans take long to make, and gain from workers much as `worksteal` does.
        let stand_in = Some(if dist == Dist::Plan { Dist::Worksteal } else { dist });
        let best = quickest(counts.iter().map(|&workers| Setting { workers, dist: stand_in, shards }).collect())?;
        let stays_serial = runner.current.dist.is_none() && best.workers == 1 && dist != Dist::Plan;
        Some(Setting { dist: Some(dist).filter(|_| !stays_serial), ..best })
    };
    quickest(dists.iter().filter_map(with_best_count).collect())
}

/// To be worth a higher cost, an offer has to be faster by more than two runs differ.
fn leave_out_the_beaten(offers: &mut Vec<Offer>) {
    // Sums of equal bills differ in their last digits.
    let cost = |offer: &Offer| offer.bill.cost as f32;
    offers.sort_by(|a, b| cost(a).total_cmp(&cost(b)).then(a.bill.wait.total_cmp(&b.bill.wait)));
    let mut to_beat = f64::INFINITY;
    for offer in offers.iter_mut() {
        offer.is_beaten = AS_FAST * offer.bill.wait > to_beat;
        to_beat = if offer.is_beaten { to_beat } else { offer.bill.wait };
    }
    offers.retain(|offer| offer.is_current || !offer.is_beaten);
}
