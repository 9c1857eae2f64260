//! Sends runs to other systems: any OTLP receiver, or a slotscope server.

pub mod client;
pub mod otlp;
pub mod remote;
