//! The files that a path or a glob pattern stands for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use glob::Pattern;
use walkdir::WalkDir;

use crate::ingest::logs_in;

/// A path that does not exist is taken as a glob pattern. A folder stands for the logs below it.
pub fn matches(path: &Path) -> Vec<PathBuf> {
    let found = if path.exists() { vec![path.into()] } else { expand(path) };
    let files = |path: PathBuf| {
        if path.is_dir() { logs_in(&path).flatten().collect() } else { Vec::from_iter(path.is_file().then_some(path)) }
    };
    found.into_iter().flat_map(files).collect()
}

/// The glob crate follows links in circles, so `**` is expanded here and the rest is left to it.
fn expand(pattern: &Path) -> Vec<PathBuf> {
    let Some(at) = pattern.iter().position(|part| part == "**") else {
        return glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten().collect();
    };
    let (before, after): (PathBuf, PathBuf) =
        (pattern.iter().take(at).collect(), pattern.iter().skip(at + 1).collect());
    let tops = if at == 0 { vec![PathBuf::from(".")] } else { expand(&before) };
    let below = |folder: PathBuf| {
        let folder = folder.strip_prefix(".").ok().filter(|_| at == 0).unwrap_or(&folder).to_string_lossy();
        expand(&Path::new(&Pattern::escape(&folder)).join(&after))
    };
    if after.as_os_str().is_empty() { tops } else { tops.iter().flat_map(|top| folders(top)).flat_map(below).collect() }
}

/// A folder and all below it. Links are followed, but no folder is entered twice.
fn folders(top: &Path) -> impl Iterator<Item = PathBuf> {
    let mut seen = HashSet::new();
    let is_new = move |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir() && file_id::get_file_id(entry.path()).is_ok_and(|id| seen.insert(id))
    };
    WalkDir::new(top)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_new)
        .flatten()
        .map(|entry| entry.into_path())
}
