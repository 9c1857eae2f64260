//! Numbers as people read them.

/// A length of time to about three digits: `42 ms`, `4.78 s`, `12 min 05 s`.
pub fn span(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match seconds {
        0.0 => "0 s".into(),
        ..0.000_95 => format!("{:.0} µs", seconds * 1e6),
        ..0.0995 => format!("{:.0} ms", seconds * 1e3),
        ..9.995 => format!("{seconds:.2} s"),
        ..119.95 => format!("{seconds:.1} s"),
        ..3599.5 => format!("{} min {:02} s", whole / 60, whole % 60),
        _ => format!("{} h {:02} min", whole / 3600, whole / 60 % 60),
    }
}

/// An amount of slot time: `13.9 slot-s`.
pub fn slot_time(slot_seconds: f64) -> String {
    match slot_seconds {
        ..9.995 => format!("{slot_seconds:.2} slot-s"),
        ..999.5 => format!("{slot_seconds:.1} slot-s"),
        _ => counted(slot_seconds.round() as u64, "") + "slot-s",
    }
}

pub fn percent(ratio: f64) -> String {
    // Rounding must not turn a little into none, or nearly all into all.
    let decimals = usize::from((0.0005..0.01).contains(&ratio) || (0.99..0.9995).contains(&ratio));
    format!("{:.decimals$}%", ratio * 100.0)
}

/// To at most so many decimals.
pub fn decimal(number: f64, most: i32) -> String {
    rounded(number, most).to_string()
}

fn rounded(number: f64, decimals: i32) -> f64 {
    (number * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}

/// What a limit is given in.
#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Percent,
}

impl Unit {
    const FINEST: i32 = 9;

    /// A limit, as the user gave it.
    pub fn exactly(self, limit: f64) -> String {
        self.show(limit, Self::FINEST)
    }

    /// A figure with enough digits to show on which side of a limit it is.
    pub fn beside(self, figure: f64, limit: f64) -> String {
        let rounded = |number, decimals| rounded(self.scaled(number), decimals);
        let shows_side = |&decimals: &i32| {
            rounded(figure, decimals).partial_cmp(&rounded(limit, Self::FINEST)) == figure.partial_cmp(&limit)
        };
        let fewest = if matches!(self, Self::Percent) { 1 } else { 2 };
        self.show(figure, (fewest..Self::FINEST).find(shows_side).unwrap_or(Self::FINEST))
    }

    fn scaled(self, number: f64) -> f64 {
        if matches!(self, Self::Percent) { 100.0 * number } else { number }
    }

    fn show(self, number: f64, decimals: i32) -> String {
        decimal(self.scaled(number), decimals) + if matches!(self, Self::Percent) { "%" } else { " s" }
    }
}

/// A count: `20,000`.
pub fn number(count: impl TryInto<u64>) -> String {
    let mut digits = count.try_into().unwrap_or(0).to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// A count and its noun: `1 test`, `20,000 tests`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let digits = number(count);
    format!("{digits} {noun}{}", if digits == "1" || noun.is_empty() { "" } else { "s" })
}

/// A gain or a loss as a share: `+12%`.
pub fn signed_percent(change: f64) -> String {
    format!("{}{}", if change < 0.0 { "-" } else { "+" }, percent(change.abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        let spans = [0.0, 0.0004, 0.042, 4.781, 59.96, 725.0, 7300.0].map(span);
        assert_eq!(spans, ["0 s", "400 µs", "42 ms", "4.78 s", "60.0 s", "12 min 05 s", "2 h 01 min"]);
        assert_eq!([1, 999, 1_234_567].map(|n| counted(n, "test")), ["1 test", "999 tests", "1,234,567 tests"]);
        assert_eq!([0.004, 0.364, 0.997, 1.0].map(percent), ["0.4%", "36%", "99.7%", "100%"]);
    }

    #[test]
    fn a_limit_is_not_rounded_and_a_figure_stays_on_its_side_of_it() {
        let against = |unit: Unit, figure, limit| [unit.beside(figure, limit), unit.exactly(limit)];
        assert_eq!(against(Unit::Percent, 0.364_21, 0.365), ["36.4%", "36.5%"]);
        assert_eq!(against(Unit::Percent, 0.899_96, 0.9), ["89.996%", "90%"]);
        assert_eq!(against(Unit::Percent, 0.07, 0.07), ["7%", "7%"]);
        assert_eq!(against(Unit::Seconds, 125.004, 125.0), ["125.004 s", "125 s"]);
        assert_eq!(against(Unit::Seconds, 4.781, 0.125), ["4.78 s", "0.125 s"]);
    }
}
