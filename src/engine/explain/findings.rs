//! One ranking of problems and simulated changes, by the wall time that each could save.

use super::causes::Reason;
use super::problems::{Loss, Problem};
use crate::engine::simulate::Suggestion;
use crate::model::{Figures, Run};

/// One thing to change.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The slot-seconds that it cost.
    pub lost: f64,
    /// The most seconds of wall time that mending it could save.
    pub saving: f64,
    /// What it was.
    pub problem: Problem,
    /// A change of options that was simulated, and helps against it.
    pub cure: Option<Suggestion>,
}

/// Tests that crashed or never finished come first. A suggestion that cures none of the losses is a finding of its own.
pub fn ranked(run: &Run, figures: &Figures, losses: Vec<Loss>, suggestions: &[Suggestion]) -> Vec<Finding> {
    let (slots, room) = (f64::from(figures.target.slots), room(run, figures));
    let finding = |Loss { problem, lost, avoidable }| {
        let saving = if leaves_cpus_free(&problem) { (avoidable / slots).min(room) } else { avoidable / slots };
        Finding { lost, saving, problem, cure: None }
    };
    let mut findings = Vec::from_iter(losses.into_iter().map(finding));
    rank(&mut findings);

    // Each suggestion includes what those before it save, and is ranked by what it adds.
    let mut saved = 0.0;
    for suggestion in suggestions {
        let (saving, cure) = (suggestion.saving - saved, Some(suggestion.clone()));
        match findings.iter_mut().find(|finding| cures(suggestion, &finding.problem)) {
            Some(cured) => (cured.saving, cured.cure) = (cured.saving.max(saving), cure),
            None => findings.push(Finding { lost: saving * slots, saving, problem: problem_of(suggestion), cure }),
        }
        saved = suggestion.saving;
    }
    rank(&mut findings);
    findings
}

fn rank(findings: &mut [Finding]) {
    let has_finished = |finding: &Finding| !finding.problem.is_fatal();
    findings.sort_by(|a, b| {
        has_finished(a).cmp(&has_finished(b)).then(b.saving.total_cmp(&a.saving)).then(b.lost.total_cmp(&a.lost))
    });
}

/// How much shorter the tests could be with their CPU time as it is. Filling idle slots gains no more, if the CPUs are full.
fn room(run: &Run, figures: &Figures) -> f64 {
    let room = || Some((figures.duration()? - figures.time?.cpu / run.session.usable_cpus()?).max(0.0));
    room().unwrap_or(f64::INFINITY)
}

fn leaves_cpus_free(problem: &Problem) -> bool {
    matches!(problem, Problem::Underfill { .. } | Problem::Tail(_) | Problem::Waiting(_))
}

fn cures(suggestion: &Suggestion, problem: &Problem) -> bool {
    let is_of_dealing = !suggestion.adds_workers() && !suggestion.removes_workers();
    match problem {
        Problem::Underfill { reason: Reason::Stranded { .. }, .. } | Problem::Tail(_) => {
            !suggestion.adds_workers() && suggestion.to.dist.is_some_and(|dist| Some(dist) != suggestion.from.dist)
        }
        Problem::RepeatedFixture { is_unshared, .. } => !is_unshared && is_of_dealing,
        Problem::Oversubscribed { .. } | Problem::Startup | Problem::Controller(_) => suggestion.removes_workers(),
        _ => false,
    }
}

fn problem_of(suggestion: &Suggestion) -> Problem {
    if suggestion.adds_workers() {
        Problem::TooFewWorkers
    } else if suggestion.removes_workers() {
        Problem::TooManyWorkers
    } else {
        Problem::Dealing
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::test_runs::{asleep, run_of};
    use crate::engine::{Diagnosis, Verdict, Waiter, analyze, diagnose};
    use crate::model::{AttemptIndex, Outcome, TestIndex};

    fn diagnosis(run: &Run) -> Diagnosis {
        diagnose(run, &analyze(run))
    }

    #[test]
    fn findings_are_ranked_by_their_saving_but_a_test_that_never_finished_comes_first() {
        let mut run = run_of(&[("a", 0, 0.0, 9.0), ("b", 1, 0.0, 2.0), ("b", 1, 2.0, 3.0), ("c", 1, 3.0, 3.5)]);
        run.attempts[AttemptIndex(1)].outcome = Outcome::Rerun;
        let finding = |lost: f64, problem| Finding { lost, saving: lost / 2.0, problem, cure: None };
        let tail = finding(5.5, Problem::Tail(vec![AttemptIndex(0)]));
        let reruns = finding(2.0, Problem::Reruns(vec![AttemptIndex(1)]));
        let Diagnosis { verdict, findings, .. } = diagnosis(&run);
        assert_eq!((verdict, findings), (Verdict::LongTail, vec![tail.clone(), reruns.clone()]));
        run.attempts[AttemptIndex(3)].unfinished = true;
        let unfinished = finding(0.5, Problem::Unfinished(vec![AttemptIndex(3)]));
        assert_eq!(diagnosis(&run).findings, [unfinished, tail, reruns]);
    }

    #[test]
    fn a_test_that_waits_twice_is_named_once_and_every_wait_is_counted() {
        let run = asleep(run_of(&[("a", 0, 0.0, 1.0), ("b", 0, 1.0, 3.0), ("a", 0, 3.0, 6.0), ("c", 0, 6.0, 6.0625)]));
        let Diagnosis { verdict: Verdict::Waiting, findings, .. } = diagnosis(&run) else { panic!() };
        let Finding { lost, problem: Problem::Waiting(waits), .. } = &findings[0] else { panic!() };
        let named = waits.iter().map(|wait| (wait.waiter.clone(), wait.time.wait));
        assert_eq!(
            (*lost, Vec::from_iter(named)),
            (6.0625, vec![(Waiter::Test(TestIndex(0)), 3.0), (Waiter::Test(TestIndex(1)), 2.0)])
        );
    }
}
