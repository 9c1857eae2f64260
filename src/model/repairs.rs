//! What the reader had to mend or leave out.

/// Counts of what the reader had to mend or leave out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repairs {
    /// Lines that could not be read and were skipped.
    pub garbled_lines: u32,
    /// The line number of the first of them.
    pub first_garbled_line: Option<u64>,
    /// The log breaks off in the middle of a line or of its compressed stream.
    pub cut: bool,
    /// Attempts whose times were rebuilt because the clock was faked or had jumped.
    pub clock: u32,
    /// Attempts whose end was inferred, because their process died or the log never saw them finish.
    pub inferred_ends: u32,
    /// Files that pytest failed to collect.
    pub collection_errors: u32,
}

impl Repairs {
    /// Each kind of repair that was made, with its count.
    pub fn counts(&self) -> impl Iterator<Item = (&'static str, u32)> + use<> {
        [
            ("garbled_line", self.garbled_lines),
            ("cut_log", self.cut.into()),
            ("clock", self.clock),
            ("inferred_end", self.inferred_ends),
        ]
        .into_iter()
        .filter(|&(_, count)| count > 0)
    }
}
