//! `slotscope check`.

use std::path::PathBuf;

use clap::Args;

use super::args::Analysis;
use super::console::{Status, to_stdout};
use super::inputs;
use crate::engine::{Gate, Judgement, analyze};
use crate::export::terminal::write_judgement;
use crate::model::Options;

const EXAMPLES: &str = "\
With no gate named, the idle ceiling applies. Exit status: 0 all pass, 1 a breach, 2 a gate cannot be judged.

Examples:
  slotscope check slotscope.jsonl
  slotscope check --min-utilization 0.8 --max-underfill 30 slotscope.jsonl";

/// Fail a build that waits too long or leaves its slots idle
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// Logs: files, folders, or - for standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Fail below this utilization, from 0 to 1
    #[arg(long, value_name = "RATIO", value_parser = ratio)]
    min_utilization: Option<f64>,
    /// Fail above this much underfill
    #[arg(long, value_name = "SECONDS", value_parser = Options::parse_seconds)]
    max_underfill: Option<f64>,
    #[command(flatten)]
    analysis: Analysis,
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio)).ok_or("expected a ratio from 0 to 1, such as 0.8")
}

impl Check {
    pub fn run(self) -> anyhow::Result<Status> {
        let reader = self.analysis.reader();
        let ceiling = reader.options.idle_ceiling.and(reader.options.ceiling()).map(Gate::IdleCeiling);
        let named =
            [ceiling, self.min_utilization.map(Gate::MinUtilization), self.max_underfill.map(Gate::MaxUnderfill)];
        let named: Vec<_> = named.into_iter().flatten().collect();
        let (runs, status) = inputs::read(&self.logs, &reader, |run, _| {
            let summary = analyze(&run).summary;
            let default = (named.is_empty() && self.analysis.idle_ceiling.is_none()).then(|| Gate::default_for(&run));
            let judgements: Vec<_> =
                named.iter().chain(&default).map(|&gate| (gate, gate.judge(&run, &summary.figures))).collect();
            (summary, judgements)
        });
        let all = || {
            runs.iter()
                .flat_map(|(run, judgements)| judgements.iter().map(move |(gate, judgement)| (run, *gate, judgement)))
        };
        to_stdout(true, |out| all().try_for_each(|(run, gate, judgement)| write_judgement(out, run, gate, judgement)))?;
        let statuses = all().map(|(.., judgement)| match judgement {
            Judgement::Pass(_) => Status::Done,
            Judgement::Breach(..) => Status::GateFailed,
            Judgement::Unknown(_) => Status::BadInput,
        });
        Ok(statuses.fold(status, Status::max))
    }
}
