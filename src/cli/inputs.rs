//! Reads the logs named on the command line, on all cores.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::console::{Status, complain, say};
use crate::ingest::{Error, Reader, logs_in};
use crate::model::{Build, LabelName, Run, Summary};

/// Less than this is read before a progress bar could be seen.
const WORTH_A_BAR: u64 = 200 << 20;

/// Where a run stands among all those being read.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    path: &'a Path,
    /// The number of runs, as far as it is known.
    pub out_of: usize,
}

impl Origin<'_> {
    /// Its file, unless it came from standard input.
    pub fn file(self) -> Option<String> {
        (self.path.as_os_str() != "-").then(|| self.path.display().to_string())
    }
}

/// Reads each log and applies `digest` to its runs, in order.
/// A log that cannot be read is reported, and costs only the status.
pub fn read<T: Send>(logs: &[PathBuf], reader: &Reader, digest: impl Fn(Run, Origin) -> T + Sync) -> (Vec<T>, Status) {
    let mut status = Status::Done;
    let mut files = Vec::new();
    for log in logs {
        if !log.is_dir() {
            files.push(log.clone());
            continue;
        }
        let count = files.len();
        for file in logs_in(log) {
            file.map(|file| files.push(file)).unwrap_or_else(|error| status = complain(Status::BadInput, error));
        }
        if files.len() == count {
            status = complain(Status::BadInput, format_args!("{}: no *.jsonl logs in this folder", log.display()));
        }
    }
    let bar = progress_bar(&files);
    // With many files, each core takes whole files.
    let reader = Reader { single_threaded: files.len() >= 16, ..reader.clone() };
    let one = |file: &PathBuf| {
        let runs = read_one(file, &reader, &bar)?;
        let origin = Origin { path: file, out_of: runs.len() * files.len() };
        Ok::<Vec<_>, Error>(runs.into_iter().map(|run| digest(run, origin)).collect())
    };
    let results: Vec<_> = if let [file] = &files[..] { vec![one(file)] } else { files.par_iter().map(one).collect() };
    bar.finish_and_clear();
    let mut digests = Vec::new();
    for (file, result) in files.iter().zip(results) {
        let name = if file.as_os_str() == "-" { Path::new("standard input") } else { file };
        match result {
            Ok(more) => digests.extend(more),
            Err(error) => status = complain(Status::BadInput, format_args!("{}: {error}", name.display())),
        }
    }
    (digests, status)
}

fn read_one(path: &Path, reader: &Reader, bar: &ProgressBar) -> Result<Vec<Run>, Error> {
    if path.as_os_str() == "-" {
        // A pipe's usual 64 KiB would have the two ends take turns. If this is no pipe, nothing changes.
        #[cfg(target_os = "linux")]
        let _ = nix::fcntl::fcntl(io::stdin(), nix::fcntl::F_SETPIPE_SZ(1 << 20));
        return reader.read(io::stdin(), SystemTime::now());
    }
    let file = File::open(path)?;
    let written = file.metadata()?.modified()?;
    reader.read(bar.wrap_read(file), written)
}

fn progress_bar(files: &[PathBuf]) -> ProgressBar {
    let size = || files.iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum();
    // A compressed log takes as long as a plain one twenty times its size.
    let weight = if files.iter().all(|file| file.extension().is_some_and(|ending| ending == "jsonl")) { 1 } else { 20 };
    match io::stderr().is_terminal().then(size).filter(|&size: &u64| size.saturating_mul(weight) > WORTH_A_BAR) {
        Some(size) => ProgressBar::new(size)
            .with_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}").expect("a valid template")),
        None => ProgressBar::hidden(),
    }
}

/// Shards that each look well can make a poor build, and nothing else would tell a user who does not know the option.
pub fn suggest_shards<'a>(runs: impl Iterator<Item = &'a Summary>) {
    if has_shards(runs) {
        say("these runs are shards; add --shards to take their build as a whole");
    }
}

/// Whether their labels make some of them shards of one build.
pub fn has_shards<'a>(runs: impl Iterator<Item = &'a Summary>) -> bool {
    let labelled = runs.filter(|run| run.labels.standard(LabelName::Shard).is_some());
    Build::group(labelled.cloned()).iter().any(|build| build.shards.len() > 1)
}
