//! The wording of verdicts, findings, advice, judgements and numbers. It is plain text, which each format escapes.

pub mod advice;
pub mod build;
pub mod comparison;
pub mod findings;
pub mod forecast;
pub mod gates;
pub mod notes;
mod numbers;
pub mod plan;
mod remedies;
mod verdict;

use numbers::Unit;
pub use numbers::{counted, decimal, number, percent, signed_percent, slot_time, span};

use crate::engine::{Analysis, Diagnosis, Report, diagnose};
use crate::model::Run;
use crate::model::Scope;

/// A run's [`Diagnosis`] in words.
#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    /// The run in one sentence.
    pub verdict: VerdictText,
    /// What to change, by how much that could save.
    pub findings: Vec<FindingText>,
    /// Whatever was inferred, repaired or left out.
    pub notes: Vec<String>,
}

/// A [`Verdict`](crate::engine::Verdict) in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerdictText {
    /// Its key in JSON.
    pub kind: &'static str,
    /// The sentence.
    pub text: String,
}

/// A [`Finding`](crate::engine::Finding) in words.
#[derive(Clone, Debug, PartialEq)]
pub struct FindingText {
    /// Its key in JSON.
    pub kind: &'static str,
    /// The slot-seconds that it cost.
    pub lost: f64,
    /// The most seconds of wall time that mending it could save.
    pub saving: f64,
    /// What happened.
    pub text: String,
    /// What to try.
    pub remedy: String,
}

/// Diagnoses a run that has been analysed, and puts that into words.
pub fn explain(run: &Run, analysis: &Analysis) -> Explanation {
    Explanation::new(run, analysis, &diagnose(run, analysis))
}

impl Explanation {
    /// The words of a report.
    pub fn of(report: &Report) -> Self {
        Self::new(&report.run, &report.analysis, &report.diagnosis)
    }

    fn new(run: &Run, analysis: &Analysis, diagnosis: &Diagnosis) -> Self {
        let figures = &analysis.summary.figures;
        let findings = diagnosis.findings.iter().map(|finding| FindingText {
            kind: finding.problem.kind(),
            lost: finding.lost,
            saving: finding.saving,
            text: findings::what_happened(run, diagnosis, &finding.problem),
            remedy: remedies::of_finding(finding),
        });
        Self {
            verdict: VerdictText { kind: diagnosis.verdict.kind(), text: verdict::sentence(run, figures, diagnosis) },
            findings: findings.collect(),
            notes: notes::notes(run, figures),
        }
    }
}

/// pytest's name for a fixture's scope. Only a function fixture has none of the shared ones.
pub fn scope_name(scope: Option<Scope>) -> &'static str {
    scope.map_or("function", Scope::name)
}
