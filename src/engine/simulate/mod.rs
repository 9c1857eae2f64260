//! Predicts a run under other worker counts, distribution modes and shards.
//!
//! A [`Model`] takes one run apart into tests and shared fixtures, and replays them through models of pytest-xdist's
//! schedulers. A replay is a [`Run`](crate::model::Run), so the engine that measures real runs measures it too.

mod advice;
mod best_fit;
mod model;
mod replay;
mod schedulers;
mod workload;

pub use advice::{Advice, Caveat, Suggestion};
pub use model::{Model, Prediction, Setting};
pub use workload::Unfit;
