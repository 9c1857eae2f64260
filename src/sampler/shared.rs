//! The file in memory that the sampler shares with the plugin, which opens it through `/proc`.
//!
//! It holds the [`Totals`] as four native 64-bit numbers, and then a byte with the plugin's [`Order`].
//! A pipe would do for that, but a test that closes every descriptor would then end the sampling.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustix::fs::{MemfdFlags, memfd_create};

/// Nanoseconds in which the tests' thread was runnable, in which only something else in the tree was, and in which
/// nothing was; and the CPU time of descendants.
pub type Totals = [u64; 4];

const ORDER_AT: u64 = size_of::<Totals>() as u64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Sample,
    Stop,
    /// The session is over, and what is left of the process's life is its wrap-up.
    WatchUntilExit,
}

pub struct Shared(pub File);

impl Shared {
    pub fn create() -> io::Result<File> {
        // rustix makes the system call itself. glibc has no such function before 2.27.
        let file = File::from(memfd_create("slotscope", MemfdFlags::CLOEXEC)?);
        file.set_len(ORDER_AT + 1).map(|()| file)
    }

    pub fn publish(&self, totals: Totals) -> io::Result<()> {
        self.0.write_all_at(totals.map(u64::to_ne_bytes).as_flattened(), 0)
    }

    pub fn order(&self) -> io::Result<Order> {
        let mut byte = [0];
        self.0.read_exact_at(&mut byte, ORDER_AT)?;
        Ok(match byte {
            [0] => Order::Sample,
            [1] => Order::Stop,
            _ => Order::WatchUntilExit,
        })
    }
}
