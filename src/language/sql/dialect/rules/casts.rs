//! CAST, `::`, CONVERT and typed literals.

use std::ops::Range;

use super::super::date_codes;
use super::super::expression::{Sql, iso_moment};
use super::super::rewriter::Rewriter;
use super::super::speller::dates;
use super::super::value_type::Type;
use super::super::vocabulary::{self, Families, IDIOMS};
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;

/// A cast to a string type shorter than this is taken to be meant to cut.
const SHORT_TEXT: i64 = 20;
/// SQL Server's numbered date styles.
const STYLES: [(i64, &str); 14] = [
    (8, "%T"),
    (20, "%F %T"),
    (23, "%F"),
    (24, "%T"),
    (101, "%m/%d/%Y"),
    (102, "%Y.%m.%d"),
    (103, "%d/%m/%Y"),
    (104, "%d.%m.%Y"),
    (105, "%d-%m-%Y"),
    (108, "%T"),
    (110, "%m-%d-%Y"),
    (111, "%Y/%m/%d"),
    (112, "%Y%m%d"),
    (120, "%F %T"),
];

pub struct TypeName {
    key: &'static str,
    families: Families,
    kind: &'static str,
    sizes: Vec<i64>,
}

impl Rewriter<'_> {
    pub fn type_name(&self, span: Range<usize>) -> Option<TypeName> {
        let (mut words, mut sizes) = (Vec::new(), Vec::new());
        for word in span
            .map(|at| self.tokens.key(at))
            .filter(|word| !matches!(*word, "(" | ")" | ","))
        {
            match word.parse() {
                Ok(size) => sizes.push(size),
                Err(_) => words.push(word),
            }
        }
        let name = match words.as_slice() {
            [sign @ ("signed" | "unsigned"), _] => (*sign).to_owned(),
            ["timestamp", "without", "time", "zone"] => "timestamp".to_owned(),
            _ => words.join("-"),
        };
        let sized = if sizes.is_empty() {
            None
        } else {
            IDIOMS.types.get_key_value(&format!("{name}/n"))
        };
        let (key, (families, kind)) = sized.or_else(|| IDIOMS.types.get_key_value(&name))?;
        Some(TypeName {
            key,
            families: *families,
            kind,
            sizes,
        })
    }

    pub fn double_colon(&mut self, cast: &Node) -> Option<Sql> {
        let [value, kind] = cast.children.as_slice() else {
            return None;
        };
        if self.analysis.interval(cast).is_some() {
            return None;
        }
        let taken = self.check_form("double-colon");
        self.cast(value, kind.span.clone(), !taken)
    }

    /// With `forced`, the syntax is foreign, so that the result is a cast in any case.
    pub fn cast(&mut self, value: &Node, written: Range<usize>, forced: bool) -> Option<Sql> {
        let plain = |this: &Self| {
            if !forced {
                return None;
            }
            let (value, kind) = (this.sql(value).text, this.tokens.slice(written.clone()));
            Some(Sql::new(format!("CAST({value} AS {kind})"), Type::Unknown))
        };
        let Some(name) = self.type_name(written.clone()) else {
            return plain(self);
        };
        let by_colons = self.tokens.before(written.start) == "::";
        if by_colons && name.key == "char" && !forced {
            return None;
        }
        // The lists tell `char` from `char/n`, so the count is not left out here.
        let key = format!("cast-{}", name.key.replace("/n", "-n"));
        let cuts = name.kind == "text" && name.sizes.first().is_some_and(|size| *size < SHORT_TEXT);
        let keeps_fraction =
            by_colons || self.analysis.source_has("unscaled-numeric") == Some(true);
        let taken = (vocabulary::has(self.target.dialect, &key, name.families)
            || self.target.tries_first(&key))
            && (!cuts || self.target.accepts("cast-cuts"))
            && !(name.kind == "number"
                && keeps_fraction
                && !self.target.accepts("unscaled-numeric"));
        // Where DATE holds a time of day, two casts to it are how a difference in days is written.
        let subtracted = self.parent().is_some_and(|parent| {
            parent.kind == NodeKind::Infix && self.tokens.key(parent.head.start) == "-"
        });
        let taken = taken
            || (name.kind == "date"
                && subtracted
                && !by_colons
                && (!self.is_translating || self.analysis.source_has("timed-dates") == Some(true))
                && self.target.supports("difference-in-days"));
        self.note_idiom(&key, name.families, taken);
        let mut truncates = name.kind != "rounded" && self.analysis.as_meant("cast-truncates");
        let mut differs = false;
        if name.kind == "int"
            && matches!(self.analysis.type_of(value), Type::Decimal | Type::Float)
            && !self.analysis.is_whole(value)
        {
            truncates &= !forced;
            differs = truncates != self.target.supports("cast-truncates");
            if !forced
                && (truncates || !by_colons)
                && self.analysis.source_has("cast-truncates").is_none()
            {
                let verb = if truncates {
                    "drops the fraction"
                } else {
                    "rounds"
                };
                self.findings.warn(format!(
                    "A cast to an integer {verb} on this database, unlike on some. ROUND or \
                     FLOOR is explicit."
                ));
            }
        }
        let undoes_cast =
            name.kind == "date" && self.draft.is_changed(value) && self.sql(value).date.is_some();
        if taken && !differs && !forced && !undoes_cast {
            return None;
        }
        let rewrite = self
            .converted(self.sql(value), &name, truncates)
            .or_else(|| plain(self));
        self.findings.or_untranslated(name.key, rewrite)
    }

    /// Where FLOOR and its kin give a float, its text would end in `.0`.
    pub fn fit_whole_number(&mut self, node: &Node) {
        if node.kind != NodeKind::Call
            || !self.is_translating
            || !self.target.supports("whole-floats")
        {
            return;
        }
        let is_rounded = match node.arguments() {
            [_] => listed("floor ceil ceiling round trunc", self.key(node)),
            [_, places] => {
                listed("round trunc truncate", self.key(node))
                    && self.sql(places).as_int() == Some(0)
            }
            _ => false,
        };
        let computes = |holder: &&&Node| {
            holder.kind == NodeKind::Group
                || (holder.kind == NodeKind::Infix
                    && listed("+ - *", self.tokens.key(holder.head.start)))
        };
        let holder = self.ancestors.iter().rfind(|holder| !computes(holder));
        if is_rounded
            && !self.analysis.type_of(node).is_moment()
            && self.analysis.source_has("whole-floats") == Some(false)
            && holder.is_some_and(|holder| {
                holder.kind != NodeKind::Case && self.analysis.type_of(holder) == Type::Text
            })
            && let Some(whole) = self.speller.apply("whole_part", &[self.sql(node)])
        {
            self.replace(node, whole);
        }
    }

    fn converted(&self, value: Sql, name: &TypeName, truncates: bool) -> Option<Sql> {
        let speller = &self.speller;
        let value = match value.kind {
            Type::Bool | Type::Condition if !matches!(name.kind, "bool" | "text") => {
                speller.apply("flag", &[value])?
            }
            _ => value,
        };
        let size = |position: usize| Sql::int(name.sizes.get(position).copied().unwrap_or(0));
        let operation = match name.kind {
            "int" | "rounded" if value.kind == Type::Int => return Some(value),
            "int" if truncates && value.kind != Type::Text => "whole_part",
            "int" | "rounded" => "to_int",
            "decimal" => return speller.apply("to_decimal", &[value, size(0), size(1)]),
            "number" => "to_number",
            "float" => "to_float",
            "text"
                if value.kind.is_truth()
                    && self.analysis.source_has("truth-as-words") == Some(true) =>
            {
                let words = "CASE WHEN {0} THEN 'true' WHEN NOT {0} THEN 'false' END";
                return Some(speller.fill(words, &[value])?.of(Type::Text));
            }
            "text" => {
                let may_be_longer = name
                    .sizes
                    .first()
                    .is_some_and(|size| *size < SHORT_TEXT || value.kind == Type::Text);
                let text = if value.kind == Type::Text {
                    value
                } else {
                    speller.apply("to_text", &[value])?
                };
                return if may_be_longer {
                    speller.apply("left", &[text, size(0)])
                } else {
                    Some(text)
                };
            }
            "date" => return speller.coerce(&value, "date"),
            "timestamp"
                if value.kind == Type::Unknown
                    || (value.kind == Type::Text && value.constant.is_none()) =>
            {
                "to_timestamp"
            }
            "timestamp" => return speller.coerce(&value, "timestamp"),
            "time" => "to_time",
            "bool" if value.kind.is_truth() => return Some(value),
            "bool" if value.kind == Type::Int => {
                return speller.fill("@truth(@flag(@condition({0} <> 0)))", &[value]);
            }
            _ => return None,
        };
        speller.apply(operation, &[value])
    }

    pub fn convert(&mut self, call: &Node) -> Option<Sql> {
        let nodes = call.arguments();
        let first = self.type_name(nodes[0].span.clone());
        let type_first = first.is_some();
        let name = match first {
            Some(name) => name,
            None if nodes.len() == 2 => self.type_name(nodes[1].span.clone())?,
            None => return None,
        };
        let mut value = self.sql(&nodes[usize::from(type_first)]);
        if let Some(style) = nodes.get(2) {
            let short =
                name.kind == "text" && name.sizes.first().is_some_and(|size| *size < SHORT_TEXT);
            let codes = match self.sql(style).as_int()? {
                21 | 25 | 121 if short => "%F %T",
                126 | 127 if short => "%FT%T",
                style => STYLES.iter().find(|(number, _)| *number == style)?.1,
            };
            let pieces = date_codes::read(codes, date_codes::MYSQL)?;
            value = match (name.kind, value.kind) {
                ("text", _) => dates::format(&self.speller, &value, &pieces)?,
                ("date" | "timestamp", Type::Text) if !codes.starts_with("%F") => {
                    dates::parse(&self.speller, &value, &pieces)?
                }
                _ => value,
            };
        }
        self.converted(value, &name, type_first)
    }

    /// `DATE '…'` and `TIMESTAMP '…'`.
    pub fn typed_text(&mut self, node: &Node) -> Option<Sql> {
        let (form, wanted) = match self.key(node) {
            "date" => ("typed-date", "date"),
            "timestamp" | "datetime" => ("typed-timestamp", "timestamp"),
            _ => return None,
        };
        let text = self.tokens.unquoted(node.span.start + 1);
        if self.check_form(form)
            && self.key(node) != "datetime"
            && (text.len() > 10 || wanted == "date" || !self.is_translating)
        {
            return None;
        }
        iso_moment(&text)?;
        self.speller.coerce(&self.speller.string(&text), wanted)
    }
}
