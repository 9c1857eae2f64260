//! The renderers. They put the engine's facts into words, and write them in each format.
//!
//! What several formats share is worded once: sentences in `words`, and tables in `digest`.

pub mod comparison;
pub(crate) mod dashboards;
pub(crate) mod digest;
pub mod flaky;
pub mod html;
pub mod json;
pub mod markdown;
pub(crate) mod plan;
pub(crate) mod predictions;
pub mod prometheus;
pub(crate) mod reference;
pub(crate) mod site;
pub mod terminal;
pub(crate) mod text;
mod thin;
pub(crate) mod words;

pub use words::{Explanation, FindingText, VerdictText, explain};

pub use crate::engine::Report;
