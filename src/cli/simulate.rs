//! `slotscope simulate`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum, value_parser};
use strum::VariantArray;

use super::args::{AnalysisOptions, one_of};
use super::console::{Status, say, to_stdout};
use super::inputs;
use super::lessons::{self, Pipelines};
use crate::engine::simulate::{Billing, Choices, History, Lesson, Model, Offer, Price, Setting, budget};
use crate::export::predictions::{self, Forecast};
use crate::export::words;
use crate::model::{Dist, Options};

const EXAMPLES: &str = "\
Give all the shards of a build. With three builds or more, the ranges rest on how much each test really varies.

Examples:
  slotscope simulate slotscope.jsonl
  slotscope simulate --workers 4,8 --dist load,worksteal --cores 8 slotscope.jsonl
  slotscope simulate --price 0.012 --job-setup 45 --billing-step 60 logs/";

/// Predict the wait and the cost under other worker counts, distribution modes, shards and runners
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Simulate {
    /// Logs of one suite, or folders of them; - is standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// Worker counts to try [default: 2, 4, 8, 16 and the recorded count]
    #[arg(long, value_name = "N,..", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=1024))]
    workers: Vec<u32>,
    /// Modes to try [default: all]
    #[arg(long, value_name = "MODE,..", value_delimiter = ',')]
    #[arg(value_parser = one_of(Dist::VARIANTS))]
    dist: Vec<Dist>,
    /// Numbers of machines to split the suite over [default: as recorded; in the budget, 1 to 16]
    #[arg(long, value_name = "N,..", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=256))]
    shards: Vec<u32>,
    /// CPUs of each machine [default: as recorded; in the budget, half to four times that]
    #[arg(long, value_name = "N,..", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=4096))]
    cores: Vec<u32>,
    /// What a minute of the recorded runner costs, or of each size by its CPUs, as in 2=0.006,4=0.012
    #[arg(long, value_name = "P", value_parser = price)]
    price: Option<Price>,
    /// What each job takes besides pytest, for checkout and installing
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = Options::parse_seconds)]
    job_setup: f64,
    /// What each job's time is rounded up to: 60 on GitHub Actions
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = Options::parse_seconds)]
    billing_step: f64,
    /// The output format. JSON has the budget only with --price
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    pipelines: Pipelines,
    #[command(flatten)]
    analysis: AnalysisOptions,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

fn price(text: &str) -> Result<Price, &'static str> {
    let amount = |text: &str| text.trim().parse().ok().filter(|amount| (1e-9..1e9).contains(amount));
    let of_a_size = |pair: &str| {
        let (cores, price) = pair.split_once('=')?;
        Some((cores.trim().parse().ok().filter(|cores| (1..=4096).contains(cores))?, amount(price)?))
    };
    let by_size = || {
        let prices: BTreeMap<_, _> = text.split(',').map(of_a_size).collect::<Option<_>>()?;
        (prices.len() == text.split(',').count()).then_some(Price::BySize(prices))
    };
    amount(text).map(Price::Recorded).or_else(by_size).ok_or(
        "expected a price above 0 without a currency, such as 0.006, or one for each size, such as 2=0.006,4=0.012",
    )
}

impl Simulate {
    pub fn run(self) -> anyhow::Result<Status> {
        let (mut lessons, status) = inputs::read(&self.logs, &self.analysis.reader(), |run, _| Lesson::of(&run));
        if lessons.is_empty() {
            return Ok(status);
        }
        let status = status.max(lessons::sift(&mut lessons, &self.pipelines)?);
        let history = History::new(&lessons, None).context("no run can be simulated")?;
        let model = history.model();
        let asks_for_sizes = !self.cores.is_empty() || matches!(self.price, Some(Price::BySize(_)));
        ensure!(model.knows_cpu() || !asks_for_sizes, "sizes of runner need CPU times; record with pytest --slotscope");

        let billing = Billing {
            price: self.price.clone(),
            job_setup: self.job_setup,
            step: self.billing_step,
            recorded_cores: model.cores(),
        };
        let sizes = if self.cores.is_empty() {
            vec![None]
        } else {
            self.cores.iter().map(|&cores| Some(cores.into())).collect()
        };
        let settings = self.settings(model.current);
        let predictions =
            sizes.into_iter().flat_map(|cores| model.clone().with_cores(cores).predict(&settings)).collect();
        // A bill for a part of the suite would pass for that of the whole.
        let has_budget = history.latest.is_complete() && (self.format == Format::Text || self.price.is_some());
        let offers = if has_budget { self.budget(model, &billing) } else { Vec::new() };
        let forecast = Forecast { history: &history, billing: &billing, predictions, offers };
        if let Some(gap) = words::forecast::gap(&history).filter(|_| self.format == Format::Json) {
            say(gap);
        }
        to_stdout(self.format == Format::Text, |out| match self.format {
            Format::Text => predictions::write_text(out, &forecast),
            Format::Json => predictions::write_json(out, &forecast),
        })?;
        Ok(status)
    }

    fn budget(&self, model: &Model, billing: &Billing) -> Vec<Offer> {
        let cores = match &self.price {
            Some(Price::BySize(prices)) if self.cores.is_empty() => prices.keys().copied().collect(),
            _ => self.cores.clone(),
        };
        budget(
            model,
            &Choices { shards: &self.shards, cores: &cores, workers: &self.workers, dists: &self.dist },
            billing,
        )
    }

    fn settings(&self, current: Setting) -> Vec<Setting> {
        let usual = [2, 4, 8, 16, current.workers.max(2)];
        let counts = if self.workers.is_empty() { &usual[..] } else { &self.workers };
        let dists = if self.dist.is_empty() { Dist::VARIANTS } else { &self.dist };
        let mut settings = Vec::from_iter((self.workers.is_empty() && self.dist.is_empty()).then_some(current));
        for &shards in if self.shards.is_empty() { std::slice::from_ref(&current.shards) } else { &self.shards } {
            for &workers in counts {
                settings.extend(dists.iter().map(|&dist| Setting { workers, dist: Some(dist), shards }));
            }
        }
        settings.sort_by_key(|setting| (setting.shards, setting.workers, setting.dist));
        settings.dedup();
        settings
    }
}
