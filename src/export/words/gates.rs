//! What a gate says of a run.

use super::{Unit, counted, notes};
use crate::engine::{Evidence, Gate, Judgement, Obstacle};
use crate::model::{Tests, seconds};

pub fn name(gate: Gate) -> &'static str {
    match gate {
        Gate::IdleCeiling(_) => "idle ceiling",
        Gate::MinUtilization(_) => "minimum utilization",
        Gate::MaxUnderfill(_) => "maximum underfill",
    }
}

/// `tests` are those of the run that was judged.
pub fn reason(tests: &Tests, gate: Gate, judgement: &Judgement) -> String {
    let (unit, bound) = match gate {
        Gate::IdleCeiling(ceiling) => (Unit::Seconds, seconds(ceiling)),
        Gate::MinUtilization(least) => (Unit::Percent, least),
        Gate::MaxUnderfill(most) => (Unit::Seconds, most),
    };
    let limit = unit.exactly(bound);
    let evidence = match judgement {
        Judgement::Pass(evidence) | Judgement::Breach(evidence) => evidence,
        Judgement::Unknown(why) => return obstacle(tests, *why, &limit),
    };
    match evidence {
        Evidence::Offenders(waits) if waits.is_empty() => format!("nothing waited longer than {limit}"),
        Evidence::Offenders(waits) => format!("{} waited longer than {limit}", counted(waits.len(), "offender")),
        &Evidence::Figure(figure) => format!("{} against {limit}", unit.beside(figure, bound)),
    }
}

fn obstacle(tests: &Tests, obstacle: Obstacle, limit: &str) -> String {
    match obstacle {
        Obstacle::Incomplete(why) => format!("the run is incomplete: {}", notes::incomplete(why)),
        Obstacle::IncompleteBuild => "the build is incomplete".into(),
        Obstacle::NoBuildTimes => "a shard has no usable times, or no test took any".into(),
        Obstacle::NoTimes(timing) => notes::no_times(timing).into(),
        Obstacle::UnknownTarget => "the number of slots is unknown; pass --target".into(),
        Obstacle::TargetTooLow => "more tests ran at once than the target allows; raise --target".into(),
        Obstacle::NotRecorded => "a plain reportlog has no wait times; record with pytest --slotscope".into(),
        Obstacle::NoWaits => "no test's wait could be measured".into(),
        Obstacle::NoRunQueue => notes::NO_SCHEDSTAT.into(),
        Obstacle::UnknownWait(test) => format!("{} took over {limit}, and its wait is unknown", tests.id(test)),
    }
}
