//! A comparison in words.

use std::fmt;

use super::{Unit, counted, scope_name, span};
use crate::engine::compare::{Basis, Change, Comparison, Incomparable, StageChange, Subject};
use crate::export::digest::pipeline_name;

/// A runner counts as slower or faster from this factor on.
const OTHER_MACHINE: f64 = 1.2;

/// A gain or a loss, with its sign.
pub fn signed(seconds: f64) -> String {
    format!("{}{}", if seconds < 0.0 { "-" } else { "+" }, span(seconds.abs()))
}

/// What JSON calls it: a test's id, a fixture's name, or what a group's ids begin with.
pub fn name(subject: &Subject) -> &str {
    match subject {
        Subject::Test(id) => id,
        Subject::Fixture { name, .. } => name.as_deref().unwrap_or("session fixtures"),
        Subject::Group { within, .. } if within.is_empty() => "the suite",
        Subject::Group { within, .. } => within,
    }
}

pub fn subject(change: &Change) -> String {
    let (name, each) = (name(&change.subject), |count: usize| signed(change.added / count as f64));
    match &change.subject {
        Subject::Test(_) => name.into(),
        Subject::Group { tests, .. } => {
            format!("{} in {name}, {} each", counted(tests.len(), "test"), each(tests.len()))
        }
        Subject::Fixture { name: None, .. } => {
            "the session's fixtures, judging by first set-ups and last tear-downs".into()
        }
        &Subject::Fixture { scope, places, .. } => {
            let new = if change.before.is_none() { "new " } else { "" };
            let repeated = match (scope, places as usize) {
                (None, places @ 2..) => format!(", {} in each of {}", each(places), counted(places, "test")),
                (Some(_), places @ 2..) => format!(", {} in each of {}", each(places), counted(places, "place")),
                _ => String::new(),
            };
            let paid = match change.paid.abs() > 1.5 * change.added.abs() {
                true => format!(", {} over all workers", signed(change.paid)),
                false => String::new(),
            };
            format!("{new}{} fixture {name}{repeated}{paid}", scope_name(scope))
        }
    }
}

/// What kind of time it is.
pub fn nature(change: &Change) -> &'static str {
    match change.added_cpu.map(|cpu| cpu / change.added) {
        None => "wall",
        Some(0.75..) => "CPU",
        Some(..0.25) => "wait",
        Some(_) => "both",
    }
}

/// Whether the verdict holds nothing that needs attention.
pub fn is_good(comparison: &Comparison) -> bool {
    comparison.slower.is_empty()
        && comparison.is_within_limit() != Some(false)
        && comparison.build.is_complete()
        && changed_stages(comparison).all(|(_, stage)| stage.after < stage.before)
}

fn stages(comparison: &Comparison) -> impl Iterator<Item = (&'static str, StageChange)> {
    [("Start-up", comparison.startup), ("Wrap-up", comparison.wrap_up)]
        .into_iter()
        .filter_map(|(name, stage)| Some((name, stage?)))
}

fn changed_stages(comparison: &Comparison) -> impl Iterator<Item = (&'static str, StageChange)> {
    stages(comparison).filter(|(_, stage)| stage.is_changed)
}

pub fn verdict(comparison: &Comparison) -> String {
    let slower = comparison.slower.iter().fold(0.0, |sum, change| sum + change.added);
    let mut sentences = vec![match comparison.slower.len() {
        0 => "No test or fixture is slower.".into(),
        count => format!("Slower by {}, in {}.", span(slower), counted(count, "finding")),
    }];
    let of_stage =
        |(name, stage): (_, StageChange)| format!("{name} went from {} to {}.", span(stage.before), span(stage.after));
    sentences.extend(changed_stages(comparison).map(of_stage));
    let (slot_seconds, wall) = (comparison.net_slot_seconds(), comparison.net_wall_seconds());
    let has_findings = !(comparison.slower.is_empty() && comparison.faster.is_empty());
    if wall.abs() >= 0.001
        && (has_findings || slot_seconds.abs() >= comparison.resolution || wall.abs() >= comparison.resolution)
    {
        let machine = signed(wall * comparison.build.shards.len() as f64);
        let slots = counted(comparison.build.slots(), "slot");
        let net = format!("All told, tests and fixtures take {} over {slots}", signed(slot_seconds));
        sentences.push(format!(
            "{net}. Spread evenly, that is about {} of the build's wall time, and {machine} of machine time.",
            signed(wall)
        ));
    }
    if let Some((limit, is_within)) = comparison.limit.zip(comparison.is_within_limit()) {
        let (added, side) =
            (Unit::Seconds.beside(comparison.slowdown(), limit), if is_within { "within" } else { "over" });
        sentences.push(format!(
            "With new tests, the change adds {added}: {side} the limit of {}.",
            Unit::Seconds.exactly(limit)
        ));
    }
    if !comparison.build.is_complete() {
        sentences.push("The build is incomplete, so this covers only what ran.".into());
    }
    sentences.join(" ")
}

/// What the comparison rests on, and what it leaves out.
pub fn notes(comparison: &Comparison) -> Vec<String> {
    let (runs, samples) = (counted(comparison.baseline_runs, "run"), counted(comparison.samples, "sample"));
    let sharper = match comparison.basis {
        Basis::WallTime => {
            " These are wall times, and class and module fixtures are left out; record both sides with pytest --slotscope."
        }
        _ if comparison.samples < 5 => " More builds in the baseline would show smaller ones.",
        _ => "",
    };
    let smallest = span(comparison.resolution);
    let basis = format!(
        "The baseline has {runs}, with {samples} of each test. A quick test must gain {smallest} to be named, and a long one more.{sharper}"
    );
    let machine = comparison.machine.filter(|factor| factor.max(1.0 / factor) >= OTHER_MACHINE).map(|factor| {
        let time = if comparison.basis == Basis::WallTime { "time" } else { "CPU time" };
        let runner = if factor > 1.0 { "slower or busier" } else { "faster or quieter" };
        format!(
            "Tests in general took {factor:.1} times their usual {time}. That is put down to a {runner} runner, \
             and not counted as a change, although coverage or code that every test uses could cause it too."
        )
    });
    let excused = (comparison.excused > 0).then(|| {
        let tests = counted(comparison.excused, "test");
        format!(
            "Left out: {tests} that gained a cost which other tests bore before, \
             such as a lazy import or a garbage collection."
        )
    });
    let of_a_shard = if comparison.build.shards.len() > 1 { " in a typical shard" } else { "" };
    let steady = stages(comparison)
        .filter(|(_, stage)| !stage.is_changed)
        .map(|(name, stage)| format!("{name} took {}{of_a_shard}, against {}.", span(stage.after), span(stage.before)));
    let steady = Some(Vec::from_iter(steady).join(" "))
        .filter(|text| !text.is_empty())
        .map(|text| text + " That is within what a runner can cause.");
    [Some(basis), machine, excused, steady].into_iter().flatten().collect()
}

impl fmt::Display for Incomparable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoBaseline => f.write_str("the baseline has no run but the candidate's own"),
            Self::NothingInCommon => f.write_str(
                "no test passed, with a known time, on both sides; slotscope report tells what became of each",
            ),
            Self::OtherPipelines(others) => write!(
                f,
                "the baseline is of {}; to compare them all the same, give both sides one --repo, --suite and --variant",
                Vec::from_iter(others.iter().take(5).map(pipeline_name)).join(" and of ")
            ),
        }
    }
}

impl std::error::Error for Incomparable {}
