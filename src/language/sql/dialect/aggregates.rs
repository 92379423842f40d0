//! FILTER, and aggregates that join strings.

use super::super::tokens::fold;
use super::super::tree::{Node, Part};
use super::super::words::listed;
use super::rewriter::Rewriter;
use super::spell::Sql;
use super::types::Type;

const JOINERS: &str = "group_concat string_agg listagg wm_concat";
/// Aggregates that pass over NULL, so that a CASE can do FILTER's work.
const SKIP_NULL: &str = "count count_big sum avg min max total stddev stddev_pop stddev_samp variance var_pop var_samp \
    bool_and bool_or every median group_concat string_agg listagg wm_concat";

pub fn is_aggregate(name: &str) -> bool {
    listed(SKIP_NULL, name)
}

impl<'a> Rewriter<'a> {
    pub fn fit_aggregate(&mut self, call: &Node) {
        let name = self.key(call);
        if let ("count", [first, .., last]) = (name, call.arguments())
            && !self.takes("count-several")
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
                self.put(first.span.start..last.span.end, joined.text);
            }
        }
        if let ("avg", [value]) = (name, call.arguments()) {
            self.fit_average(value);
        }
        let (Some(filter), Some(value)) = (call.child(Part::Filter), call.arguments().first())
        else {
            return;
        };
        if self.takes("filter")
            || self
                .or_stuck("filter", is_aggregate(name).then_some(()))
                .is_none()
        {
            return;
        }
        let Some(condition) = filter.children.first() else {
            return;
        };
        let counted = if value.part == Part::Star {
            Sql::int(1)
        } else {
            self.sql(value)
        };
        let text = format!(
            "CASE WHEN {} THEN {} END",
            self.sql(condition).text,
            counted.text
        );
        self.replace_operand(
            value,
            Sql {
                atomic: true,
                ..Sql::new(text, counted.kind)
            },
        );
        self.put(filter.span.clone(), "");
    }

    fn fit_average(&mut self, value: &Node) {
        if !self.has("integer-average") {
            if self.habit("integer-average") == Some(true) && self.type_of(value) == Type::Int {
                self.warn(
                    "AVG of integers keeps the fraction on this database, unlike on SQL Server.",
                );
            }
            return;
        }
        if self.kind(value) != Type::Int {
            return;
        }
        let keeps_fraction = self.habit("integer-average") == Some(false);
        match self.speller.apply("to_float", &[self.sql(value)]).filter(|_| keeps_fraction) {
            Some(float) => self.replace_operand(value, float),
            None => self.warn("AVG of integers drops the fraction on this database. Cast them to a float to keep it."),
        }
    }

    pub fn string_agg(&mut self, call: &Node) -> Option<Sql> {
        let (speller, name) = (&self.speller, self.key(call));
        let mut values = self.sqls(call.arguments());
        let last = call.arguments().last()?;
        let separated = match name {
            "group_concat" => {
                self.tokens.before(last.span.start) == "separator"
                    || (values.len() == 2 && values[1].constant.is_some())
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
        let mut value = if values.len() == 1 {
            values.pop()?
        } else {
            speller.apply("concat", &values)?
        };
        if let Some(filter) = call.child(Part::Filter).filter(|_| self.allows("filter")) {
            let kind = value.kind;
            value = speller
                .fill(
                    "CASE WHEN {0} THEN {1} END",
                    &[self.sql(filter.children.first()?), value],
                )?
                .of(kind);
        }
        let distinct = self.tokens.key(call.mark.end + 1) == "distinct";
        let raw = |text: String| Sql {
            text,
            atomic: true,
            ..Sql::default()
        };
        let mut arguments = vec![value, separator];
        let order = call.child(Part::OrderBy);
        let joined = if self.packs(call) {
            let keys = order.map_or(&[][..], |order| &order.children);
            let mut places = Vec::new();
            for (place, key) in (1..).zip(keys) {
                let packed = speller.apply("packed_key", &[Sql::int(place)])?;
                places.push(
                    format!("{} {}", packed.text, self.tokens.slice(key.mark.clone()))
                        .trim_end()
                        .to_owned(),
                );
            }
            let keys: Vec<_> = keys
                .iter()
                .map(|key| self.text(key.children[0].span.clone()))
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
            speller.apply("string_agg_packed", &arguments)?
        } else {
            arguments
                .extend(order.map(|order| raw(self.text(order.span.start + 2..order.span.end))));
            let operation = if distinct {
                "string_agg_distinct"
            } else {
                "string_agg"
            };
            let sorts = self
                .dialect
                .spell
                .get(operation)?
                .template("text")?
                .contains("{2}");
            speller
                .apply(operation, &arguments)
                .filter(|_| sorts || order.is_none())?
        };
        match call.child(Part::Over) {
            Some(_) if self.packs(call) => None,
            Some(window) => Some(Sql::new(
                format!("{} {}", joined.text, self.text(window.span.clone())),
                Type::Text,
            )),
            None => Some(joined),
        }
    }

    /// Whether this call has its values gathered, then sorted and joined by a subquery.
    fn packs(&self, call: &Node) -> bool {
        let distinct = self.tokens.key(call.mark.end + 1) == "distinct";
        call.part == Part::Call
            && (distinct || call.child(Part::OrderBy).is_some())
            && listed(JOINERS, self.key(call))
            && !self.allows("aggregate-order")
    }

    /// The subquery has columns of its own, such as `id`, which would capture a bare name.
    pub fn qualify_if_packed(&self, name: &Node) -> Option<Sql> {
        if name.span.len() > 1 || !self.thorough {
            return None;
        }
        let select = self
            .ancestors
            .iter()
            .rposition(|node| node.part == Part::Select)?;
        self.ancestors[select..]
            .iter()
            .any(|node| self.packs(node))
            .then_some(())?;
        let sources = self.ancestors[select].child(Part::From)?.children.iter();
        let sources: Vec<_> = sources
            .filter(|source| matches!(source.part, Part::Table | Part::Derived))
            .collect();
        let has_column = |source: &Node| {
            let written = self
                .lineage()?
                .tables
                .iter()
                .find(|mention| mention.node.span == source.span)?;
            let table = self.request.names.table(written.found.first()?).ok()?;
            table
                .columns
                .iter()
                .find(|column| fold(&column.name) == self.tokens.folded(name.span.start))
                .map(drop)
        };
        let source = sources
            .iter()
            .find(|source| sources.len() == 1 || has_column(source).is_some())?;
        let qualifier = source
            .alias
            .or((source.part == Part::Table).then(|| source.mark.end - 1))?;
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
