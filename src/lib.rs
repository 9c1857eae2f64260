//! Shows where a pytest suite's parallel capacity goes.
//!
//! Data moves one way: [`ingest`] turns a log into runs, [`engine`] measures and explains them, and [`export`] writes the
//! results, with [`metrics`] as the one table of what is published.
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

#[doc(hidden)]
pub mod cli;
pub mod engine;
pub mod export;
pub mod ingest;
pub mod metrics;
pub mod model;
#[cfg(target_os = "linux")]
mod sampler;
mod server;
mod store;
