//! The file in memory that the sampler shares with the plugin, which opens it through `/proc`.
//!
//! It holds the [`Totals`] as four native 64-bit numbers, and then a byte that the plugin sets to dismiss the sampler.
//! A pipe would do for that, but a test that closes every descriptor would then end the sampling.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use nix::sys::memfd::{MFdFlags, memfd_create};

/// Nanoseconds in which the tests' thread was runnable, in which only something else in the tree was, and in which
/// nothing was; and the CPU time of descendants.
pub type Totals = [u64; 4];

const DISMISSED_AT: u64 = size_of::<Totals>() as u64;

pub struct Shared(pub File);

impl Shared {
    pub fn create() -> io::Result<File> {
        let file = File::from(memfd_create("slotscope", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(DISMISSED_AT + 1).map(|()| file)
    }

    pub fn publish(&self, totals: Totals) -> io::Result<()> {
        self.0.write_all_at(totals.map(u64::to_ne_bytes).as_flattened(), 0)
    }

    pub fn is_dismissed(&self) -> io::Result<bool> {
        let mut byte = [0];
        self.0.read_exact_at(&mut byte, DISMISSED_AT).map(|()| byte != [0])
    }
}
