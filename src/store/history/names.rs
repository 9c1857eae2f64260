//! The list of test ids, which gives each a small number.

use std::borrow::Cow;

use rusqlite::params;
use sha2::{Digest, Sha256};

use crate::format::history::TestNumber;
use crate::store::{Edit, Error, View};

/// Ids can be megabytes long, and no budget bounds this list.
const MAX_BYTES: usize = 1000;

/// A long id is cut, and a hash keeps it apart from others that begin alike. What was cut once is not cut again.
fn name(id: &str) -> Cow<'_, str> {
    if id.len() <= MAX_BYTES {
        return id.into();
    }
    let hash = String::from_iter(Sha256::digest(id).iter().take(8).map(|byte| format!("{byte:02x}")));
    format!("{}…{hash}", &id[..id.floor_char_boundary(MAX_BYTES - 20)]).into()
}

impl View<'_> {
    pub(super) fn test_number(&self, id: &str) -> Result<Option<TestNumber>, Error> {
        Ok(self.numbers("SELECT number FROM test_names WHERE name = ?", [name(id)])?.pop().map(i64::unsigned_abs))
    }

    /// Some of the ids that hold a text, in any case of its ASCII letters. One that is just that text comes first.
    pub fn test_ids_with(&self, text: &str, most: u32) -> Result<Vec<String>, Error> {
        let query = "SELECT name FROM test_names WHERE instr(lower(name), lower(?1)) ORDER BY name != ?1, last_day DESC, name LIMIT ?2";
        let mut query = self.db.prepare_cached(query)?;
        Ok(query.query_map(params![name(text), most], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    pub fn test_id(&self, number: TestNumber) -> Result<String, Error> {
        let mut query = self.db.prepare_cached("SELECT name FROM test_names WHERE number = ?")?;
        Ok(query.query_one([number.cast_signed()], |row| row.get(0))?)
    }
}

impl Edit<'_> {
    /// The numbers of tests that ran on a day. A name is kept as long as the sums of the last day that it was seen on.
    pub(super) fn number_tests<'a>(
        &self,
        ids: impl Iterator<Item = &'a str>,
        day: i64,
    ) -> Result<Vec<TestNumber>, Error> {
        let mut find = self.db.prepare_cached("SELECT number, last_day FROM test_names WHERE name = ?")?;
        let number = |id| {
            let name = name(id);
            let known = find.query([&name])?.next()?.map(<(i64, i64)>::try_from).transpose()?;
            match known {
                Some((_, last_day)) if last_day >= day => 0,
                Some((number, _)) => {
                    self.execute("UPDATE test_names SET last_day = ? WHERE number = ?", [day, number])?
                }
                None => self.execute("INSERT INTO test_names (name, last_day) VALUES (?, ?)", params![name, day])?,
            };
            Ok(known.map_or_else(|| self.db.last_insert_rowid(), |(number, _)| number).unsigned_abs())
        };
        ids.map(number).collect()
    }
}
