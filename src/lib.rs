//! Shows where a pytest suite's parallel capacity goes.
//!
//! Data moves one way: [`ingest`] turns a log into the runs of the [`model`], [`engine`] finds the facts in them, and
//! [`export`] puts those into words and formats, with [`metrics`] as the one table of what is published.
//!
//! The default feature `program` is the `slotscope` command. Turn it off to build the library without the server, SQLite and gRPC.
//!
//! ```
//! use slotscope::{engine, ingest::Reader};
//!
//! let runs = Reader::default().read_file("examples/skewed.jsonl")?;
//! let figures = engine::analyze(&runs[0]).summary.figures;
//! assert_eq!(figures.target.slots, 4);
//! assert!(figures.utilization().is_some_and(|utilization| utilization < 0.5));
//! # Ok::<(), slotscope::ingest::Error>(())
//! ```

// The library's modules also hold what only the program calls. The build with the program checks those for dead code.
#![cfg_attr(not(feature = "program"), allow(dead_code, unused_imports))]

#[cfg(feature = "program")]
#[doc(hidden)]
pub mod cli;
pub mod export;
// `engine` below adds one name to this module, so that `src/engine` itself need import nothing from `export`.
#[path = "engine/mod.rs"]
mod facts;
mod format;
pub mod ingest;
pub mod metrics;
pub mod model;
#[cfg(feature = "program")]
mod push;
#[cfg(all(feature = "program", target_os = "linux"))]
mod sampler;
#[cfg(feature = "program")]
mod server;
#[cfg(feature = "program")]
mod store;
mod sync;

/// Measures, diagnoses, judges and simulates a [`Run`](model::Run), without a file, a clock or the network.
///
/// [`analyze`](engine::analyze) gives the figures and [`diagnose`](engine::diagnose) the reasons behind them, as typed
/// values. [`explain`](engine::explain) is that diagnosis in words, and comes from [`export`].
pub mod engine {
    pub use crate::export::explain;
    pub use crate::facts::*;
}
