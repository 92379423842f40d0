//! FILTER, percentiles, and aggregates that gather strings or arrays.

use super::super::expression::Sql;
use super::super::rewriter::Rewriter;
use super::super::value_type::Type;
use crate::language::sql::tokens::fold;
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;

const GATHERING: &str =
    "group_concat string_agg listagg wm_concat array_agg json_agg jsonb_agg json_arrayagg";
const PERCENTILES: &str = "median percentile_cont percentile_disc";
/// Aggregates that pass over NULL, so that a CASE can do FILTER's work.
const SKIP_NULL: &str = "count count_big sum avg min max total stddev stddev_pop stddev_samp \
    variance var_pop var_samp bool_and bool_or every median group_concat string_agg listagg \
    wm_concat";

pub fn is_aggregate(name: &str) -> bool {
    listed(SKIP_NULL, name)
}

impl<'a> Rewriter<'a> {
    pub fn fit_aggregate(&mut self, call: &Node) {
        let name = self.key(call);
        if let ("count", [first, .., last]) = (name, call.arguments())
            && !self.check_form("count-several")
        {
            // The length in front keeps ('ab', 'c') apart from ('a', 'bc').
            let parts = self.sqls(call.arguments()).into_iter();
            let parts = parts.map(|part| {
                self.speller
                    .fill("@concat(@length({0}), ':', {0})", &[part])
            });
            if let Some(joined) = parts
                .collect::<Option<Vec<_>>>()
                .and_then(|all| self.speller.apply("concat", &all))
            {
                self.draft
                    .replace_tokens(first.span.start..last.span.end, joined.text);
            }
        }
        if let ("avg", [value]) = (name, call.arguments()) {
            self.fit_average(value);
        }
        let (Some(filter), Some(value)) = (call.child(NodeKind::Filter), call.arguments().first())
        else {
            return;
        };
        if self.check_form("filter") {
            return;
        }
        if !is_aggregate(name) {
            return self.findings.note_untranslated("filter");
        }
        let Some(condition) = filter.children.first() else {
            return;
        };
        let counted = if value.kind == NodeKind::Star {
            Sql::int(1)
        } else {
            self.sql(value)
        };
        let text = format!(
            "CASE WHEN {} THEN {} END",
            self.sql(condition).text,
            counted.text
        );
        self.draft.replace_operand(
            value,
            Sql {
                atomic: true,
                ..Sql::new(text, counted.kind)
            },
        );
        self.draft.replace_tokens(filter.span.clone(), "");
    }

    fn fit_average(&mut self, value: &Node) {
        if self.target.supports("fixed-scale-average")
            && self.analysis.type_of(value) == Type::Decimal
        {
            self.findings.warn(
                "AVG of decimals keeps only their own places on this database. \
                Cast them to a float for more.",
            );
        }
        if !self.target.supports("integer-average") {
            if self.analysis.source_has("integer-average") == Some(true)
                && self.analysis.type_of(value) == Type::Int
            {
                self.findings.warn(
                    "AVG of integers keeps the fraction on this database, unlike on SQL Server.",
                );
            }
            return;
        }
        if self.target_type(value) != Type::Int {
            return;
        }
        if self.analysis.source_has("integer-average") == Some(false)
            && let Some(float) = self.speller.apply("to_float", &[self.sql(value)])
        {
            self.draft.replace_operand(value, float);
        } else {
            self.findings.warn(
                "AVG of integers drops the fraction on this database. Cast them \
                to a float to keep it.",
            );
        }
    }

    /// Whether the second argument of GROUP_CONCAT is SQLite's separator, and not more of MySQL's
    /// value.
    pub fn is_separator(&self, argument: &Node) -> bool {
        let by_default = self.analysis.as_meant("concat-separator");
        self.constant(argument).is_some()
            || by_default
            || (!argument.contains(NodeKind::Name) && !self.target.supports("count-several"))
    }

    pub fn string_agg(&self, call: &Node) -> Option<Sql> {
        let (speller, name) = (&self.speller, self.key(call));
        let mut values = self.sqls(call.arguments());
        let last = call.arguments().last()?;
        let separated = match name {
            "group_concat" => {
                self.tokens.before(last.span.start) == "separator"
                    || (values.len() == 2 && self.is_separator(last))
            }
            _ => values.len() == 2,
        };
        let separator = if separated {
            values.pop()?
        } else {
            speller.string(if name == "listagg" { "" } else { "," })
        };
        let separator = separator
            .constant
            .as_ref()
            .map_or(separator.clone(), |text| speller.string(text));
        let value = if values.len() == 1 {
            values.pop()?
        } else {
            speller.apply("concat", &values)?
        };
        self.gather("string_agg", call, value, separator)
    }

    /// Where the engine has no arrays, a JSON array stands in.
    pub fn array_agg(&mut self, call: &Node) -> Option<Sql> {
        let is_array = self.key(call) == "array_agg";
        if is_array
            && self.parent().is_some_and(|outer| {
                outer.kind == NodeKind::Call && self.key(outer) == "array_to_string"
            })
        {
            // `joined_array` translates the two together.
            return Some(self.sql(call));
        }
        // A CASE cannot do FILTER's work here, since NULLs are gathered too.
        if call.child(NodeKind::Filter).is_some() {
            return None;
        }
        let list = self.gather(
            "json_agg",
            call,
            self.sql(call.arguments().first()?),
            self.speller.string(","),
        )?;
        if is_array {
            self.findings
                .warn("ARRAY_AGG gave a JSON array, since this database has no arrays.");
        }
        Some(list)
    }

    /// `ARRAY_TO_STRING(ARRAY_AGG(x), separator)`.
    pub fn joined_array(&self, call: &Node) -> Option<Sql> {
        let [list, separator] = call.arguments() else {
            return None;
        };
        if list.child(NodeKind::Filter).is_some() && !self.target.accepts("filter") {
            return None;
        }
        self.gather(
            "string_agg",
            list,
            self.sql(list.arguments().first()?),
            self.sql(separator),
        )
    }

    /// `MEDIAN(x)`, and `PERCENTILE_CONT(p) WITHIN GROUP (ORDER BY x)` with its twin
    /// `PERCENTILE_DISC`.
    pub fn percentile(&self, call: &Node) -> Option<Sql> {
        let (name, argument) = (self.key(call), call.arguments().first()?);
        if name == "median" {
            // FILTER has become a CASE around the argument, unless the engine takes it.
            let is_plain = call.child(NodeKind::Filter).is_none() || !self.target.accepts("filter");
            if !is_plain || self.tokens.key(call.head.end + 1) == "distinct" {
                return None;
            }
            return self.speller.apply(
                "percentile_cont",
                &[self.sql(argument), Sql::new("0.5", Type::Decimal)],
            );
        }
        let [key] = call.child(NodeKind::OrderBy)?.children.as_slice() else {
            return None;
        };
        let mut fraction = self.sql(argument);
        let is_descending = !key.head.is_empty() && self.tokens.key(key.head.start) == "desc";
        if call.child(NodeKind::Filter).is_some()
            || argument.kind == NodeKind::Group
            || (is_descending && name == "percentile_disc")
        {
            return None;
        }
        if is_descending {
            fraction = self.speller.fill("1 - {0}", &[fraction])?;
        }
        self.speller
            .apply(name, &[self.sql(&key.children[0]), fraction])
    }

    /// Spells `operation`, or its `_distinct` or `_packed` form, with the call's ORDER BY, FILTER
    /// and OVER.
    fn gather(&self, operation: &str, call: &Node, mut value: Sql, separator: Sql) -> Option<Sql> {
        let speller = &self.speller;
        if let Some(filter) = call.child(NodeKind::Filter)
            && self.target.accepts("filter")
        {
            let kind = value.kind;
            value = speller
                .fill(
                    "CASE WHEN {0} THEN {1} END",
                    &[self.sql(filter.children.first()?), value],
                )?
                .of(kind);
        }
        let distinct = self.tokens.key(call.head.end + 1) == "distinct";
        let raw = |text: String| Sql {
            text,
            atomic: true,
            ..Sql::default()
        };
        let mut arguments = vec![value, separator];
        let order = call.child(NodeKind::OrderBy);
        let joined = if self.packs(call) {
            let keys = order.map_or(&[][..], |order| &order.children);
            let mut places = Vec::new();
            for (place, key) in (1..).zip(keys) {
                let packed = speller.apply("packed_key", &[Sql::int(place)])?;
                places.push(
                    format!("{} {}", packed.text, self.sort_order(key))
                        .trim_end()
                        .to_owned(),
                );
            }
            let keys: Vec<_> = keys
                .iter()
                .map(|key| self.draft.text(key.children[0].span.clone()))
                .collect();
            let or = |list: Vec<String>, none: &str| {
                raw(if list.is_empty() {
                    none.into()
                } else {
                    list.join(", ")
                })
            };
            arguments.extend([
                or(keys, "0"),
                or(places, "1"),
                raw(if distinct { "DISTINCT" } else { "ALL" }.into()),
            ]);
            speller.apply(&format!("{operation}_packed"), &arguments)?
        } else {
            arguments.extend(
                order.map(|order| raw(self.draft.text(order.span.start + 2..order.span.end))),
            );
            let operation = format!("{operation}{}", if distinct { "_distinct" } else { "" });
            let sorts = self
                .target
                .dialect
                .spell
                .get(&operation)?
                .template("text")?
                .contains("{2}");
            if order.is_some() && !sorts {
                return None;
            }
            speller.apply(&operation, &arguments)?
        };
        match call.child(NodeKind::Over) {
            Some(_) if self.packs(call) => None,
            Some(window) => Some(Sql::new(
                format!("{} {}", joined.text, self.draft.text(window.span.clone())),
                Type::Text,
            )),
            None => Some(joined),
        }
    }

    /// Whether the translation of this call needs its sort keys as plain values.
    pub fn takes_keys_apart(&self, call: &Node) -> bool {
        self.packs(call) || (call.kind == NodeKind::Call && listed(PERCENTILES, self.key(call)))
    }

    /// A sort key's direction, with the place of NULLs that the statement's family gives it.
    fn sort_order(&self, key: &Node) -> String {
        let written = self.tokens.slice(key.head.clone());
        if key.head.len() > 1 || self.analysis.source_has("nulls-sort-high") != Some(true) {
            written.to_owned()
        } else if written.eq_ignore_ascii_case("desc") {
            format!("{written} NULLS FIRST")
        } else {
            "ASC NULLS LAST".to_owned()
        }
    }

    /// Whether this call has its values gathered, then sorted and joined by a subquery.
    fn packs(&self, call: &Node) -> bool {
        let distinct = self.tokens.key(call.head.end + 1) == "distinct";
        let name = self.key(call);
        let sorts =
            listed(GATHERING, name) && (distinct || call.child(NodeKind::OrderBy).is_some());
        call.kind == NodeKind::Call
            && (sorts || listed(PERCENTILES, name))
            && !self.target.accepts("aggregate-order")
    }

    /// The subquery has columns of its own, such as `id`, which would capture a bare name.
    pub fn qualify_if_packed(&self, name: &Node) -> Option<Sql> {
        if name.span.len() > 1 || !self.is_translating {
            return None;
        }
        let select = self
            .ancestors
            .iter()
            .rposition(|node| node.kind == NodeKind::Select)?;
        if !self.ancestors[select..].iter().any(|node| self.packs(node)) {
            return None;
        }
        let sources = self.ancestors[select]
            .child(NodeKind::From)?
            .children
            .iter();
        let sources: Vec<_> = sources
            .filter(|source| matches!(source.kind, NodeKind::Table | NodeKind::Derived))
            .collect();
        let has_column = |source: &Node| {
            let written = self
                .analysis
                .lineage()?
                .tables
                .iter()
                .find(|mention| mention.node.span == source.span)?;
            let table = self
                .analysis
                .request
                .names
                .table(written.found.first()?)
                .ok()?;
            table
                .columns
                .iter()
                .find(|column| fold(&column.name) == self.tokens.folded(name.span.start))
                .map(drop)
        };
        let source = sources
            .iter()
            .find(|source| sources.len() == 1 || has_column(source).is_some())?;
        let qualifier = source.source_name()?;
        Some(Sql::new(
            format!(
                "{}.{}",
                self.tokens.text(qualifier),
                self.tokens.text(name.span.start)
            ),
            Type::Unknown,
        ))
    }
}
