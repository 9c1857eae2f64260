//! What a row of the table is made of.

use strum::IntoStaticStr;

use super::Series;
use crate::model::Histogram;

/// A metric's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// A value.
    Gauge,
    /// A count since the server started.
    Counter,
    /// A classic histogram.
    Histogram,
}

/// What there is to know about a metric.
#[derive(Clone, Copy, Debug)]
pub struct Definition {
    /// Its name, the same by every path.
    pub name: &'static str,
    /// Its type.
    pub kind: Kind,
    /// Its labels, besides those that identify the run.
    pub labels: &'static [&'static str],
    /// What it measures.
    pub help: &'static str,
    /// How to read it.
    pub reading: &'static str,
}

impl Definition {
    /// Its OTLP unit. It is never `1`, for which Prometheus would append `_ratio` to the name.
    pub fn unit(&self) -> &'static str {
        let units = [("_seconds", "s"), ("_slots", "{slot}"), ("_tests", "{test}")];
        units.into_iter().find(|(suffix, _)| self.name.ends_with(suffix)).map_or("", |(_, unit)| unit)
    }
}

/// A definition, and how to take its samples from a source. An unknown value gives no sample.
pub(crate) struct Metric<Source> {
    pub about: Definition,
    pub read: for<'a> fn(&'a Source) -> Vec<Sample<'a>>,
}

pub(crate) struct Sample<'a> {
    /// A value for each of the definition's labels.
    pub labels: Vec<Option<&'a str>>,
    pub value: Value<'a>,
}

pub(crate) enum Value<'a> {
    Number(f64),
    Histogram(&'a Histogram),
}

impl<Source> Metric<Source> {
    /// How many series a source gives. A histogram has one for each bucket, its sum and its count.
    pub fn series_count(&self, source: &Source) -> usize {
        let count = |sample: Sample| match sample.value {
            Value::Number(_) => 1,
            Value::Histogram(histogram) => histogram.buckets.len() + 2,
        };
        (self.read)(source).into_iter().map(count).sum()
    }

    /// Each sample, with all its labels: those of the source, then its own.
    pub fn samples<'a>(
        &'a self,
        series: &'a Series<Source>,
    ) -> impl Iterator<Item = (impl Iterator<Item = (&'a str, &'a str)>, Value<'a>)> {
        (self.read)(series.source).into_iter().map(|sample| {
            let own = self.about.labels.iter().zip(sample.labels).filter_map(|(&name, value)| Some((name, value?)));
            (series.labels.iter().map(|(name, value)| (*name, &**value)).chain(own), sample.value)
        })
    }
}
