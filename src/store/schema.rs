//! The store's file and its tables.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior, params};

use super::{Error, RowId};
use crate::format::history::{ByTest, Sums, block_of, pack, unpack};
use crate::format::{Stored, store};

/// "SLOT".
const APPLICATION_ID: u32 = 0x534c_4f54;

type Migration = fn(&Connection) -> Result<(), Error>;

/// Step N takes a store from format N to N + 1. A released step is never edited.
const MIGRATIONS: [Migration; 4] =
    [|db| Ok(db.execute_batch(FORMAT_1)?), to_format_2, |db| Ok(db.execute_batch(TO_FORMAT_3)?), to_format_4];

const FORMAT_1: &str = "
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
";

/// Format 1 knew only whether any scrape had carried a run. Format 2 has a line of runs, and each scraper's place in it.
fn to_format_2(db: &Connection) -> Result<(), Error> {
    db.execute_batch(
        "
        CREATE TABLE published (
            place INTEGER PRIMARY KEY AUTOINCREMENT,
            run INTEGER NOT NULL UNIQUE REFERENCES runs ON DELETE CASCADE,
            at REAL NOT NULL
        ) STRICT;
        CREATE INDEX published_by_time ON published (at);
        INSERT INTO published (run, at)
            SELECT id, coalesce(first_scraped, unixepoch()) FROM runs ORDER BY first_scraped NULLS LAST, id;
        CREATE TABLE scrapers (name TEXT PRIMARY KEY, progress TEXT NOT NULL) STRICT;
        ALTER TABLE state DROP COLUMN scraper_seen;
        ALTER TABLE state ADD COLUMN first_undelivered INTEGER NOT NULL DEFAULT 0;
        UPDATE state SET first_undelivered = 1 + (SELECT count(first_scraped) FROM runs);

        DROP INDEX runs_by_series;
        DROP INDEX runs_by_scrape;
        ALTER TABLE runs DROP COLUMN branch;
        ALTER TABLE runs DROP COLUMN shard;
        ALTER TABLE runs DROP COLUMN fullness;
        ALTER TABLE runs DROP COLUMN first_scraped;
        ALTER TABLE runs ADD COLUMN series TEXT NOT NULL DEFAULT '';
        ALTER TABLE runs ADD COLUMN has_log INTEGER NOT NULL DEFAULT FALSE;
        UPDATE runs SET has_log = TRUE WHERE id IN (SELECT run FROM logs);
        ",
    )?;
    let mut update = db.prepare("UPDATE runs SET series = ? WHERE id = ?")?;
    let mut select = db.prepare("SELECT id, summary FROM runs")?;
    for row in select.query_map([], |row| Ok((row.get::<_, RowId>(0)?, row.get::<_, String>(1).ok())))? {
        let (id, json) = row?;
        // A damaged row stays as it is, and is reported when it is read.
        if let Some(run) = json.and_then(|json| serde_json::from_str::<store::Summary>(&json).ok()) {
            update.execute(params![run.into_model().labels.series_key(), id])?;
        }
    }
    Ok(db.execute_batch(
        "CREATE INDEX runs_by_series ON runs (series, finished);
         CREATE INDEX runs_by_group ON runs (finished, suite, series);
         CREATE INDEX runs_with_logs ON runs (finished) WHERE has_log;",
    )?)
}

/// Format 3 finds runs by their labels, and so by their pipeline and their build. A label that a run lacks is empty.
/// It also has the history of tests, which the server fills from the stored logs while it runs.
const TO_FORMAT_3: &str = r#"
    ALTER TABLE runs ADD COLUMN repo TEXT NOT NULL DEFAULT '';
    ALTER TABLE runs ADD COLUMN variant TEXT NOT NULL DEFAULT '';
    ALTER TABLE runs ADD COLUMN branch TEXT NOT NULL DEFAULT '';
    ALTER TABLE runs ADD COLUMN build TEXT NOT NULL DEFAULT '';
    ALTER TABLE runs ADD COLUMN "commit" TEXT NOT NULL DEFAULT '';
    UPDATE runs SET
        repo = coalesce(summary ->> '$.labels.repo', ''),
        variant = coalesce(summary ->> '$.labels.variant', ''),
        branch = coalesce(summary ->> '$.labels.branch', ''),
        build = coalesce(summary ->> '$.labels.build', ''),
        "commit" = coalesce(summary ->> '$.labels.commit', '')
    WHERE json_valid(summary);

    DROP INDEX runs_by_group;
    CREATE INDEX runs_by_group ON runs (finished, suite, repo, variant, series);
    CREATE INDEX runs_by_pipeline ON runs (suite, repo, variant, finished);
    CREATE INDEX runs_by_build ON runs (build, suite, repo, variant, finished);
    CREATE INDEX runs_by_branch ON runs (branch, finished);
    CREATE INDEX runs_by_commit ON runs ("commit");

    CREATE TABLE test_counts (
        build TEXT, suite TEXT, repo TEXT, variant TEXT,
        tests INTEGER NOT NULL,
        duplicated INTEGER NOT NULL,
        PRIMARY KEY (build, suite, repo, variant)
    ) STRICT, WITHOUT ROWID;
    CREATE TRIGGER build_joined AFTER INSERT ON runs BEGIN
        DELETE FROM test_counts WHERE (build, suite, repo, variant) = (new.build, new.suite, new.repo, new.variant);
    END;
    CREATE TRIGGER build_left AFTER DELETE ON runs BEGIN
        DELETE FROM test_counts WHERE (build, suite, repo, variant) = (old.build, old.suite, old.repo, old.variant);
    END;
    CREATE TRIGGER run_relabelled AFTER UPDATE OF summary ON runs BEGIN
        DELETE FROM test_counts WHERE (build, suite, repo, variant) = (old.build, old.suite, old.repo, old.variant);
        DELETE FROM test_counts WHERE (build, suite, repo, variant) = (new.build, new.suite, new.repo, new.variant);
    END;

    ALTER TABLE runs ADD COLUMN is_summed INTEGER NOT NULL DEFAULT FALSE;
    CREATE INDEX runs_to_enter ON runs (finished) WHERE has_log AND NOT is_summed;
    CREATE TABLE test_names (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        last_day INTEGER NOT NULL
    ) STRICT;
    CREATE INDEX test_names_by_day ON test_names (last_day);
    CREATE TABLE run_tests (
        run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        day INTEGER NOT NULL,
        failures BLOB NOT NULL,
        endings BLOB NOT NULL,
        costs BLOB NOT NULL
    ) STRICT;
    CREATE INDEX run_tests_by_day ON run_tests (day);
    CREATE TABLE test_days (
        suite TEXT NOT NULL, repo TEXT NOT NULL, variant TEXT NOT NULL,
        day INTEGER NOT NULL,
        sums BLOB NOT NULL,
        UNIQUE (suite, repo, variant, day)
    ) STRICT;
    CREATE INDEX test_days_by_day ON test_days (day);
"#;

/// Format 4 has each build's point for the trends. Triggers name a run of each build whose point is to be worked out again.
/// It also cuts each day's sums into blocks of tests, so that one test's year can be read without all the others'.
fn to_format_4(db: &Connection) -> Result<(), Error> {
    db.execute_batch(
        r#"
        CREATE INDEX runs_by_pipeline_and_branch ON runs (suite, repo, variant, branch, finished);
        CREATE INDEX runs_by_repo ON runs (repo, finished);
        CREATE TABLE points (
            suite TEXT, repo TEXT, variant TEXT, branch TEXT, finished REAL,
            run INTEGER UNIQUE REFERENCES runs ON DELETE CASCADE,
            run_id INTEGER NOT NULL, build TEXT, "commit" TEXT,
            wall REAL, unqueued_wall REAL, machine_time REAL, utilization REAL,
            is_complete INTEGER NOT NULL, has_failed INTEGER NOT NULL, is_flaky INTEGER,
            PRIMARY KEY (suite, repo, variant, branch, finished, run)
        ) STRICT, WITHOUT ROWID;
        CREATE INDEX points_by_pipeline ON points (suite, repo, variant, finished, machine_time, is_flaky);

        CREATE TABLE stale_points (run INTEGER PRIMARY KEY) STRICT;
        INSERT INTO stale_points SELECT id FROM runs;
        CREATE TRIGGER point_joined AFTER INSERT ON runs BEGIN INSERT OR IGNORE INTO stale_points VALUES (new.id); END;
        CREATE TRIGGER point_left AFTER DELETE ON runs WHEN old.build != '' BEGIN
            INSERT OR IGNORE INTO stale_points SELECT id FROM runs INDEXED BY runs_by_build
            WHERE (build, suite, repo, variant) = (old.build, old.suite, old.repo, old.variant) LIMIT 1;
        END;
        CREATE TRIGGER point_relabelled AFTER UPDATE OF summary ON runs BEGIN
            INSERT OR IGNORE INTO stale_points VALUES (new.id);
            INSERT OR IGNORE INTO stale_points SELECT id FROM runs INDEXED BY runs_by_build
            WHERE old.build != '' AND (build, suite, repo, variant) = (old.build, old.suite, old.repo, old.variant) LIMIT 1;
        END;

        ALTER TABLE test_days RENAME TO whole_days;
        DROP INDEX test_days_by_day;
        CREATE TABLE test_days (
            suite TEXT NOT NULL, repo TEXT NOT NULL, variant TEXT NOT NULL,
            day INTEGER NOT NULL,
            block INTEGER NOT NULL,
            sums BLOB NOT NULL,
            UNIQUE (suite, repo, variant, day, block)
        ) STRICT;
        CREATE INDEX test_days_by_block ON test_days (suite, repo, variant, block, day);
        CREATE INDEX test_days_by_day ON test_days (day);
        "#,
    )?;
    let mut insert =
        db.prepare("INSERT INTO test_days SELECT suite, repo, variant, day, ?, ? FROM whole_days WHERE rowid = ?")?;
    let mut select = db.prepare("SELECT rowid, sums FROM whole_days")?;
    for row in select.query_map([], |row| <(RowId, Vec<u8>)>::try_from(row))? {
        let (id, packed) = row?;
        // A damaged row has always counted as absent.
        let sums = Vec::from_iter(unpack::<ByTest<Sums>>(&packed).into_iter().flat_map(ByTest::into_entries));
        for block in sums.chunk_by(|(one, _), (other, _)| block_of(*one) == block_of(*other)) {
            insert.execute(params![block_of(block[0].0), pack(&ByTest::new(block.iter().copied()))?, id])?;
        }
    }
    drop((insert, select));
    Ok(db.execute_batch("DROP TABLE whole_days")?)
}

/// An absolute path cannot be mistaken for a `file:` URI.
pub fn path_in(folder: &Path) -> std::io::Result<PathBuf> {
    std::path::absolute(folder.join("slotscope.db"))
}

fn connect(path: &Path) -> Result<Connection, Error> {
    let db = Connection::open(path)?;
    db.busy_timeout(Duration::from_secs(5))?;
    Ok(db)
}

pub fn open_reader(path: &Path) -> Result<Connection, Error> {
    let db = connect(path)?;
    db.pragma_update(None, "query_only", true)?;
    // A first read opens the write-ahead log, while that is sure to be there.
    format(&db).map(|_| db)
}

/// The connection that writes. It brings the store up to the present format.
pub fn open(folder: Option<&Path>) -> Result<Connection, Error> {
    let mut db = match folder {
        None => Connection::open_in_memory()?,
        Some(folder) => {
            std::fs::create_dir_all(folder)?;
            let db = connect(&path_in(folder)?)?;
            // Closing would otherwise fold a newer store's write-ahead log into its file.
            db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            format(&db)?;
            db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
            db
        }
    };
    db.set_prepared_statement_cache_capacity(64);
    // In WAL mode only FULL syncs on every commit, which a reply of 201 promises.
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON",
    )?;
    if format(&db)? < MIGRATIONS.len() {
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for step in &MIGRATIONS[format(&transaction)?..] {
            step(&transaction)?;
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
