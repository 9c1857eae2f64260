//! Measures and explains a [`Run`](crate::model::Run). Nothing here touches a file, a clock or the network.
//!
//! [`analyze`] gives the figures, [`explain`] the reasons behind them, [`Gate`] judges them, and [`simulate`]
//! predicts them under other settings.

mod account;
mod analysis;
mod causes;
mod completeness;
mod explanation;
mod findings;
mod fixtures;
mod gates;
mod histogram;
mod notes;
mod shards;
pub mod simulate;
mod sweep;
mod target;
mod timeline;
mod usage;
mod verdict;

pub use account::{Account, Part};
pub use analysis::{Analysis, analyze};
pub use causes::{Cause, Reason};
pub use explanation::{Explanation, explain};
pub use findings::Finding;
pub use gates::{Gate, Judgement};
pub use shards::{Build, Shard, builds};
pub use sweep::Window;
pub use timeline::{Point, Timeline};
pub use usage::{Waiter, split};
pub use verdict::Verdict;
