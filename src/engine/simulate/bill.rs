//! What a build costs. CI services bill each job's machine, however many workers it holds.

use std::collections::BTreeMap;

use super::setting::Prediction;

/// The price of one minute of a runner.
#[derive(Clone, Debug)]
pub enum Price {
    /// That of the recorded size. Others cost in proportion to their CPUs.
    Recorded(f64),
    /// By the number of CPUs. A size in between costs in proportion to the next larger one, or else to the largest.
    BySize(BTreeMap<u32, f64>),
}

/// How jobs are billed. Times are in seconds.
#[derive(Clone, Debug)]
pub struct Billing {
    pub price: Option<Price>,
    /// What each job takes besides pytest: checkout, installing, uploading.
    pub job_setup: f64,
    /// Each job's time is rounded up to a multiple of this, unless it is 0.
    pub step: f64,
    pub recorded_cores: Option<f64>,
}

/// One build's bill. Times are in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Bill {
    /// From the start of the jobs to the end of the last.
    pub wait: f64,
    /// The least and the most that it is likely to be.
    pub low_wait: f64,
    pub high_wait: f64,
    /// The billed time of all jobs.
    pub machine_time: f64,
    pub money: Option<f64>,
    /// What settings are compared by: money, or without a price the machine time of runners of the recorded size.
    pub cost: f64,
}

impl Billing {
    pub fn bill(&self, prediction: &Prediction) -> Bill {
        let around = self.job_setup + prediction.wrap_up.unwrap_or(0.0);
        let billed = |job: f64| if self.step > 0.0 { (job / self.step).ceil() * self.step } else { job };
        let machine_time = prediction.shard_ends.iter().map(|end| billed(around + end)).sum();
        let size = prediction.cores.zip(self.recorded_cores).map_or(1.0, |(cores, recorded)| cores / recorded);
        let per_minute = self.price.as_ref().and_then(|price| match price {
            Price::Recorded(price) => Some(price * size),
            Price::BySize(prices) => {
                let cores = prediction.cores?;
                let (&listed, price) = prices.range(cores.ceil() as u32..).next().or(prices.last_key_value())?;
                Some(price * cores / f64::from(listed))
            }
        });
        let money = per_minute.map(|price| price * machine_time / 60.0);
        let likely = prediction.likely_total();
        let [wait, low_wait, high_wait] =
            [prediction.total(), *likely.start(), *likely.end()].map(|total| self.job_setup + total);
        Bill { wait, low_wait, high_wait, machine_time, money, cost: money.unwrap_or(machine_time * size) }
    }
}
