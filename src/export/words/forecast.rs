//! What goes around the tables of `slotscope simulate`.

use super::build::missing_shards;
use super::{counted, decimal, plan, span};
use crate::engine::simulate::{Billing, History, Prediction, Price};
use crate::model::Dist;

pub fn cpus(cores: f64) -> String {
    format!("{} CPU{}", decimal(cores, 2), if cores == 1.0 { "" } else { "s" })
}

/// To three digits, and never to less than cents. The currency is that of the price.
pub fn money(amount: f64) -> String {
    format!("{amount:.*}", (2.0 - amount.log10().floor()).clamp(2.0, 9.0) as usize)
}

pub fn other_load(threads: f64) -> String {
    format!("other programs kept about {} threads busy", decimal(threads, 1))
}

/// What the latest build lacks.
pub fn gap(history: &History) -> Option<String> {
    if history.latest.is_complete() {
        let newer = counted(history.passed_over, "newer build");
        return (history.passed_over > 0).then(|| format!("Passed over for lacking shards or tests: {newer}."));
    }
    let missing = missing_shards(&history.latest).map_or(String::new(), |missing| format!(" ({missing})"));
    Some(format!(
        "The build is incomplete{missing}, so the predictions cover only the tests that ran, and there is no budget."
    ))
}

pub fn notes(history: &History, predictions: &[Prediction]) -> Vec<String> {
    let model = history.model();
    let has = |dist| predictions.iter().any(|other| other.setting.dist == Some(dist));
    let has_own_size = predictions.iter().all(|other| other.cores == model.cores());
    let notes = [
        Some("Duration is from the first test to the last; no scheduler can beat the floor. Fastest and cheapest go by whole jobs.".into()),
        match model.cores() {
            Some(cores) => has_own_size.then(|| format!("Workers share {}; --cores changes that.", cpus(cores))),
            None => Some("The log has no CPU times. Each worker is given a free core, and the range also covers a runner with none to spare.".into()),
        },
        model.other_threads().map(|threads| format!("On the runner, {}. As much load on each CPU is assumed.", other_load(threads))),
        (model.current.dist.is_some() && !model.knows_dist())
            .then(|| "The log does not name its mode; the current one is the best fit.".into()),
        (!model.knows_groups() && has(Dist::Loadgroup))
            .then(|| "The log does not name xdist groups, so loadgroup is simulated without any.".into()),
        has(Dist::Plan).then(|| plan::as_a_mode(model.keeps())),
    ];
    notes.into_iter().flatten().collect()
}

pub fn budget_notes(history: &History, billing: &Billing) -> Vec<String> {
    let step = if billing.step > 0.0 { format!("rounded up to {}", span(billing.step)) } else { "not rounded".into() };
    let notes = [
        Some("Wait is the time of the longest job, from its set-up to its end. Machine time is that of all jobs, as billed.".into()),
        Some("Each row has the best workers for its machines. Rows that another beats on both wait and cost are left out.".into()),
        Some(format!("A job has {} of set-up (--job-setup), and its time is {step} (--billing-step).", span(billing.job_setup))),
        match billing.price {
            None => Some("Cost is against today's, with runners priced by their CPUs; --price gives it in money.".into()),
            Some(Price::Recorded(_)) if billing.recorded_cores.is_some() => Some("Runners of other sizes are priced by their CPUs.".into()),
            Some(_) => None,
        },
        (!history.model().knows_startup()).then(|| "The log does not show pytest's start-up or wrap-up; count them in --job-setup.".into()),
    ];
    notes.into_iter().flatten().collect()
}
