//! Predicts a run under other worker counts, distribution modes and shards, and makes plans.
//!
//! A [`Model`] takes one run apart into tests and shared fixtures, and replays them through models of pytest-xdist's
//! schedulers, or through the [`Dealer`](super::deal::Dealer) itself.

mod advice;
mod ageing;
mod best_fit;
mod bill;
mod budget;
mod fixture_table;
mod floor;
mod history;
mod machine;
mod merge;
mod model;
mod other_load;
mod overhead;
mod planner;
mod predict;
mod pricing;
mod probe;
mod readings;
mod replay;
mod schedulers;
mod setting;
mod shards;
mod usual;
mod variation;
mod workload;

pub use advice::{Advice, Caveat, Suggestion};
pub(crate) use ageing::Ageing;
pub(crate) use bill::{Bill, Billing, Price};
pub(crate) use budget::{Choices, Offer, budget};
pub(crate) use floor::Bottleneck;
pub(crate) use history::{History, Lesson, Outlook};
pub use model::Model;
pub use setting::{Prediction, Setting};
pub use workload::Unfit;
