//! Which runs a list, a deletion or a republication is about.

use std::ops::Range;

use rusqlite::types::Value;
use strum::{EnumString, IntoStaticStr};

use crate::model::{Labels, Pipeline};

/// The labels that runs can be found by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Column {
    Repo,
    Suite,
    Variant,
    Branch,
    Build,
    Commit,
}

#[derive(Clone, Debug)]
pub struct Filter {
    /// An empty value stands for runs without the label. A commit may be abbreviated.
    pub labels: Vec<(Column, String)>,
    /// In seconds since the epoch.
    pub finished: Range<f64>,
}

impl Default for Filter {
    fn default() -> Self {
        Self { labels: Vec::new(), finished: f64::MIN..f64::MAX }
    }
}

impl Filter {
    /// This filter, narrowed to one pipeline.
    pub fn within(mut self, Pipeline { repo, suite, variant }: Pipeline) -> Self {
        let (repo, variant) = (repo.unwrap_or_default(), variant.unwrap_or_default());
        self.labels.extend([(Column::Repo, repo), (Column::Suite, suite), (Column::Variant, variant)]);
        self
    }

    /// Whether runs of a pipeline can pass it.
    pub(super) fn admits(&self, pipeline: &Pipeline) -> bool {
        let own = Self::default().within(pipeline.clone());
        self.labels.iter().all(|(column, wanted)| own.label(*column).is_none_or(|value| value == wanted))
    }

    /// This filter, with one more label.
    pub fn with(mut self, column: Column, value: &str) -> Self {
        self.labels.push((column, value.into()));
        self
    }

    /// This filter, over another time.
    pub fn during(self, finished: Range<f64>) -> Self {
        Self { finished, ..self }
    }

    /// Whether a run with these labels could pass it.
    pub fn admits_labels(&self, labels: &Labels) -> bool {
        self.labels.iter().all(|&(column, ref wanted)| {
            let own =
                if column == Column::Suite { labels.suite() } else { labels.get(column.into()).unwrap_or_default() };
            own == wanted || column == Column::Commit && !wanted.is_empty() && own.starts_with(wanted)
        })
    }

    /// The value that it wants of a label.
    pub fn label(&self, wanted: Column) -> Option<&str> {
        self.labels.iter().find(|&&(column, _)| column == wanted).map(|(_, value)| value.as_str())
    }

    /// The table `runs`, with the index that keeps a query's time apart from the size of the store. SQLite has no
    /// statistics here, and would read a whole pipeline to find one commit.
    pub(super) fn runs(&self) -> String {
        let has = |column| self.label(column).is_some();
        let names = |column| self.label(column).is_some_and(|value| !value.is_empty());
        let has_pipeline = has(Column::Repo) && has(Column::Suite) && has(Column::Variant);
        let indexes = [
            (names(Column::Build), "build"),
            (names(Column::Commit), "commit"),
            (has_pipeline && has(Column::Branch), "pipeline_and_branch"),
            (has_pipeline, "pipeline"),
            (has(Column::Branch), "branch"),
            (has(Column::Suite), "suite"),
            (has(Column::Repo), "repo"),
        ];
        format!(
            "runs INDEXED BY runs_by_{}",
            indexes.iter().find(|(fits, _)| *fits).map_or("finish", |(_, index)| index)
        )
    }

    /// A condition on the table `runs`, or on `points`, and the values of its `?`s.
    pub(super) fn as_sql(&self) -> (String, Vec<Value>) {
        let mut condition = String::from("finished >= ? AND finished < ?");
        let mut values = vec![Value::Real(self.finished.start), Value::Real(self.finished.end)];
        for (column, value) in &self.labels {
            values.push(value.clone().into());
            if *column == Column::Commit && !value.is_empty() {
                condition += r#" AND "commit" BETWEEN ? AND ?"#;
                values.push(format!("{value}{}", char::MAX).into());
            } else {
                condition += &format!(r#" AND "{}" = ?"#, <&str>::from(column));
            }
        }
        (condition, values)
    }
}
