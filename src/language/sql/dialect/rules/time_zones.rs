//! `CONVERT_TZ` and `AT TIME ZONE`.

use super::super::expression::Sql;
use super::super::rewriter::Rewriter;
use crate::language::sql::tree::{Node, NodeKind};

enum Zone {
    /// Seconds east of UTC.
    Offset(i64),
    Named(String),
}

impl Zone {
    fn read(text: &str) -> Option<Self> {
        let text = text.trim();
        if ["utc", "gmt", "z", "etc/utc"]
            .iter()
            .any(|name| text.eq_ignore_ascii_case(name))
        {
            return Some(Self::Offset(0));
        }
        // Abbreviations such as CST, and Windows' names, are not the same on all engines.
        if text.contains('/') {
            return Some(Self::Named(text.to_owned()));
        }
        let sign = match text.get(..1)? {
            "+" => 1,
            "-" => -1,
            _ => return None,
        };
        let (hours, minutes) = text[1..].split_once(':')?;
        let minutes =
            i64::from(hours.parse::<u8>().ok()?) * 60 + i64::from(minutes.parse::<u8>().ok()?);
        Some(Self::Offset(sign * minutes * 60))
    }
}

impl Rewriter<'_> {
    /// MySQL's `CONVERT_TZ(moment, from, to)`.
    pub fn convert_tz(&mut self, call: &Node) -> Option<Sql> {
        let [moment, from, to] = call.arguments() else {
            return None;
        };
        let (from, to) = (
            Zone::read(&self.constant(from)?)?,
            Zone::read(&self.constant(to)?)?,
        );
        self.convert_zone(self.sql(moment), from, to)
    }

    /// `moment AT TIME ZONE a AT TIME ZONE b` converts from one zone to the other. With one zone,
    /// the moment is read in the session's.
    pub fn at_time_zone(&mut self, node: &Node) -> Option<Sql> {
        let is_zoned =
            |node: &Node| node.kind == NodeKind::Infix && self.tokens.key(node.head.start) == "at";
        let (is_inner, inner) = (
            self.parent().is_some_and(is_zoned),
            node.children[0].unwrapped(),
        );
        let converts = is_zoned(inner);
        if self.check_form("at-time-zone") || is_inner {
            return None;
        }
        let translation = if converts {
            self.between_zones(inner, node)
        } else {
            self.in_zone(node)
        };
        self.findings.or_untranslated("at time zone", translation)
    }

    fn between_zones(&mut self, inner: &Node, outer: &Node) -> Option<Sql> {
        let (from, to) = (self.zone_after(inner)?, self.zone_after(outer)?);
        self.convert_zone(self.sql(&inner.children[0]), from, to)
    }

    fn in_zone(&mut self, node: &Node) -> Option<Sql> {
        let template = "@add_seconds('1970-01-01 00:00:00', @unix_time({0}))";
        let utc = self
            .speller
            .fill(template, &[self.sql(&node.children[0])])?;
        self.findings.warn(
            "AT TIME ZONE took its value for a moment in the session's time zone, and gave the \
             local time in the named one.",
        );
        self.convert_zone(utc, Zone::Offset(0), self.zone_after(node)?)
    }

    /// PostgreSQL reads `AT TIME ZONE '+08:00'` as west of UTC and Oracle as east, so it has no one
    /// meaning.
    fn zone_after(&self, node: &Node) -> Option<Zone> {
        match Zone::read(&self.constant(&node.children[1])?)? {
            Zone::Offset(seconds) if seconds != 0 => None,
            zone => Some(zone),
        }
    }

    fn convert_zone(&mut self, moment: Sql, from: Zone, to: Zone) -> Option<Sql> {
        let speller = &self.speller;
        let shift = |moment: Sql, seconds: i64| match seconds {
            0 => speller.coerce(&moment, "timestamp"),
            _ => speller.apply("add_seconds", &[moment, Sql::int(seconds)]),
        };
        let by_name = |moment: Sql, from: &str, to: &str| {
            speller.apply(
                "convert_zone",
                &[moment, speller.string(from), speller.string(to)],
            )
        };
        let converted = match (from, to) {
            (Zone::Offset(from), Zone::Offset(to)) => return shift(moment, to - from),
            (Zone::Offset(from), Zone::Named(to)) => by_name(shift(moment, -from)?, "UTC", &to)?,
            (Zone::Named(from), Zone::Offset(to)) => shift(by_name(moment, &from, "UTC")?, to)?,
            (Zone::Named(from), Zone::Named(to)) => by_name(moment, &from, &to)?,
        };
        if self.target.supports("optional-zone-names") {
            self.findings.warn(
                "A named time zone gives NULL on this database unless its time \
                zone tables are loaded.",
            );
        }
        Some(converted)
    }
}
