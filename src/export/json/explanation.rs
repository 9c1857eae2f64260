//! The keys that explain a run's figures.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::engine::simulate::Suggestion;
use crate::engine::{Account, FixtureTotal, Report, SlowFile, StartupSplit, Wait};
use crate::export::words::{Explanation, FindingText, VerdictText, advice, findings, scope_name};
use crate::model::{Failure, TestIndex};

#[derive(Serialize)]
pub struct ExplanationKeys {
    account: Option<AccountKeys>,
    advice: AdviceKeys,
    between_tests: Option<BetweenKeys>,
    findings: Vec<FindingKeys>,
    fixtures: Vec<FixtureKeys>,
    flaky_tests: Vec<FlakyKeys>,
    notes: Vec<String>,
    over_idle_ceiling: Vec<OffenderKeys>,
    startup: Option<StartupKeys>,
    verdict: VerdictKeys,
}

impl ExplanationKeys {
    pub fn of(report: &Report) -> Self {
        let Explanation { verdict: VerdictText { kind, text }, findings, notes } = Explanation::of(report);
        let offender = |Wait { waiter, time }: &Wait| OffenderKeys {
            name: findings::waiter(&report.run, waiter),
            runqueue_seconds: time.runqueue,
            wait_seconds: time.wait,
            wall_seconds: time.wall(),
        };
        let flaky = |failure: &Failure<TestIndex>| FlakyKeys {
            failed_attempts: failure.attempts,
            lost_seconds: failure.lost,
            nodeid: report.run.tests.id(failure.test).into(),
        };
        Self {
            account: report.diagnosis.account.as_ref().map(AccountKeys::of),
            advice: AdviceKeys {
                basis: advice::basis(&report.advice),
                other_threads: report.advice.other_threads(),
                replay_error: report.advice.replay_error(),
                suggestions: report.advice.suggestions().iter().map(SuggestionKeys::of).collect(),
            },
            between_tests: report.diagnosis.between_tests.map(|time| BetweenKeys {
                cpu_seconds: time.cpu,
                runqueue_seconds: time.runqueue,
                wait_seconds: time.wait,
            }),
            findings: findings.into_iter().map(FindingKeys::of).collect(),
            fixtures: report.diagnosis.fixtures.iter().map(FixtureKeys::of).collect(),
            flaky_tests: report.analysis.flaky().map(flaky).collect(),
            notes,
            over_idle_ceiling: report.analysis.over_ceiling.iter().map(offender).collect(),
            startup: report.diagnosis.startup.as_ref().map(StartupKeys::of),
            verdict: VerdictKeys { kind, text },
        }
    }
}

#[derive(Serialize)]
pub struct AccountKeys {
    paid_slot_seconds: f64,
    parts: BTreeMap<&'static str, f64>,
}

impl AccountKeys {
    pub fn of(account: &Account) -> Self {
        Self {
            paid_slot_seconds: account.paid,
            parts: account.parts.iter().map(|(part, &time)| (part.key(), time)).collect(),
        }
    }
}

#[derive(Serialize)]
struct AdviceKeys {
    basis: String,
    other_threads: Option<f64>,
    replay_error: Option<f64>,
    suggestions: Vec<SuggestionKeys>,
}

#[derive(Serialize)]
struct SuggestionKeys {
    caveats: Vec<&'static str>,
    high_saving_seconds: f64,
    low_saving_seconds: f64,
    options: String,
    saving_seconds: f64,
}

impl SuggestionKeys {
    fn of(suggestion: &Suggestion) -> Self {
        Self {
            caveats: suggestion.caveats.iter().copied().map(advice::caveat).collect(),
            high_saving_seconds: suggestion.high_saving,
            low_saving_seconds: suggestion.low_saving,
            options: advice::options(suggestion),
            saving_seconds: suggestion.saving,
        }
    }
}

#[derive(Serialize)]
pub struct FindingKeys {
    kind: &'static str,
    lost_slot_seconds: f64,
    remedy: String,
    saving_seconds: f64,
    text: String,
}

impl FindingKeys {
    pub fn of(FindingText { kind, lost, saving, text, remedy }: FindingText) -> Self {
        Self { kind, lost_slot_seconds: lost, remedy, saving_seconds: saving, text }
    }
}

#[derive(Serialize)]
pub struct FixtureKeys {
    name: String,
    scope: &'static str,
    uses: u32,
    wait_seconds: Option<f64>,
    wall_seconds: f64,
}

impl FixtureKeys {
    pub fn of(total: &FixtureTotal) -> Self {
        let (name, scope) = (total.name.clone(), scope_name(total.scope));
        Self { name, scope, uses: total.uses, wait_seconds: total.wait, wall_seconds: total.seconds }
    }
}

#[derive(Serialize)]
struct FlakyKeys {
    failed_attempts: u32,
    lost_seconds: Option<f64>,
    nodeid: String,
}

#[derive(Serialize)]
struct OffenderKeys {
    name: String,
    runqueue_seconds: Option<f64>,
    wait_seconds: f64,
    wall_seconds: f64,
}

#[derive(Serialize)]
struct BetweenKeys {
    cpu_seconds: f64,
    runqueue_seconds: Option<f64>,
    wait_seconds: f64,
}

#[derive(Serialize)]
struct StartupKeys {
    collection_seconds: f64,
    imports_seconds: f64,
    slowest_files: Vec<FileKeys>,
}

#[derive(Serialize)]
struct FileKeys {
    path: String,
    seconds: f64,
}

impl StartupKeys {
    fn of(parts: &StartupSplit) -> Self {
        let file = |file: &SlowFile| FileKeys { path: file.path.clone(), seconds: file.seconds };
        let slowest_files = parts.slowest_files.iter().map(file).collect();
        Self { collection_seconds: parts.collection, imports_seconds: parts.imports, slowest_files }
    }
}

#[derive(Serialize)]
struct VerdictKeys {
    kind: &'static str,
    text: String,
}
