//! Dates along an axis, as days since 1970.

use jiff::civil::{Date, DateTime, date};
use jiff::{SignedDuration, Span, ToSpan};

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const SECONDS_IN_A_DAY: f64 = 86_400.0;

/// Takes a month, a date or a timestamp.
pub fn days(text: &str) -> Option<f64> {
    let moment = match text.len() {
        _ if text.as_bytes().get(4) != Some(&b'-') => return None,
        7 => format!("{text}-01").parse::<Date>().ok()?.into(),
        _ => text.trim_end_matches('Z').parse::<DateTime>().ok()?,
    };
    Some(since_epoch(moment))
}

fn since_epoch(moment: DateTime) -> f64 {
    moment.duration_since(EPOCH).as_secs_f64() / SECONDS_IN_A_DAY
}

fn moment(days: f64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_secs(
        (days * SECONDS_IN_A_DAY).round() as i64
    ))
}

/// The step of a regular series, by which a missing period can be told. The positions are in order.
pub fn usual_step(positions: &[f64]) -> Option<f64> {
    let steps: Vec<_> = positions.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let least = steps.iter().copied().reduce(f64::min)?;
    // Months differ in length by a tenth.
    let regular = steps.iter().filter(|step| **step < least * 1.15).count();
    if regular * 2 < steps.len() {
        return None;
    }
    Some(least)
}

pub fn has_gap(positions: &[f64]) -> bool {
    usual_step(positions).is_some_and(|step| {
        positions
            .windows(2)
            .any(|pair| pair[1] - pair[0] > step * 1.5)
    })
}

/// At most `most` round moments across the positions, which are in order, with their labels.
pub fn ticks(positions: &[f64], most: usize) -> Vec<(f64, String)> {
    let (Some(low), Some(high)) = (positions.first(), positions.last()) else {
        return Vec::new();
    };
    let finest = usual_step(positions).unwrap_or(0.0);
    let minutes = [1, 5, 15, 30, 60, 180, 360, 720]
        .map(|count| (count.minutes(), f64::from(count) / 1440.0, "%m-%d %H:%M"));
    let days = [1, 2, 7, 14].map(|count| (count.days(), f64::from(count), "%Y-%m-%d"));
    let months = [1, 2, 3, 6].map(|count| (count.months(), f64::from(count) * 31.0, "%Y-%m"));
    let years = [1, 2, 5, 10, 20, 50, 100, 500, 2000]
        .map(|count| (count.years(), f64::from(count) * 366.0, "%Y"));
    let mut steps = minutes.into_iter().chain(days).chain(months).chain(years);
    let fits = |(_, length, _): &(Span, f64, &str)| {
        high > low && *length >= finest && (high - low) / length < most as f64
    };
    let Some((step, length, pattern)) = steps.find(fits) else {
        return vec![(*low, moment(*low).date().to_string())];
    };
    let first = moment(*low).date();
    let start = if length > 31.0 {
        first.first_of_year()
    } else if length > 14.0 {
        first.first_of_month()
    } else {
        first
    };
    let all = DateTime::from(start)
        .series(step)
        .map(|at| (since_epoch(at), at.strftime(pattern).to_string()));
    all.skip_while(|(at, _)| at < low)
        .take_while(|(at, _)| at <= high)
        .collect()
}
