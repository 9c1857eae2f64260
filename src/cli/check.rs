//! `slotscope check`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;

use super::args::AnalysisOptions;
use super::console::{Status, to_stdout};
use super::inputs;
use crate::engine::{Gate, Judgement, analyze};
use crate::export::terminal::write_judgement;
use crate::model::{Options, Run};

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
    analysis: AnalysisOptions,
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
        let has_no_gate = named.is_empty() && self.analysis.idle_ceiling.is_none();
        // Each run is judged and put into words as it is read, so that a folder of large logs is never held at once.
        let (judged, status) = inputs::read(&self.logs, &reader, |run, _| {
            if has_no_gate { judge(&run, &[Gate::default_for(&run)]) } else { judge(&run, &named) }
        });
        let judged: Vec<Judged> = judged.into_iter().collect::<Result<_, _>>()?;
        to_stdout(true, |out| judged.iter().try_for_each(|run| out.write_all(&run.text)))?;
        Ok(judged.iter().map(|run| run.status).fold(status, Status::max))
    }
}

struct Judged {
    text: Vec<u8>,
    status: Status,
}

fn judge(run: &Run, gates: &[Gate]) -> io::Result<Judged> {
    let (analysis, mut judged) = (analyze(run), Judged { text: Vec::new(), status: Status::Done });
    for &gate in gates {
        let judgement = gate.judge(run, &analysis);
        write_judgement(&mut judged.text, run, gate, &judgement)?;
        judged.status = judged.status.max(match judgement {
            Judgement::Pass(_) => Status::Done,
            Judgement::Breach(_) => Status::GateFailed,
            Judgement::Unknown(_) => Status::BadInput,
        });
    }
    Ok(judged)
}
