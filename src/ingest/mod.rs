//! Turns pytest-reportlog files, and slotscope's own compact logs, into [`Run`]s.
//!
//! Bytes are decompressed and decoded (`unpack`, `decode`), cut into chunks of whole lines (`chunks`), and parsed into events on
//! all cores (`members`, `skim`, `own_line`, `event`). In log order, `sessions` then cuts the events into runs, `assemble` builds
//! their attempts, `clock` mends faked times, and `metering` adds what the recorder measured.

mod announced;
mod assemble;
mod chunks;
mod clock;
mod compact;
mod decode;
mod discover;
mod error;
mod event;
mod facts;
mod follow;
mod identity;
mod members;
mod metering;
mod number;
mod own_line;
mod recorded;
mod scan;
mod sessions;
mod skim;
mod turns;
mod unpack;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

pub(crate) use chunks::Load;
pub(crate) use compact::{compact, read_compact};
pub(crate) use discover::logs_in;
pub use error::{Error, Limit};
pub(crate) use follow::Follower;
pub(crate) use identity::{DistinctIds, next_id};

pub use crate::format::plan::read as read_plan;
use crate::model::{Labels, Options, Run, ShardRange};

/// Reads logs. The default adds no labels and no options, and uses every core.
#[derive(Clone, Debug, Default)]
pub struct Reader {
    /// Labels that win over those in the log.
    pub labels: Labels,
    /// Labels for whatever both `labels` and the log leave unset, unless the log names another build or commit.
    pub fallback_labels: Labels,
    /// All the shards of the build, for a run that has the `shard` of `fallback_labels` and does not tell them.
    pub fallback_shards: Option<ShardRange>,
    /// Options that win over those in the log.
    pub options: Options,
    /// Parse on the calling thread alone.
    pub single_threaded: bool,
    /// Refuse a log that is larger than this once decompressed.
    pub max_bytes: Option<u64>,
    /// Refuse a log with a line longer than this, rather than 256 MiB.
    pub max_line: Option<u64>,
}

impl Reader {
    /// Reads every run in a file, which may be compressed with gzip, bzip2, xz or zstd.
    pub fn read_file(&self, path: impl AsRef<Path>) -> Result<Vec<Run>, Error> {
        let file = File::open(path)?;
        let written = file.metadata()?.modified()?;
        self.read(file, written)
    }

    /// Reads every run in a stream. `written` stands in for the finish time and the identity of a run that lacks them.
    pub fn read(&self, source: impl Read + Send, written: SystemTime) -> Result<Vec<Run>, Error> {
        self.read_watched(source, written, &|_| {})
    }

    /// Reads a stream, and calls `watch` as the reading comes to need more memory. It may wait until there is room.
    pub(crate) fn read_watched(
        &self,
        source: impl Read + Send,
        written: SystemTime,
        watch: &(dyn Fn(Load) + Sync),
    ) -> Result<Vec<Run>, Error> {
        let mut sessions = sessions::Sessions::new(self.clone(), written);
        let mut chunks = chunks::Chunks::new(decode::text(source)?, self).watched_by(watch);
        chunks.feed(&mut sessions)?;
        sessions.finish(chunks.rest(), chunks.cut())
    }
}
