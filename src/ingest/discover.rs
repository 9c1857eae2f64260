//! Finds the logs in a folder.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// The logs in a folder and below it, in order of name. Hidden entries are passed over.
///
/// A log is a file named `*.jsonl` or `*.ndjson`, with or without a further ending such as `.gz` or `.1`.
pub fn logs_in(folder: &Path) -> impl Iterator<Item = Result<PathBuf, walkdir::Error>> {
    let is_log =
        |name: &str| name.to_ascii_lowercase().split('.').skip(1).any(|part| matches!(part, "jsonl" | "ndjson"));
    WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .filter(move |entry| {
            entry.as_ref().map_or(true, |entry| is_log(&entry.file_name().to_string_lossy()) && entry.path().is_file())
        })
        .map(|entry| entry.map(walkdir::DirEntry::into_path))
}
