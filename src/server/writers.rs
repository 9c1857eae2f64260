//! Finds the process that is writing a log, where the system shows it.

use std::path::{Path, PathBuf};

/// One process's open file: a link under `/proc`, and where it led.
pub struct Writer {
    link: PathBuf,
    file: PathBuf,
}

impl Writer {
    /// A process that has the file open for writing. One in another container, or of another user, cannot be seen.
    pub fn of(file: &Path) -> Option<Self> {
        let file = file.canonicalize().ok()?;
        let processes = std::fs::read_dir("/proc").ok()?.flatten();
        let links = processes.filter_map(|process| process.path().join("fd").read_dir().ok()).flatten().flatten();
        links.map(|link| Self { link: link.path(), file: file.clone() }).find(Self::is_alive)
    }

    pub fn is_alive(&self) -> bool {
        // The link's own permissions are those that the file was opened with.
        self.link.read_link().is_ok_and(|target| target == self.file)
            && self.link.symlink_metadata().is_ok_and(|link| !link.permissions().readonly())
    }
}
