//! The shards of a build. They run on different machines, so their timelines are never overlaid.

use std::collections::BTreeMap;

use super::account::{Account, Part};
use crate::model::{Summary, TargetSource};

/// One shard's place in its build.
#[derive(Clone, Debug, PartialEq)]
pub struct Shard<'a> {
    /// The run that stands for the shard.
    pub summary: &'a Summary,
    /// Its slots. A shard that ran nothing and has no known target takes its siblings'.
    pub slots: u32,
    /// Slot-seconds between its end and the longest shard's.
    pub skew: Option<f64>,
}

/// The runs that share a suite and a build. A figure is absent if any shard lacks times.
#[derive(Clone, Debug, PartialEq)]
pub struct Build<'a> {
    /// The suite's name.
    pub suite: &'a str,
    /// The `build` label.
    pub name: Option<&'a str>,
    /// The shards.
    pub shards: Vec<Shard<'a>>,
    /// How many runs were left out because their shard was run again.
    pub replaced: usize,
    /// The longest shard's duration.
    pub duration: Option<f64>,
    /// All active area over all slots times that duration.
    pub utilization: Option<f64>,
    /// The sum of the shards' skew.
    pub skew: Option<f64>,
    /// The shards' accounts together, with the skew.
    pub account: Option<Account>,
}

type Member<'a> = (&'a Summary, Option<&'a Account>);

/// Groups runs into builds. Of several runs with one `shard` label the newest counts; runs without one each count once.
pub fn builds<'a>(runs: impl IntoIterator<Item = Member<'a>>) -> Vec<Build<'a>> {
    let mut groups: BTreeMap<_, Vec<Member>> = BTreeMap::new();
    for member @ (summary, _) in runs {
        groups.entry((summary.labels.suite(), summary.labels.get("build"))).or_default().push(member);
    }
    groups.into_iter().map(|((suite, name), members)| build(suite, name, members)).collect()
}

fn build<'a>(suite: &'a str, name: Option<&'a str>, tries: Vec<Member<'a>>) -> Build<'a> {
    let (mut members, mut places) = (Vec::<Member>::new(), BTreeMap::new());
    for &member @ (summary, _) in &tries {
        let place = *places.entry(summary.labels.get("shard").ok_or(&summary.run_id)).or_insert(members.len());
        let age = |summary: &Summary| (summary.figures.finished_at, summary.fullness);
        match members.get_mut(place) {
            Some(older) if age(older.0) < age(summary) => *older = member,
            Some(_) => {}
            None => members.push(member),
        }
    }
    members.sort_by_key(|(summary, _)| summary.labels.get("shard").map(|shard| (shard.len(), shard)));

    let figures = || members.iter().map(|(summary, _)| &summary.figures);
    let duration = figures().try_fold(0.0, |longest: f64, figures| Some(longest.max(figures.duration()?)));
    let sibling_slots = figures().map(|figures| figures.target.slots).max().unwrap_or(1);
    let shard = |&(summary, _): &Member<'a>| {
        let figures = &summary.figures;
        let is_blank = figures.attempts.is_empty() && figures.target.source == TargetSource::Serial;
        let slots = if is_blank { sibling_slots } else { figures.target.slots };
        let skew = duration.zip(figures.duration()).map(|(longest, own)| f64::from(slots) * (longest - own));
        Shard { summary, slots, skew }
    };
    let shards: Vec<_> = members.iter().map(shard).collect();
    let skew: Option<f64> = shards.iter().map(|shard| shard.skew).sum();
    let area: f64 = figures().filter_map(|figures| Some(figures.concurrency.as_ref()?.area)).sum();
    let slots: f64 = shards.iter().map(|shard| f64::from(shard.slots)).sum();
    let account = skew.and_then(|skew| {
        let mut total = Account::default();
        total.add(Part::Skew, skew);
        for &(_, account) in &members {
            account?.parts.iter().for_each(|(&part, &slot_seconds)| total.add(part, slot_seconds));
        }
        Some(total)
    });
    let utilization = duration.filter(|&duration| duration > 0.0).map(|duration| area / (slots * duration));
    Build { suite, name, replaced: tries.len() - shards.len(), shards, duration, utilization, skew, account }
}
