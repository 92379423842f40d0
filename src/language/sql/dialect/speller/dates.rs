//! Formats and parses dates, with the engine's own codes where it has them.

use super::super::date_codes::Piece;
use super::super::expression::Sql;
use super::super::value_type::Type;
use super::super::vocabulary::IDIOMS;
use super::Speller;
use crate::profile::dialect::FormatStyle;

/// Sets the name of a format's field apart from those of operations.
pub const FORMAT_CODE: &str = "formats.";

fn code<'a>(speller: &Speller<'a>, field: &str) -> Option<&'a String> {
    speller
        .dialect
        .formats
        .get(field)
        .filter(|code| !code.is_empty())
}

/// The format in the engine's own codes, if it has one for each field.
pub fn spell(speller: &Speller<'_>, pieces: &[Piece]) -> Option<Sql> {
    let mut format = String::new();
    for piece in pieces {
        let text = match piece {
            Piece::Text(text) => text,
            Piece::Field(field) => {
                format.push_str(code(speller, field)?);
                let name = format!("{FORMAT_CODE}{field}");
                speller.used.borrow_mut().insert(name);
                continue;
            }
            Piece::Shaped(..) => return None,
        };
        match speller.dialect.format_style {
            FormatStyle::Percent => format.push_str(&text.replace('%', "%%")),
            _ if text.chars().all(|c| " -/:.,".contains(c)) => format.push_str(text),
            FormatStyle::DoubleQuotes if text.contains(['"', '\\']) => return None,
            FormatStyle::DoubleQuotes => format.push_str(&format!("\"{text}\"")),
            FormatStyle::SingleQuotes => {
                format.push_str(&format!("'{}'", text.replace('\'', "''")))
            }
            FormatStyle::Backslashes => format.extend(text.chars().flat_map(|c| ['\\', c])),
        }
    }
    Some(speller.string(&format))
}

/// Runs of fields that the engine has codes for are formatted together; the others are computed.
pub fn format(speller: &Speller<'_>, moment: &Sql, pieces: &[Piece]) -> Option<Sql> {
    let moment = speller.coerce(moment, "moment")?;
    let has_codes = speller
        .dialect
        .spell
        .get("format_date")
        .and_then(|own| own.template(moment.kind.name()))
        .is_some();
    let is_coded = |piece: &Piece| match piece {
        Piece::Text(_) => has_codes,
        Piece::Field(field) => has_codes && code(speller, field).is_some(),
        Piece::Shaped(..) => false,
    };
    let mut parts = Vec::new();
    for run in pieces.chunk_by(|left, right| is_coded(left) && is_coded(right)) {
        parts.push(match run {
            [Piece::Text(text)] => speller.string(text),
            [Piece::Shaped(field, shape)] => speller
                .fill(shape, &[format(speller, &moment, &[Piece::Field(field)])?])?
                .of(Type::Text),
            [piece @ Piece::Field(field)] if !is_coded(piece) => {
                let template = IDIOMS
                    .fields
                    .get(*field)
                    .filter(|template| !template.is_empty())?;
                speller
                    .fill(template, std::slice::from_ref(&moment))?
                    .of(Type::Text)
            }
            _ => speller.apply("format_date", &[moment.clone(), spell(speller, run)?])?,
        });
    }
    if parts.len() == 1 {
        parts.pop()
    } else {
        speller.apply("concat", &parts)
    }
}

/// A date, or a timestamp if the format has a time of day.
pub fn parse(speller: &Speller<'_>, text: &Sql, pieces: &[Piece]) -> Option<Sql> {
    let unshaped = |piece: &Piece| match piece {
        Piece::Shaped(field, _) => Piece::Field(field),
        other => other.clone(),
    };
    let pieces: Vec<_> = pieces.iter().map(unshaped).collect();
    let timed = pieces
        .iter()
        .any(|piece| matches!(piece, Piece::Field(field) if field.contains("hour")));
    let has_day = pieces
        .iter()
        .any(|piece| matches!(piece, Piece::Field("day" | "plain_day")));
    let parsed = match &text.constant {
        Some(constant) => speller.moment(&parse_constant(constant, &pieces)?),
        // Engines fill in a missing day differently.
        None if !has_day => parse_by_place(speller, text, &pieces),
        None => spell(speller, &pieces)
            .and_then(|format| speller.apply("parse_date", &[text.clone(), format]))
            .or_else(|| parse_by_place(speller, text, &pieces)),
    }?;
    match (timed, &text.constant) {
        (false, Some(constant)) => speller.moment(parse_constant(constant, &pieces)?.get(..10)?),
        _ => speller.coerce(&parsed, if timed { "timestamp" } else { "date" }),
    }
}

fn parse_constant(text: &str, pieces: &[Piece]) -> Option<String> {
    let mut format = String::new();
    for piece in pieces {
        format.push_str(&match piece {
            Piece::Text(text) => text.replace('%', "%%"),
            Piece::Field(field) | Piece::Shaped(field, _) => {
                match field.trim_start_matches("plain_") {
                    "year" => "%Y",
                    "month" => "%m",
                    "day" => "%d",
                    "hour" => "%H",
                    "hour12" => "%I",
                    "minute" => "%M",
                    "second" => "%S",
                    "meridiem" => "%p",
                    "month_name" => "%B",
                    "short_month_name" => "%b",
                    _ => return None,
                }
                .to_owned()
            }
        });
    }
    let mut parts = jiff::fmt::strtime::parse(&format, text).ok()?;
    parts.set_day(parts.day().or(Some(1))).ok()?;
    Some(parts.to_datetime().ok()?.to_string())
}

/// Puts fields of a fixed width into ISO order.
fn parse_by_place(speller: &Speller<'_>, text: &Sql, pieces: &[Piece]) -> Option<Sql> {
    const ORDER: [(&str, &str, &str); 6] = [
        ("year", "", ""),
        ("month", "-", "01"),
        ("day", "-", "01"),
        ("hour", " ", "00"),
        ("minute", ":", "00"),
        ("second", ":", "00"),
    ];
    let (mut place, mut found) = (1, Vec::new());
    for piece in pieces {
        place += match piece {
            Piece::Text(text) => i64::try_from(text.chars().count()).ok()?,
            Piece::Field(field) if ORDER.iter().any(|(name, ..)| name == field) => {
                let width = if *field == "year" { 4 } else { 2 };
                found.push((
                    *field,
                    speller.apply(
                        "substring",
                        &[text.clone(), Sql::int(place), Sql::int(width)],
                    )?,
                ));
                width
            }
            _ => return None,
        };
    }
    let mut parts = Vec::new();
    for (name, before, default) in ORDER {
        match found.iter().find(|(field, _)| *field == name) {
            Some((_, part)) if before.is_empty() => parts.push(part.clone()),
            Some((_, part)) => parts.extend([speller.string(before), part.clone()]),
            None if default.is_empty() => return None,
            None => parts.push(speller.string(&format!("{before}{default}"))),
        }
    }
    speller.apply("to_timestamp", &[speller.apply("concat", &parts)?])
}
