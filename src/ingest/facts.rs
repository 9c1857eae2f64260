//! What a log's `SessionStart` and `Facts` records say of its run.

use serde::Deserialize;

use crate::format::{Stored, log};
use crate::model::{LabelError, Labels, Options, Run, Session};

#[derive(Default)]
pub struct Facts {
    pub format: u32,
    pub session: Session,
    pub labels: Labels,
    pub options: Options,
    /// The id of an xdist worker that has come up.
    pub worker: Option<String>,
    /// In a compact log: the run as it was read before, without its tests and attempts.
    pub compacted: Option<Run>,
}

impl Facts {
    pub fn parse(json: &[u8]) -> Option<Self> {
        let facts: log::Facts = serde_json::from_slice(json).ok()?;
        Some(Self {
            format: facts.format,
            session: facts.session.into_model(),
            // Anyone can write a log, so its labels are held to the limits that any others are.
            labels: Labels::default().or(&facts.labels.into_model()).ok()?,
            options: facts.options.into_model(),
            worker: facts.worker,
            compacted: facts.header.map(log::RunHeader::into_run),
        })
    }

    /// No facts but the format's version, which may be why the rest cannot be read.
    pub fn parse_version(json: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        Self { format: serde_json::from_slice(json).map_or(0, |version: Version| version.format), ..Self::default() }
    }

    /// These facts, with gaps filled from `later` ones.
    pub fn or(self, later: Self) -> Result<Self, LabelError> {
        Ok(Self {
            session: self.session.or(later.session),
            labels: self.labels.or(&later.labels)?,
            options: self.options.or(later.options),
            compacted: self.compacted.or(later.compacted),
            ..self
        })
    }
}
