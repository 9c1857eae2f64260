//! What the sampler adds to the log, so that a run that is killed keeps its length and is known to be over.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::PathBuf;

use crate::format::log::Record;
use crate::model::now;

pub struct Log {
    /// The plugin's own open file, with its lock.
    pub file: File,
    pub path: PathBuf,
}

impl Log {
    pub fn note_alive(&mut self) {
        self.note(|stop| Record::Alive { stop });
    }

    /// Does for a process that has died what the plugin does at the end of a session.
    pub fn note_death(mut self) -> io::Result<()> {
        self.note_alive();
        self.note(|stop| Record::Died { stop });
        // A child that a test forked shares the lock, and would hold it for as long as it lives.
        let _ = self.file.unlock();
        if !self.path.exists() {
            // A test has deleted the log, which lives on only while it is open here.
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            self.file.rewind()?;
            io::copy(&mut self.file, &mut File::create_new(&self.path)?)?;
        }
        Ok(())
    }

    fn note(&mut self, record: fn(f64) -> Record<'static>) {
        // One write, so that it cannot fall within a line of the plugin's. On a full disk the plugin warns.
        let mut line = Vec::new();
        let _ = record(now()).write(&mut line).and_then(|()| self.file.write_all(&line));
    }
}
