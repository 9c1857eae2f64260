//! Self-contained pages: the report, and the parts that the server's pages share with it. Templates escape all text.

pub(super) mod build;
mod chart;
pub(super) mod page;
pub(crate) mod places;
pub(super) mod report;

pub use report::reports;
