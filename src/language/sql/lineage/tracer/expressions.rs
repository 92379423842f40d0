//! The slots that an expression reads, by resolving its names in the scopes around it.

use super::super::{Origin, Output, Relation, SlotId};
use super::Tracer;
use crate::language::sql::quoting::is_plain;
use crate::language::sql::table_reference::identifier;
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;
use crate::model::Result;

/// Words that stand where names do.
const NOT_COLUMNS: &str = "current_date current_time current_timestamp localtime localtimestamp \
    sysdate systimestamp current_user session_user user current_schema rownum level year quarter \
    month week day hour minute second millisecond microsecond epoch dow isodow doy isoyear \
    weekday dayofyear yy yyyy qq mm dd wk hh mi ss dw date datetime int integer signed unsigned \
    char utf8 utf8mb4 max";

impl<'t> Tracer<'_, 't> {
    /// Every column in sight, or those of the sources with this name.
    pub(super) fn everything(&mut self, name: Option<&str>) -> Result<Vec<SlotId>> {
        let sources = self.scopes.iter().flat_map(|scope| &scope.sources);
        let slots: Vec<_> = sources
            .filter(|source| name.is_none_or(|name| source.name == name))
            .flat_map(Relation::slots)
            .collect();
        self.lineage.reads_unnamed_columns = true;
        self.spend(slots.len())?;
        Ok(slots)
    }

    /// The slots whose values can show in this expression's value.
    pub(super) fn inputs(&mut self, node: &'t Node) -> Result<Vec<SlotId>> {
        let mut inputs = Vec::new();
        let read_unnamed_columns = self.lineage.reads_unnamed_columns;
        match node.kind {
            NodeKind::Name => inputs.push(self.name(node)?),
            NodeKind::Query => {
                let relation = self.relation(node)?;
                if self.tokens.before(node.span.start.wrapping_sub(1)) != "exists" {
                    self.read_by_position(&relation);
                }
                inputs.extend(relation.slots());
            }
            NodeKind::Star if node.head.is_empty() => inputs = self.everything(None)?,
            NodeKind::Star => {
                inputs = self.everything(Some(&self.tokens.folded(node.head.end - 1)))?
            }
            _ => {
                for child in &node.children {
                    inputs.extend(self.inputs(child)?);
                }
            }
        }
        if matches!(node.kind, NodeKind::Call | NodeKind::TableFunction) {
            inputs.extend(self.implied_by(node)?);
        }
        let word = self.tokens.key(node.head.start);
        let only_counts = match node.kind {
            NodeKind::Call => {
                node.head.len() == 1 && matches!(word, "count" | "count_big" | "exists")
            }
            NodeKind::Suffix => word == "is" && self.tokens.key(node.head.end - 1) == "null",
            part => part == NodeKind::Filter,
        };
        if only_counts {
            inputs.clear();
            if node
                .children
                .iter()
                .all(|child| child.kind == NodeKind::Star)
            {
                self.lineage.reads_unnamed_columns = read_unnamed_columns;
            }
        }
        Ok(inputs)
    }

    /// What a call reads besides its arguments: `phone.upper()`, `COLUMNS('ph.*')`.
    fn implied_by(&mut self, call: &Node) -> Result<Vec<SlotId>> {
        let mut slots = Vec::new();
        if self.tokens.folded(call.head.end - 1) == "columns" {
            slots = self.everything(None)?;
            self.lineage.unplaced.extend(&slots);
        }
        for qualifier in (call.head.start..call.head.end - 1).step_by(2) {
            let name = self.tokens.folded(qualifier);
            let steps = self
                .scopes
                .iter()
                .flat_map(|scope| &scope.sources)
                .map(|source| source.columns.len())
                .sum();
            let sources = self.scopes.iter().flat_map(|scope| &scope.sources);
            let aliases = self.scopes.iter().flat_map(|scope| &scope.aliases);
            let columns = sources
                .clone()
                .flat_map(|source| &source.columns)
                .chain(aliases);
            let is_meant = |column: &&Output| column.name.as_deref().is_none_or(|own| own == name);
            slots.extend(columns.filter(is_meant).map(|column| column.slot));
            slots.extend(sources.filter_map(|source| source.rest));
            if qualifier + 3 == call.head.end {
                slots.extend(self.everything(Some(&name))?);
            }
            self.spend(steps)?;
        }
        self.lineage.implied.extend(&slots);
        Ok(slots)
    }

    fn name(&mut self, node: &'t Node) -> Result<SlotId> {
        let (tokens, last) = (self.tokens, node.span.end - 1);
        let name = tokens.folded(last);
        let qualifier = if node.span.len() > 1 {
            Some(tokens.folded(last - 2))
        } else {
            None
        };
        let has_name = |column: &&Output| column.name.as_deref() == Some(&*name);
        let (mut matches, mut doubts, mut steps) = (Vec::new(), Vec::new(), 1);
        for scope in self.scopes.iter().rev() {
            for source in scope
                .sources
                .iter()
                .filter(|source| qualifier.as_ref().is_none_or(|name| source.name == *name))
            {
                let before = matches.len();
                matches.extend(
                    source
                        .columns
                        .iter()
                        .filter(has_name)
                        .map(|column| column.slot),
                );
                let certain = matches[before..]
                    .iter()
                    .any(|slot| self.is_certain(*slot, last));
                if matches.len() == before || !is_plain(&name) {
                    doubts.extend(
                        source
                            .columns
                            .iter()
                            .filter(|column| column.name.is_none())
                            .map(|column| column.slot),
                    );
                }
                doubts.extend(source.rest);
                // A whole row, or a function of one: `c` and `c.to_json`.
                if !certain
                    && (source.name == name || (qualifier.is_some() && matches.len() == before))
                {
                    doubts.extend(source.slots());
                    self.lineage.reads_unnamed_columns = true;
                }
                if let (Some(table), Some(_)) = (&source.table, &qualifier) {
                    self.lineage.qualifiers.insert(last - 2, table.clone());
                }
                steps += source.columns.len();
            }
            if qualifier.is_none() {
                matches.extend(
                    scope
                        .aliases
                        .iter()
                        .filter(has_name)
                        .map(|alias| alias.slot),
                );
            }
            steps += scope.aliases.len() + scope.sources.len();
        }
        self.spend(steps)?;
        // An item's own alias is no meaning of the name in it.
        matches.retain(
            |slot| !matches!(self.lineage.slots[*slot].origin, Origin::Value(value) if value.span.contains(&last)),
        );
        let origin = if matches.is_empty() {
            Origin::Unknown
        } else {
            Origin::Alias
        };
        let is_keyword = listed(NOT_COLUMNS, tokens.key(node.span.start)) && qualifier.is_none();
        if let Some(qualifier) = &qualifier {
            // A field of a column, as in `address.city`.
            let sources = self.scopes.iter().flat_map(|scope| &scope.sources);
            let columns = sources
                .flat_map(|source| &source.columns)
                .filter(|column| column.name.as_deref() == Some(&**qualifier));
            doubts.extend(columns.map(|column| column.slot));
        }
        let is_source = |name: &str| {
            self.scopes
                .iter()
                .flat_map(|scope| &scope.sources)
                .any(|source| source.name == name)
        };
        let explained = is_keyword
            || is_source(qualifier.as_deref().unwrap_or(&name))
            || qualifier.as_deref() == Some("excluded");
        if (matches.is_empty() && !explained) || node.span.len() > 5 {
            doubts.extend(self.everything(None)?);
        }
        matches.extend(doubts);
        let slot = self.slot(origin, matches);
        self.lineage.names.insert(node.span.start, slot);
        Ok(slot)
    }

    /// Whether the name at this token is surely that column, whatever the rules of letter case.
    fn is_certain(&self, slot: SlotId, token: usize) -> bool {
        let Origin::Column(table, position) = &self.lineage.slots[slot].origin else {
            return false;
        };
        table.columns[*position].name == identifier(self.tokens, token, self.syntax)
    }
}
