//! The parameters that choose runs or builds.

use std::num::NonZeroU32;

use super::reply::Refusal;
use crate::model::parse_instant;
use crate::store::{Cursor, Filter};

pub type Pairs = Vec<(String, String)>;

const MAX_PAGE: u32 = 1000;

/// An unknown parameter is refused: ignoring it would answer another question than the one that was asked.
pub fn filter(pairs: &[(String, String)]) -> Result<Filter, Refusal> {
    let mut filter = Filter::default();
    for (name, value) in pairs {
        let instant =
            || parse_instant(value).map(|at| at.as_duration().as_secs_f64()).map_err(|error| bad(name, error));
        match (name.as_str(), name.parse()) {
            ("since", _) => filter.finished.start = instant()?,
            ("until", _) => filter.finished.end = instant()?,
            (_, Ok(column)) if filter.labels.iter().any(|&(known, _)| known == column) => {
                return Err(bad(name, "given twice"));
            }
            (_, Ok(column)) => filter.labels.push((column, value.clone())),
            _ => {
                return Err(bad(
                    name,
                    "no such parameter; try repo, suite, variant, branch, build, commit, since or until",
                ));
            }
        }
    }
    Ok(filter)
}

/// The filter that some of the parameters make.
pub fn filter_of(pairs: &[(String, String)], names: &[&str]) -> Result<Filter, Refusal> {
    filter(&Vec::from_iter(pairs.iter().filter(|(name, _)| names.contains(&name.as_str())).cloned()))
}

/// Refuses any other parameter, and any that is given twice.
pub fn allow_only(pairs: &[(String, String)], names: &[&str]) -> Result<(), Refusal> {
    for (at, (name, _)) in pairs.iter().enumerate() {
        if !names.contains(&name.as_str()) {
            return Err(bad(name, format_args!("no such parameter; this takes only {}", names.join(", "))));
        } else if pairs[..at].iter().any(|(earlier, _)| earlier == name) {
            return Err(bad(name, "given twice"));
        }
    }
    Ok(())
}

pub fn days(given: Option<&str>, default: u32, most: u32) -> Result<u32, Refusal> {
    let days = given.map_or(Some(default), |days| days.parse().ok()).filter(|days| (1..=most).contains(days));
    days.ok_or_else(|| bad("days", format_args!("must be from 1 to {most}")))
}

fn bad(name: &str, error: impl std::fmt::Display) -> Refusal {
    Refusal::bad_request(format!("{name}: {error}"))
}

/// One page of a list.
pub struct Listing {
    pub filter: Filter,
    pub limit: u32,
    /// The `next` of the page before.
    pub before: Option<Cursor>,
}

impl Listing {
    pub fn parse(pairs: Pairs, mut limit: u32) -> Result<Self, Refusal> {
        let (mut filter_pairs, mut before) = (Vec::new(), None);
        for (name, value) in pairs {
            match name.as_str() {
                "limit" => limit = value.parse::<NonZeroU32>().map_err(|error| bad(&name, error))?.get().min(MAX_PAGE),
                "before" => before = Some(Cursor::parse(&value).ok_or_else(|| bad(&name, "must be a reply's next"))?),
                _ => filter_pairs.push((name, value)),
            }
        }
        Ok(Self { filter: filter(&filter_pairs)?, limit, before })
    }
}
