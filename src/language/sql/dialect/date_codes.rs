//! Reads each family's date formats into text and named fields.

#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Text(String),
    Field(&'static str),
    /// A field inside a template, such as one that pads it.
    Shaped(&'static str, &'static str),
}

impl Piece {
    pub fn is_digits(&self) -> bool {
        match self {
            Self::Field(field) | Self::Shaped(field, _) => {
                !field.ends_with("name") && *field != "meridiem"
            }
            Self::Text(_) => false,
        }
    }
}

/// `code=field` pairs, the longer of two like codes first. A field in `<>` is short for other
/// codes.
#[derive(Clone, Copy)]
pub struct Codes(&'static str);

pub const MYSQL: Codes = Codes(
    "%Y=year %y=short_year %m=month %c=plain_month %d=day %e=plain_day %H=hour %k=plain_hour \
     %h=hour12 %I=hour12 %l=plain_hour12 %i=minute %s=second %S=second %f=microsecond \
     %p=meridiem %M=month_name %b=short_month_name %W=day_name %a=short_day_name %j=day_of_year \
     %w=weekday %v=iso_week %x=iso_year %U=sunday_week %T=<%H:%i:%s> %u=majority_week \
     %r=<%h:%i:%s_%p> %F=<%Y-%m-%d>",
);
pub const SQLITE: Codes = Codes(
    "%Y=year %m=month %d=day %H=hour %I=hour12 %M=minute %S=second %p=meridiem %j=day_of_year \
     %w=weekday %u=iso_weekday %W=monday_week %U=sunday_week %V=iso_week %G=iso_year %s=epoch \
     %F=<%Y-%m-%d> %T=<%H:%M:%S> %R=<%H:%M> %f=<%S.%L> %L=millisecond",
);
pub const DOT_NET: Codes = Codes(
    "yyyy=year yy=short_year MMMM=month_name MMM=short_month_name MM=month M=plain_month \
     dddd=day_name ddd=short_day_name dd=day d=plain_day HH=hour H=plain_hour hh=hour12 \
     h=plain_hour12 mm=minute ss=second ffffff=microsecond fff=millisecond tt=meridiem",
);
const ORACLE: Codes = Codes(
    "YYYY=year RRRR=year IYYY=iso_year YY=short_year MONTH=month_name MON=short_month_name \
     MM=month DDD=day_of_year DD=day DAY=day_name DY=short_day_name D=weekday_from_one HH24=hour \
     HH12=hour12 HH=hour12 MI=minute SSSS= SS=second FF6=microsecond US=microsecond \
     FF3=millisecond MS=millisecond AM=meridiem PM=meridiem IW=iso_week ID=iso_weekday \
     WW=week_of_year Q=quarter",
);

impl Codes {
    fn starting(self, text: &str) -> Option<(&'static str, &'static str)> {
        self.0
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='))
            .find(|(code, _)| text.starts_with(code))
    }
}

fn push_text(pieces: &mut Vec<Piece>, text: &str) {
    match pieces.last_mut() {
        Some(Piece::Text(last)) => last.push_str(text),
        _ => pieces.push(Piece::Text(text.to_owned())),
    }
}

/// `None` if the format has a code that is not known.
pub fn read(mut format: &str, codes: Codes) -> Option<Vec<Piece>> {
    let (mut pieces, by_percent) = (Vec::new(), codes.0.starts_with('%'));
    while let Some(next) = format.chars().next() {
        let mut length = next.len_utf8();
        match (codes.starting(format), next) {
            (Some((code, field)), _) => {
                length = code.len();
                match field.strip_prefix('<') {
                    Some(short) => {
                        pieces.extend(read(&short.trim_end_matches('>').replace('_', " "), codes)?)
                    }
                    None => pieces.push(Piece::Field(field)),
                }
            }
            (None, '%') if by_percent => {
                if !format.starts_with("%%") {
                    return None;
                }
                length = 2;
                push_text(&mut pieces, "%");
            }
            (None, '\'' | '"') if !by_percent => {
                length = format[1..].find(next)? + 2;
                push_text(&mut pieces, &format[1..length - 1]);
            }
            (None, _)
                if !by_percent
                    && (next.is_ascii_alphanumeric() || "\\#".contains(next))
                    && next != 'T' =>
            {
                return None;
            }
            _ => push_text(&mut pieces, &format[..length]),
        }
        format = &format[length..];
    }
    Some(pieces)
}

/// Oracle's and PostgreSQL's codes. FM drops padding: in Oracle until the next FM, in PostgreSQL
/// for one code.
pub fn read_oracle(format: &str, sticky_fill_mode: bool) -> Option<Vec<Piece>> {
    let (upper, mut at, mut unpadded, mut pieces) =
        (format.to_ascii_uppercase(), 0, false, Vec::new());
    while let Some(next) = format[at..].chars().next() {
        if upper[at..].starts_with("FM") {
            (unpadded, at) = (!unpadded, at + 2);
        } else if let Some((code, field)) = ORACLE.starting(&upper[at..]) {
            pieces.push(oracle_field(field, &format[at..at + code.len()], unpadded)?);
            (unpadded, at) = (unpadded && sticky_fill_mode, at + code.len());
        } else if next == '"' {
            let length = format[at + 1..].find('"')?;
            push_text(&mut pieces, &format[at + 1..=at + length]);
            at += length + 2;
        } else if next.is_ascii_alphabetic() || next == '9' {
            return None;
        } else {
            push_text(&mut pieces, next.encode_utf8(&mut [0; 4]));
            at += next.len_utf8();
        }
    }
    if pieces.iter().all(|piece| matches!(piece, Piece::Text(_))) {
        return None;
    }
    Some(pieces)
}

fn oracle_field(field: &'static str, written: &str, unpadded: bool) -> Option<Piece> {
    if field.ends_with("name") || field == "meridiem" {
        let padded = !unpadded && matches!(field, "month_name" | "day_name");
        let is_upper = |at: usize| written.as_bytes()[at].is_ascii_uppercase();
        let shape = match (is_upper(0), is_upper(1) && field != "meridiem", padded) {
            (true, false, false) => return Some(Piece::Field(field)),
            (true, false, true) => "@rpad({0}, 9, ' ')",
            (true, true, false) => "UPPER({0})",
            (true, true, true) => "@rpad(UPPER({0}), 9, ' ')",
            (false, _, false) => "LOWER({0})",
            (false, _, true) => "@rpad(LOWER({0}), 9, ' ')",
        };
        return Some(Piece::Shaped(field, shape));
    }
    Some(Piece::Field(match (field, unpadded) {
        ("", _) => return None,
        (_, false) | ("year" | "quarter" | "iso_year" | "iso_weekday" | "weekday_from_one", _) => {
            field
        }
        ("month", _) => "plain_month",
        ("day", _) => "plain_day",
        ("hour", _) => "plain_hour",
        ("hour12", _) => "plain_hour12",
        _ => return Some(Piece::Shaped(field, "@to_text(@to_int({0}))")),
    }))
}
