//! The vocabulary that every layer shares: a [`Run`], its [`Attempt`]s, and the [`Figures`] measured on it.

mod attempt;
mod counters;
mod figures;
mod fingerprint;
mod labels;
mod options;
mod repairs;
mod roster;
mod run;
mod session;
mod time;
mod words;

pub use attempt::{Attempt, Outcome, Phase};
pub use counters::{Counters, FixtureCost, Scope};
pub use figures::{
    Bucket, Concurrency, Figures, Histogram, IdleSplit, Incomplete, Progress, Summary, Target, TargetSource, TimeSplit,
};
pub use fingerprint::Fingerprint;
pub(crate) use labels::without_credentials;
pub use labels::{LabelError, Labels};
pub use options::Options;
pub use repairs::Repairs;
pub use roster::{Tests, Traits};
pub use run::{Fullness, Run, Timing, Worker};
pub use session::{Dist, Session};
pub(crate) use time::{DAY, SECOND, WEEK, since_epoch};
pub use time::{Nanos, nanos, seconds};
pub(crate) use words::{counted, percent, slot_time, span};
