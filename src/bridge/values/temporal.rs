//! Dates and times are rewritten as text, never converted, so that no zone can shift them.

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};

/// The ISO 8601 form of a date, time or timestamp; `None` for text that has none.
pub fn standard(text: &str) -> Option<String> {
    if !text.is_ascii() {
        return None;
    }
    if !has_shape(text, "0000-00-00") {
        return time(text);
    }
    let (date, rest) = text.split_at(10);
    if &date[5..7] == "00" || &date[8..] == "00" {
        return None;
    }
    Some([date, "T", &time(rest.strip_prefix([' ', 'T'])?)?].concat())
}

fn time(text: &str) -> Option<String> {
    if has_shape(text, "0:00:00") {
        return time(&format!("0{text}"));
    }
    if !has_shape(text, "00:00:00") || &text[..2] > "23" {
        return None;
    }
    let (clock, rest) = text.split_at(8);
    let digits = rest.strip_prefix('.').map_or(0, |digits| {
        1 + digits.bytes().take_while(u8::is_ascii_digit).count()
    });
    let (fraction, zone) = rest.split_at(digits);
    Some(
        [
            clock,
            fraction.trim_end_matches('0').trim_end_matches('.'),
            &offset(zone.trim_start())?,
        ]
        .concat(),
    )
}

fn offset(text: &str) -> Option<String> {
    let digits = match text {
        "" => return Some(String::new()),
        "Z" | "UTC" => return Some("+00:00".into()),
        _ => text.strip_prefix(['+', '-'])?,
    };
    let is = |shape: &str| digits.len() == shape.len() && has_shape(digits, shape);
    match digits.len() {
        2 if is("00") => Some(format!("{text}:00")),
        4 if is("0000") => Some(format!("{}:{}", &text[..3], &text[3..])),
        4 if is("0:00") => Some(format!("{}0{digits}", &text[..1])),
        _ if is("00:00") || is("00:00:00") => Some(text.to_owned()),
        _ => None,
    }
}

/// Whether the text starts like `shape`, in which a zero stands for any digit.
fn has_shape(text: &str, shape: &str) -> bool {
    let fits = |(own, wanted): (u8, u8)| {
        if wanted == b'0' {
            own.is_ascii_digit()
        } else {
            own == wanted
        }
    };
    text.len() >= shape.len() && text.bytes().zip(shape.bytes()).all(fits)
}

/// Adds the offset that a wall clock has in `zone`. In the hour that a zone repeats, it has two: then `None`.
pub fn with_offset(wall_clock: &str, zone: &TimeZone) -> Option<String> {
    match missing_offset(wall_clock, zone)? {
        AmbiguousOffset::Unambiguous { offset } => Some(format!("{wall_clock}{offset}")),
        _ => None,
    }
}

/// Whether a wall clock with no offset could be either of two instants in `zone`.
pub(crate) fn is_in_repeated_hour(wall_clock: &str, zone: &TimeZone) -> bool {
    matches!(
        missing_offset(wall_clock, zone),
        Some(AmbiguousOffset::Fold { .. })
    )
}

fn missing_offset(wall_clock: &str, zone: &TimeZone) -> Option<AmbiguousOffset> {
    if wall_clock.get(10..)?.contains(['+', '-']) {
        return None;
    }
    let clock: DateTime = wall_clock.parse().ok()?;
    Some(zone.to_ambiguous_timestamp(clock).offset())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standard_forms() {
        let cases = [
            ("1988-04-17 02:30:00.123456", "1988-04-17T02:30:00.123456"),
            ("2024-02-29 10:00:00.0", "2024-02-29T10:00:00"),
            ("2024-02-29 10:00:10+08", "2024-02-29T10:00:10+08:00"),
            (
                "2024-02-29 10:00:00.500 -0330",
                "2024-02-29T10:00:00.5-03:30",
            ),
            ("2024-02-29 10:00:00 +8:00", "2024-02-29T10:00:00+08:00"),
            (
                "1900-01-01 08:05:43+08:05:43",
                "1900-01-01T08:05:43+08:05:43",
            ),
            ("23:59:59.500000", "23:59:59.5"),
            ("10:00:00Z", "10:00:00+00:00"),
        ];
        for (given, written) in cases {
            assert_eq!(standard(given).as_deref(), Some(written));
        }
        for own in [
            "0000-00-00 00:00:00",
            "infinity",
            "-838:59:59",
            "24:00:00",
            "0044-03-15 12:00:00 BC",
            "二〇二四",
        ] {
            assert_eq!(standard(own), None);
        }
    }

    #[test]
    fn an_offset_is_added_only_where_it_is_certain() {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        assert_eq!(
            with_offset("2024-07-01 12:00:00", &berlin).as_deref(),
            Some("2024-07-01 12:00:00+02")
        );
        assert_eq!(with_offset("2024-10-27 02:30:00", &berlin), None);
        assert_eq!(with_offset("2024-07-01 12:00:00+05", &berlin), None);
        assert_eq!(with_offset("infinity", &berlin), None);
    }
}
