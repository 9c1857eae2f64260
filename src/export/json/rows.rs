//! An array of up to millions of rows, which is never held whole and is formatted on all cores.

use rayon::prelude::*;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::value::to_raw_value;

/// How many rows are formatted before they are written.
const STRETCH: usize = 8192;

/// Serialises as the array of `row` for each of `items`.
pub struct Rows<Items, Row> {
    pub items: Items,
    pub row: Row,
}

impl<Items, Iter, Row, Value> Serialize for Rows<Items, Row>
where
    Items: Fn() -> Iter,
    Iter: Iterator<Item: Send>,
    Row: Fn(Iter::Item) -> Value + Sync,
    Value: Serialize,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut array, mut items, row) = (serializer.serialize_seq(None)?, (self.items)(), &self.row);
        loop {
            let stretch: Vec<_> = items.by_ref().take(STRETCH).collect();
            if stretch.is_empty() {
                return array.end();
            }
            let formatted: Vec<_> =
                stretch.into_par_iter().with_min_len(256).map(|item| to_raw_value(&row(item))).collect();
            formatted.into_iter().try_for_each(|json| array.serialize_element(&json.map_err(Error::custom)?))?;
        }
    }
}
