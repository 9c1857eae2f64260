//! A plan in words.

use super::{counted, percent, span};
use crate::engine::simulate::{Ageing, Bottleneck, History, Outlook, Setting};
use crate::model::Dist;

/// A fixture is named beside its test if it takes this share of the two's time.
const NOTABLE_FIXTURE: f64 = 0.1;

/// How one machine runs its tests, to follow a verb.
pub fn how(setting: Setting) -> String {
    match setting.dist {
        None => "serially".into(),
        Some(Dist::Plan) => format!("with -n {} and a plan", setting.workers),
        Some(dist) => format!("with -n {} --dist {}", setting.workers, dist.name()),
    }
}

fn unit(dist: Dist) -> Option<&'static str> {
    dist.unit("file", "class", Some("group"))
}

/// What `plan` means among the simulated modes.
pub fn as_a_mode(keeps: Dist) -> String {
    let kept =
        unit(keeps).map_or(String::new(), |unit| format!(" It keeps each {unit} whole, as {} does.", keeps.name()));
    format!("A plan deals tests by their costs; see slotscope plan --help.{kept}")
}

/// What the plan was learnt from.
pub fn basis(history: &History) -> String {
    let (model, took) = (history.model(), history.latest.wall.map_or("an unknown time".into(), span));
    let shards = history.current().shards;
    let shards = if shards > 1 { format!(" in {shards} shards,") } else { String::new() };
    let which = if history.passed_over > 0 { "latest whole one" } else { "latest" };
    let usual =
        if history.builds > 1 { "\nWhat follows is for a usual build, with each test's median time." } else { "" };
    format!(
        "{}, from {}. The {which} took {took}{shards} {}. Simulating it as it ran misses that by {:.1}%.{usual}",
        counted(model.tests(), "test"),
        counted(history.builds, "build"),
        how(model.current),
        100.0 * model.replay_error
    )
}

pub fn verdict(outlook: &Outlook) -> String {
    let saving = outlook.planned.saving_against(&outlook.today);
    let share = percent(saving.expected.abs() / outlook.today.total());
    if saving.low > 0.0 {
        let [expected, low, high] = [saving.expected, saving.low, saving.high].map(span);
        format!("The plan would save about {expected} ({share}; likely {low} to {high}).")
    } else if saving.high < 0.0 {
        format!("With these shards and workers, a build would take about {} longer ({share}).", span(-saving.expected))
    } else if saving.expected > 0.0 {
        format!("The plan may save about {} ({share}), but two runs can differ by more.", span(saving.expected))
    } else {
        "The plan would be no faster than today.".into()
    }
}

pub fn floor(outlook: &Outlook) -> String {
    let cause = match &outlook.floor.bottleneck {
        Bottleneck::Work => "all the work over all the workers; only more of them would lower it".into(),
        Bottleneck::Cpu => {
            "all the CPU time over all the cores; more shards or cores would lower it, and more workers not".into()
        }
        Bottleneck::Unit { dist, name } => {
            format!("the {} {name}, which --dist {} keeps on one worker", unit(*dist).unwrap_or_default(), dist.name())
        }
        Bottleneck::Test { id, seconds, fixtures } => {
            let notable = fixtures.iter().filter(|fixture| fixture.seconds > NOTABLE_FIXTURE * outlook.floor.seconds);
            let named = Vec::from_iter(notable.map(|fixture| match &fixture.name {
                Some(name) => format!("the fixture {name} ({})", span(fixture.seconds)),
                None => format!("a shared fixture ({})", span(fixture.seconds)),
            }));
            let with = if named.is_empty() { String::new() } else { format!(" with {}", named.join(" and ")) };
            format!("{id} ({}){with}", span(*seconds))
        }
    };
    format!("No deal can beat the floor, which is set by {cause}.")
}

/// What the prediction rests on that may not hold.
pub fn doubts(history: &History) -> Vec<&'static str> {
    let model = history.model();
    let doubts = [
        (
            !history.latest.is_complete(),
            "That build is incomplete, so the plan knows only the tests that ran. The others still run.",
        ),
        (model.replay_error > 0.1, "That is far off, so take these times as rough."),
        (
            !model.knows_cpu(),
            "A plain log has no CPU times or fixtures' names. A recording (pytest --slotscope) gives a better plan.",
        ),
    ];
    doubts.into_iter().filter(|&(holds, _)| holds).map(|(_, doubt)| doubt).collect()
}

pub fn ageing(ageing: &Ageing) -> String {
    let why = ageing.surplus.map_or("Tests took other times than the plan expected".into(), |surplus| {
        format!("This shard had {} more work than the plan expected", percent(surplus))
    });
    format!("{why}. Planning again could save up to {}.", span(ageing.saving))
}
