//! Finds the processes that are writing logs, where the system shows them.

use std::collections::HashMap;
use std::path::PathBuf;

/// One process's open file: a link under `/proc`, and where it led.
#[derive(Clone)]
pub struct Writer {
    link: PathBuf,
    file: PathBuf,
}

impl Writer {
    /// A writer of each file that is open for writing, by the file's real path. It reads all of `/proc`.
    /// A process in another container, or of another user, cannot be seen.
    pub fn of_every_file() -> HashMap<PathBuf, Self> {
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let links = processes.filter_map(|process| process.path().join("fd").read_dir().ok()).flatten().flatten();
        let open_files = links.filter_map(|link| Some(Self { file: link.path().read_link().ok()?, link: link.path() }));
        open_files.filter(Self::is_writable).map(|writer| (writer.file.clone(), writer)).collect()
    }

    pub fn is_alive(&self) -> bool {
        self.link.read_link().is_ok_and(|target| target == self.file) && self.is_writable()
    }

    /// The link's own permissions are those that the file was opened with.
    fn is_writable(&self) -> bool {
        self.link.symlink_metadata().is_ok_and(|link| !link.permissions().readonly())
    }
}
