//! The history of runs, in one SQLite file: each run's figures for good, and its compact log while there is room.
//!
//! There is one writer. Readers have connections of their own, and SQLite's write-ahead log lets them go on meanwhile.

mod builds;
mod filter;
mod history;
mod logs;
mod points;
mod published;
mod runs;
mod schema;

use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use file_id::{FileId, get_file_id};
pub use filter::{Column, Filter};
pub use history::{DAYS_OF_RUNS, DAYS_OF_SUMS, RunTests, Side};
pub use published::{Grouping, Place};
pub use runs::{Cursor, Page};
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use crate::sync::lock;

const READERS: usize = 8;

/// Why the store failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has format {0}, which needs a newer slotscope; it was left untouched")]
    Newer(u32),
    #[error("it is another program's database; it was left untouched")]
    Foreign,
    #[error(
        "{0} has been deleted or moved, so nothing more can be kept; move it back, or restart the server to begin anew"
    )]
    Gone(PathBuf),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl Error {
    /// Whether the disk took no more data. A quota or a size limit shows as an I/O error.
    pub fn is_out_of_space(&self) -> bool {
        matches!(self, Self::Sqlite(error) if matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure)))
    }

    /// Whether what was read is at fault, so that reading it again would not help.
    fn is_damage(&self) -> bool {
        match self {
            Self::Sqlite(error) => matches!(error.sqlite_error_code(), None | Some(ErrorCode::DatabaseCorrupt)),
            other => matches!(other, Self::Json(_)),
        }
    }
}

/// A run's row.
pub type RowId = i64;

pub struct Store {
    /// A store in memory has none, and reads through its writer, which has no disk to wait for.
    readers: Vec<Mutex<Connection>>,
    writer: Mutex<Connection>,
    log_budget: u64,
    /// The database and its write-ahead log. SQLite goes on writing to them, without complaint, once they are deleted.
    files: Vec<(PathBuf, FileId)>,
    /// The rows that have been found unreadable since the store was opened.
    damaged: Mutex<BTreeSet<RowId>>,
}

/// The store as it was at one moment.
pub struct View<'a> {
    db: &'a Connection,
    store: &'a Store,
}

/// A view that can also be changed.
pub struct Edit<'a>(View<'a>);

impl<'a> Deref for Edit<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &View<'a> {
        &self.0
    }
}

impl Store {
    /// Opens or creates the store in `folder`; without one it lives in memory.
    pub fn open(folder: Option<&Path>, log_budget: u64) -> Result<Self, Error> {
        let writer = schema::open(folder)?;
        let (mut readers, mut files) = (Vec::new(), Vec::new());
        if let Some(path) = folder.map(schema::path_in).transpose()? {
            for _ in 0..READERS {
                readers.push(Mutex::new(schema::open_reader(&path)?));
            }
            // SQLite keeps the write-ahead log beside the file that a link leads to.
            let mut write_ahead_log = path.canonicalize()?;
            write_ahead_log.as_mut_os_string().push("-wal");
            files.extend(
                [path, write_ahead_log].into_iter().filter_map(|file| Some((file.clone(), get_file_id(file).ok()?))),
            );
        }
        let store = Self { readers, writer: Mutex::new(writer), log_budget, files, damaged: Mutex::default() };
        // A migration leaves every point to be worked out.
        store.write(|edit| edit.refresh_points())?;
        Ok(store)
    }

    /// Fails if what is written would not be found after a restart.
    pub fn check_in_place(&self) -> Result<(), Error> {
        let is_in_place = |(path, id): &(PathBuf, FileId)| get_file_id(path).is_ok_and(|found| found == *id);
        self.files.iter().find(|file| !is_in_place(file)).map_or(Ok(()), |(path, _)| Err(Error::Gone(path.clone())))
    }

    pub fn read<T>(&self, action: impl FnOnce(&View) -> Result<T, Error>) -> Result<T, Error> {
        let free = self.readers.iter().find_map(|reader| reader.try_lock().ok());
        // Pages hold a reader for long, and so mostly the first ones.
        let db = free.unwrap_or_else(|| lock(self.readers.last().unwrap_or(&self.writer)));
        let transaction = Transaction::new_unchecked(&db, TransactionBehavior::Deferred)?;
        action(&View { db: &transaction, store: self })
    }

    /// Makes a change, all or nothing, and returns once it is on disk.
    pub fn write<T>(&self, action: impl FnOnce(&Edit) -> Result<T, Error>) -> Result<T, Error> {
        let db = lock(&self.writer);
        let transaction = Transaction::new_unchecked(&db, TransactionBehavior::Immediate)?;
        let edit = Edit(View { db: &transaction, store: self });
        let result = action(&edit)?;
        edit.refresh_points()?;
        self.check_in_place()?;
        transaction.commit()?;
        self.check_in_place().map(|()| result)
    }
}

impl View<'_> {
    /// The one number in each row of a query's result.
    fn numbers(&self, query: &str, parameters: impl rusqlite::Params) -> Result<Vec<i64>, Error> {
        Ok(self.db.prepare_cached(query)?.query_map(parameters, |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

impl Edit<'_> {
    /// Returns how many rows it changed.
    fn execute(&self, statement: &str, parameters: impl rusqlite::Params) -> Result<usize, Error> {
        Ok(self.db.prepare_cached(statement)?.execute(parameters)?)
    }
}

#[cfg(test)]
mod tests;
