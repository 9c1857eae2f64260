//! Keeps users' text from acting on whatever shows it.

use std::fmt::Write;

/// Test ids can be megabytes long. No sentence of ours comes near this.
const MAX_CHARS: usize = 1000;

/// One line of printable text: control characters and bidirectional overrides are spelled out, and a long text is cut.
pub fn printable(text: &str) -> String {
    let mut line = String::new();
    for (count, c) in text.chars().enumerate() {
        if count == MAX_CHARS {
            return line + "…";
        } else if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            let _ = write!(line, "{}", c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

/// Seconds since the epoch as `2027-01-02T13:05:00Z`.
pub fn timestamp(seconds: f64) -> String {
    jiff::Timestamp::from_second(seconds as i64).unwrap_or_default().to_string()
}

/// Seconds since the epoch as `2027-01-02 13:05`, in UTC.
pub fn minute(seconds: f64) -> String {
    jiff::Timestamp::from_second(seconds as i64).unwrap_or_default().strftime("%F %H:%M").to_string()
}

/// A commit as people name it.
pub fn short_commit(commit: &str) -> &str {
    &commit[..commit.floor_char_boundary(10)]
}
