//! The store's file and its tables.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use super::Error;

/// "SLOT".
const APPLICATION_ID: u32 = 0x534c_4f54;

/// Step N takes a store from format N to N + 1. A released step is never edited.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        run_id TEXT NOT NULL UNIQUE,
        suite TEXT NOT NULL,
        branch TEXT,
        shard TEXT,
        finished REAL NOT NULL,
        fullness INTEGER NOT NULL,
        first_scraped REAL,
        summary TEXT NOT NULL
    ) STRICT;
    CREATE INDEX runs_by_finish ON runs (finished);
    CREATE INDEX runs_by_suite ON runs (suite, finished);
    CREATE INDEX runs_by_series ON runs (finished, suite, branch, shard);
    CREATE INDEX runs_by_scrape ON runs (first_scraped);
    CREATE TABLE logs (run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, log BLOB NOT NULL) STRICT;

    CREATE TABLE state (runs INTEGER NOT NULL, log_bytes INTEGER NOT NULL, scraper_seen INTEGER NOT NULL) STRICT;
    INSERT INTO state VALUES (0, 0, FALSE);
    CREATE TRIGGER run_added AFTER INSERT ON runs BEGIN UPDATE state SET runs = runs + 1; END;
    CREATE TRIGGER run_dropped AFTER DELETE ON runs BEGIN UPDATE state SET runs = runs - 1; END;
    CREATE TRIGGER log_added AFTER INSERT ON logs BEGIN UPDATE state SET log_bytes = log_bytes + length(new.log); END;
    CREATE TRIGGER log_dropped AFTER DELETE ON logs BEGIN UPDATE state SET log_bytes = log_bytes - length(old.log); END;
"];

pub fn open(folder: Option<&Path>) -> Result<Connection, Error> {
    let mut db = match folder {
        None => Connection::open_in_memory()?,
        Some(folder) => {
            std::fs::create_dir_all(folder)?;
            // An absolute path cannot be mistaken for a `file:` URI.
            let path = std::path::absolute(folder.join("slotscope.db"))?;
            let db = Connection::open_with_flags(path, OpenFlags::default())?;
            db.busy_timeout(Duration::from_secs(5))?;
            // Closing would otherwise fold a newer store's write-ahead log into its file.
            db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            format(&db)?;
            db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
            db
        }
    };
    // In WAL mode only FULL syncs on every commit, which a reply of 201 promises.
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON",
    )?;
    if format(&db)? < MIGRATIONS.len() {
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for step in &MIGRATIONS[format(&transaction)?..] {
            transaction.execute_batch(step)?;
        }
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        transaction.commit()?;
    }
    Ok(db)
}

/// The format of a store that this version may use; 0 for an empty file.
fn format(db: &Connection) -> Result<usize, Error> {
    let query = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    match db.query_one(query, [], |row| <(u32, u32, u32)>::try_from(row))? {
        (_, format, _) if format as usize > MIGRATIONS.len() => Err(Error::Newer(format)),
        (APPLICATION_ID, format, _) => Ok(format as usize),
        (0, 0, 0) => Ok(0),
        _ => Err(Error::Foreign),
    }
}
