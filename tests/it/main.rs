//! The library and the binary, tested from outside. These tests need only Rust.

mod ci_labels;
mod clocks;
mod command_line;
mod dashboards;
mod encodings;
mod explanations;
mod formats;
mod gates;
mod limits;
mod properties;
mod real_logs;
mod results;
mod server;
mod shards;
mod simulation;
mod snapshots;
mod support;
