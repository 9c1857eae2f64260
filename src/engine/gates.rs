//! Pass or fail.

use super::notes;
use super::usage::{self, Waiter};
use crate::model::{Figures, Nanos, Options, Run, counted, percent, seconds, span};

/// A condition that a run must meet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    /// No test or shared fixture waits longer than this.
    IdleCeiling(Nanos),
    /// Utilization is at least this ratio.
    MinUtilization(f64),
    /// Underfill lasts at most this many seconds.
    MaxUnderfill(f64),
}

/// What a gate says of a run, with the reason in words.
#[derive(Clone, Debug, PartialEq)]
pub enum Judgement {
    /// The run meets the condition.
    Pass(String),
    /// It does not. For the idle ceiling, these are the offenders, worst first.
    Breach(String, Vec<Waiter>),
    /// The log cannot tell.
    Unknown(String),
}

impl Gate {
    /// The gate that applies when none is named: the idle ceiling that the run was recorded with, or 3 s.
    pub fn default_for(run: &Run) -> Self {
        Self::IdleCeiling(run.options.ceiling().unwrap_or(Options::DEFAULT_CEILING))
    }

    /// The gate's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::IdleCeiling(_) => "idle ceiling",
            Self::MinUtilization(_) => "minimum utilization",
            Self::MaxUnderfill(_) => "maximum underfill",
        }
    }

    /// Judges a run. An incomplete run never passes.
    pub fn judge(self, run: &Run, figures: &Figures) -> Judgement {
        let judgement = match self {
            Self::IdleCeiling(ceiling) => idle_ceiling(run, ceiling),
            Self::MinUtilization(least) => against_target(run, figures, figures.utilization(), |utilization| {
                (utilization >= least, format!("{:.1}% against {}", 100.0 * utilization, percent(least)))
            }),
            Self::MaxUnderfill(most) => {
                against_target(run, figures, figures.idle_split().map(|split| split.windows.sum), |underfill| {
                    (underfill <= most, format!("{} against {}", span(underfill), span(most)))
                })
            }
        };
        // A test that waited too long did so whatever else happened; totals of half a run mean nothing.
        let stands = matches!(&judgement, Judgement::Breach(_, offenders) if !offenders.is_empty());
        match figures.incomplete {
            Some(why) if !stands => Judgement::Unknown(format!("the run is incomplete: {}", notes::incomplete(why))),
            _ => judgement,
        }
    }
}

fn against_target(run: &Run, figures: &Figures, value: Option<f64>, test: impl Fn(f64) -> (bool, String)) -> Judgement {
    match (notes::untimed(run.timing), figures.target.known(), value.map(test)) {
        (Some(why), ..) => Judgement::Unknown(why.into()),
        (_, None, _) => Judgement::Unknown("the number of slots is unknown; pass --target".into()),
        (.., None) => Judgement::Unknown("no test took any time".into()),
        _ if figures.concurrency.as_ref().is_some_and(|c| c.peak_active > figures.target.slots) => {
            Judgement::Unknown("more tests ran at once than the target allows; raise --target".into())
        }
        (.., Some((true, reason))) => Judgement::Pass(reason),
        (.., Some((false, reason))) => Judgement::Breach(reason, Vec::new()),
    }
}

fn idle_ceiling(run: &Run, ceiling: Nanos) -> Judgement {
    let unknown = |reason: &str| Judgement::Unknown(reason.into());
    if !run.session.is_recorded() {
        return unknown("a plain reportlog has no wait times; record with pytest --slotscope");
    }
    if !run.attempts.is_empty() && !usage::is_exact(run) {
        return unknown(if usage::total(run).is_some() {
            notes::NO_SCHEDSTAT
        } else {
            "no test's wait could be measured"
        });
    }
    let (offenders, limit) = (usage::over_ceiling(run, ceiling), span(seconds(ceiling)));
    if !offenders.is_empty() {
        return Judgement::Breach(
            format!("{} waited longer than {limit}", counted(offenders.len(), "offender")),
            offenders,
        );
    }
    let could_offend = run.attempts.iter().enumerate().find(|&(index, attempt)| {
        run.usage_of(index).is_none() && attempt.length() > ceiling && !usage::is_exempt(run, attempt.test)
    });
    match could_offend {
        Some((_, attempt)) => unknown(&format!("{} took over {limit}, and its wait is unknown", run.test_id(attempt))),
        None => Judgement::Pass(format!("nothing waited longer than {limit}")),
    }
}
