//! The vocabulary that every layer shares.
//!
//! A [`Build`] is some shards, each a [`Run`]. A run has [`Attempt`]s, and the attempts at one test together are its
//! [`TestResult`]. A [`Summary`] is a run reduced to its [`Figures`]. None of these is ever written out as it is: what
//! is stored has types of its own.

mod attempt;
mod build;
mod build_point;
mod figures;
mod fingerprint;
mod fixture_name;
mod history;
mod id_table;
mod ids;
mod labels;
mod node_id;
mod options;
mod plan;
mod repairs;
mod run;
mod session;
mod sharding;
mod statistics;
mod summary;
mod test_result;
mod test_set;
mod time;
mod usage;

pub use attempt::{Attempt, ByPhase, Interval, Outcome, Phase};
pub use build::{Build, Shard, TestCounts};
pub use build_point::{BuildPoint, BuildSums};
pub use figures::{
    Bucket, Concurrency, Figures, Histogram, IdleSplit, Incomplete, Progress, RunResult, Target, TargetSource,
};
pub use fingerprint::Fingerprint;
pub(crate) use fixture_name::{Definition, FixtureName};
pub use history::{Ending, Failure, Failures, Flakiness, FlakyTest, PassCost, TestDay, TestKey, TestRun};
pub(crate) use ids::count;
pub use ids::{AttemptIndex, BadRunId, RunId, TestIndex, WorkerIndex};
pub(crate) use labels::LabelName;
pub(crate) use labels::without_credentials;
pub use labels::{LabelError, Labels, Pipeline};
pub use node_id::NodeId;
pub use options::Options;
pub use plan::{Plan, PlanEntry, PlanShare};
pub use repairs::Repairs;
pub use run::{Lanes, Run, Timing, Worker};
pub use session::{Dist, Distribution, Session};
pub(crate) use sharding::shard_number;
pub use sharding::{MissingShards, ShardRange};
pub(crate) use statistics::median;
pub use summary::{Fullness, Summary};
pub use test_result::{TestResult, TestResults};
pub(crate) use test_set::TraitsIndex;
pub use test_set::{Tests, Traits};
pub(crate) use time::{DAY, HORIZON, SECOND, WEEK, now, parse_instant, since_epoch};
pub use time::{Nanos, Timestamp, nanos, seconds};
pub use usage::{
    CollectedFile, Counters, FixtureCost, FunctionFixtureCost, FunctionFixtureTally, Scope, TimeSplit, Usage,
};
