//! The builds' times as logarithms, so that a step of 10% is as high at any level, and the cuts that part them into levels.

use std::ops::Range;

use super::NOTABLE_SHARE;
use crate::model::median;

/// A level has at least this many builds. A shorter one is a bad hour.
pub const SHORTEST_LEVEL: usize = 15;
/// A level is judged by at most this many builds next to the cut.
const LONGEST_LEVEL: usize = 100;
/// Cuts are looked for between two windows of these lengths. The longer finds small steps in much noise, but later.
const WINDOWS: [usize; 2] = [20, 60];
/// Two levels differ if they are this many standard errors apart. Every build is a chance to be wrong, hence so many.
const SIGNIFICANT: f64 = 5.0;
/// A value counts as at most this many standard deviations from the median of so many around it.
const FURTHEST: f64 = 2.5;
const NEIGHBOURS: usize = 4;
/// No two builds take quite the same time.
const LEAST_NOISE: f64 = 0.002;
/// A place fits a cut nearly as well as the best if its squared error is within this many variances: a twentieth as likely.
const NEARLY_AS_WELL: f64 = 6.0;

pub struct Series {
    /// Running totals of the values, with outliers pulled in.
    sums: Vec<f64>,
}

/// The levels on the two sides of a cut.
#[derive(Clone)]
pub struct Cut {
    pub before: Range<usize>,
    pub after: Range<usize>,
}

impl Cut {
    /// The first place of the new level.
    pub fn at(&self) -> usize {
        self.after.start
    }

    fn new(from: usize, at: usize, to: usize) -> Self {
        Self { before: from.max(at.saturating_sub(LONGEST_LEVEL))..at, after: at..to.min(at + LONGEST_LEVEL) }
    }

    /// What the variance of one value is multiplied by, to give that of the difference between the levels.
    fn thinning(&self) -> f64 {
        1.0 / self.before.len() as f64 + 1.0 / self.after.len() as f64
    }
}

impl Series {
    pub fn of_seconds(seconds: impl Iterator<Item = f64>) -> Self {
        let logs = Vec::from_iter(seconds.map(f64::ln));
        let mut sums = vec![0.0];
        for start in (0..logs.len()).step_by(LONGEST_LEVEL) {
            let end = logs.len().min(start + LONGEST_LEVEL);
            let furthest = FURTHEST * noise_between_neighbours(&logs[start.saturating_sub(LONGEST_LEVEL)..end]);
            for at in start..end {
                let mut around = logs[at.saturating_sub(NEIGHBOURS)..logs.len().min(at + NEIGHBOURS + 1)].to_vec();
                let usual = median(&mut around).unwrap_or(logs[at]);
                sums.push(sums[at] + logs[at].clamp(usual - furthest, usual + furthest));
            }
        }
        Self { sums }
    }

    fn len(&self) -> usize {
        self.sums.len() - 1
    }

    pub fn mean(&self, places: &Range<usize>) -> f64 {
        (self.sums[places.end] - self.sums[places.start]) / places.len() as f64
    }

    pub fn height(&self, cut: &Cut) -> f64 {
        self.mean(&cut.after) - self.mean(&cut.before)
    }

    /// The variance of one value about its level, as blocks of so many show it. Unless the noise of one build is apart from
    /// that of the next, long blocks show more: runners are busy for hours at a time.
    fn variance(&self, cut: &Cut, block: usize) -> f64 {
        let (mut squares, mut freedom) = (0.0, 0);
        for level in [&cut.before, &cut.after] {
            let (mean, blocks) = (self.mean(level), level.len() / block);
            let starts = (0..blocks).map(|number| level.start + number * block);
            squares += starts.map(|start| (self.mean(&(start..start + block)) - mean).powi(2)).sum::<f64>();
            freedom += blocks.saturating_sub(1);
        }
        (block as f64 * squares / freedom.max(2) as f64).max(LEAST_NOISE.powi(2))
    }

    /// The standard error of a cut's height.
    pub fn error(&self, cut: &Cut) -> f64 {
        ([1, 5, 20].map(|block| self.variance(cut, block)).into_iter().fold(0.0, f64::max) * cut.thinning()).sqrt()
    }

    /// How far a cut is above the bar, as a factor. It is a step from 1 on.
    fn strength(&self, cut: &Cut) -> f64 {
        let (height, at) = (self.height(cut), cut.at());
        let close_by =
            Cut::new(cut.before.start.max(at.saturating_sub(WINDOWS[0])), at, cut.after.end.min(at + WINDOWS[0]));
        let bars = [
            cut.before.len().min(cut.after.len()) as f64 / SHORTEST_LEVEL as f64,
            height.abs() / NOTABLE_SHARE,
            height.abs() / (SIGNIFICANT * self.error(cut)),
            // A suite that grows steadily has two levels wherever it is cut, but half of a step's height is at the cut.
            2.0 * self.height(&close_by) / height,
        ];
        bars.into_iter().fold(f64::INFINITY, f64::min)
    }

    /// The squared error that a cut takes away.
    fn gain(&self, cut: &Cut) -> f64 {
        self.height(cut).powi(2) / cut.thinning()
    }

    /// The same stretch, cut at each place nearby.
    fn shifted(cut: &Cut) -> impl Iterator<Item = Cut> + use<> {
        let (from, at, to) = (cut.before.start, cut.at(), cut.after.end);
        let places = (from + 1).max(at.saturating_sub(WINDOWS[0]))..to.min(at + WINDOWS[0]);
        places.map(move |at| Cut { before: from..at, after: at..to })
    }

    /// The first and the last place at which the new level may have begun.
    pub fn doubt(&self, cut: &Cut) -> [usize; 2] {
        let least = self.gain(cut) - NEARLY_AS_WELL * self.variance(cut, 1);
        let fitting = Self::shifted(cut).filter(|other| self.gain(other) >= least).map(|other| other.at());
        fitting.fold([cut.at(); 2], |[first, last], at| [first.min(at), last.max(at)])
    }

    /// The places where two windows differ more than anywhere near.
    fn candidates(&self) -> Vec<usize> {
        let mut places: Vec<usize> = Vec::new();
        for window in WINDOWS {
            let between_windows = |at: usize| Cut::new(at.saturating_sub(window), at, self.len().min(at + window));
            let gains =
                Vec::from_iter((0..self.len()).map(|at| if at == 0 { 0.0 } else { self.gain(&between_windows(at)) }));
            let is_peak = |&at: &usize| {
                self.height(&between_windows(at)).abs() >= NOTABLE_SHARE
                    && (at.saturating_sub(window / 2)..self.len().min(at + window / 2))
                        .all(|near| gains[near] <= gains[at])
            };
            places.extend((1..self.len()).filter(is_peak));
        }
        places.sort_unstable();
        places.dedup();
        places
    }

    fn cut_among(&self, places: &[usize], number: usize) -> Cut {
        let from = number.checked_sub(1).map_or(0, |earlier| places[earlier]);
        Cut::new(from, places[number], places.get(number + 1).copied().unwrap_or(self.len()))
    }

    /// Too many cuts are made, and the weak ones taken out until all hold. Each that goes lengthens its neighbours'
    /// levels, and shows them the noise that it had hidden.
    pub fn cuts(&self) -> Vec<Cut> {
        let mut places = self.candidates();
        loop {
            for number in 0..places.len() {
                let best = Self::shifted(&self.cut_among(&places, number))
                    .max_by(|a, b| self.gain(a).total_cmp(&self.gain(b)));
                places[number] = best.map_or(places[number], |best| best.at());
            }
            let cuts = Vec::from_iter((0..places.len()).map(|number| self.cut_among(&places, number)));
            let holds = Vec::from_iter(cuts.iter().map(|cut| self.strength(cut) >= 1.0));
            if !holds.contains(&false) {
                return cuts;
            }
            // Of two neighbours that fail, the one that explains more may hold once the other has gone.
            let gains = Vec::from_iter(cuts.iter().map(|cut| self.gain(cut)));
            let is_weaker = |one: usize, other: usize| !holds[one] && (gains[one], one) < (gains[other], other);
            let has_weaker_neighbour = |number: usize| {
                (number.saturating_sub(1)..cuts.len().min(number + 2)).any(|other| is_weaker(other, number))
            };
            places = (0..cuts.len())
                .filter(|&number| holds[number] || has_weaker_neighbour(number))
                .map(|number| places[number])
                .collect();
        }
    }
}

/// The standard deviation of the noise, which neither steps nor outliers add to.
fn noise_between_neighbours(values: &[f64]) -> f64 {
    let mut differences = Vec::from_iter(values.array_windows().map(|[one, next]| (next - one).abs()));
    // For normal noise, the median of those is 0.95 standard deviations.
    (median(&mut differences).unwrap_or(0.0) / 0.95).max(LEAST_NOISE)
}
