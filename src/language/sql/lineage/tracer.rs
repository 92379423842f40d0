//! Walks a statement's tree, scope by scope, to build its lineage.

use std::collections::HashMap;

use super::{Lineage, Mention, Origin, Output, Relation, Slot, SlotId};
use crate::language::Names;
use crate::language::sql::quoting::is_plain;
use crate::language::sql::table_reference::{TableReference, identifier};
use crate::language::sql::tokens::{Tokens, fold};
use crate::language::sql::tree::{Node, Part};
use crate::language::sql::words::listed;
use crate::model::{Error, Result};
use crate::profile::syntax::Syntax;

/// Bounds the columns that are looked at: `*` upon `*` can double them at each step.
const MOST_STEPS: usize = 4_000_000;
/// Words that stand where names do.
const NOT_COLUMNS: &str = "current_date current_time current_timestamp localtime localtimestamp sysdate systimestamp \
    current_user session_user user current_schema rownum level year quarter month week day hour minute second \
    millisecond microsecond epoch dow isodow doy isoyear weekday dayofyear yy yyyy qq mm dd wk hh mi ss dw date \
    datetime int integer signed unsigned char utf8 utf8mb4 max";
/// Words that the tree takes for syntax where an engine that lacks that syntax sees a column.
const SOMETIMES_SYNTAX: &str = "unique distinctrow high_priority straight_join sql_no_cache sql_cache sql_calc_found_rows \
    sql_small_result sql_big_result sql_buffer_result top interval binary prior array date time timestamp timestamptz \
    datetime true false default both leading trailing";

pub fn trace<'t>(
    tokens: &Tokens<'_>,
    tree: &'t Node,
    syntax: &Syntax,
    names: &dyn Names,
) -> Result<Lineage<'t>> {
    let mut tracer = Tracer {
        tokens,
        syntax,
        names,
        lineage: Lineage::default(),
        commons: Vec::new(),
        scopes: Vec::new(),
        steps: 0,
        is_recursive: false,
    };
    let result = tracer.relation(tree)?;
    Ok(Lineage {
        result,
        ..tracer.lineage
    })
}

#[derive(Default)]
struct Scope {
    sources: Vec<Relation>,
    aliases: Vec<Output>,
}

struct Tracer<'a, 't> {
    tokens: &'a Tokens<'a>,
    syntax: &'a Syntax,
    names: &'a dyn Names,
    lineage: Lineage<'t>,
    commons: Vec<Relation>,
    scopes: Vec<Scope>,
    steps: usize,
    /// Whether the WITH that is being read says RECURSIVE.
    is_recursive: bool,
}

impl Relation {
    fn slots(&self) -> impl Iterator<Item = SlotId> {
        self.columns
            .iter()
            .map(|column| column.slot)
            .chain(self.rest)
    }
}

impl<'t> Tracer<'_, 't> {
    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps > MOST_STEPS {
            return Err(Error::refused(
                "The statement has too many tables and columns to follow. Split it.",
            ));
        }
        Ok(())
    }

    fn slot(&mut self, origin: Origin<'t>, inputs: Vec<SlotId>) -> SlotId {
        self.lineage.slots.push(Slot { origin, inputs });
        self.lineage.slots.len() - 1
    }

    fn open(&mut self, inputs: Vec<SlotId>) -> Relation {
        Relation {
            rest: Some(self.slot(Origin::Unknown, inputs)),
            ..Relation::default()
        }
    }

    fn relation(&mut self, node: &'t Node) -> Result<Relation> {
        match node.part {
            Part::Query => self.query(node, None),
            Part::Select | Part::Write => self.select(node, &[]),
            Part::SetOperation | Part::Values => self.union(node, None),
            Part::WholeTable => self.table(&node.children[0]),
            Part::Group if node.children.len() == 1 && node.children[0].part == Part::Query => {
                self.relation(&node.children[0])
            }
            _ => {
                // A row of VALUES.
                let row = node.part == Part::Group
                    || (node.part == Part::Call && self.tokens.key(node.span.start) == "row");
                let mut columns = Vec::new();
                for value in if row {
                    &node.children
                } else {
                    std::slice::from_ref(node)
                } {
                    let inputs = self.inputs(value)?;
                    columns.push(Output {
                        name: None,
                        slot: self.slot(Origin::Value(value), inputs),
                        starred: false,
                    });
                }
                Ok(Relation {
                    columns,
                    ..Relation::default()
                })
            }
        }
    }

    /// `common` is the common table that this query defines, and may read.
    fn query(&mut self, query: &'t Node, common: Option<&'t Node>) -> Result<Relation> {
        let (visible, mut result) = (self.commons.len(), Relation::default());
        for (position, child) in query.children.iter().enumerate() {
            match child.part {
                Part::Common => {
                    let body = &child.children[child.children.len() - 1];
                    let outer = self.is_recursive;
                    self.is_recursive = self.tokens.key(query.span.start + 1) == "recursive";
                    let relation = if body.part == Part::Query {
                        self.query(body, Some(child))?
                    } else {
                        self.open(Vec::new())
                    };
                    self.is_recursive = outer;
                    let relation = self.named(relation, child, Some(child.mark.start));
                    self.commons.push(relation);
                }
                Part::Select | Part::Write => {
                    result = self.select(child, &query.children[position + 1..])?;
                    break;
                }
                Part::SetOperation => result = self.union(child, common)?,
                Part::Values | Part::WholeTable | Part::Group => result = self.relation(child)?,
                _ => {
                    self.scopes.push(Scope {
                        sources: Vec::new(),
                        aliases: result.columns.clone(),
                    });
                    self.inputs(child)?;
                    self.scopes.pop();
                }
            }
        }
        self.commons.truncate(visible);
        Ok(result)
    }

    fn union(&mut self, node: &'t Node, common: Option<&'t Node>) -> Result<Relation> {
        let mut result = self.relation(&node.children[0])?;
        self.read_by_position(&result);
        for column in &mut result.columns {
            column.slot = self.slot(Origin::Alias, vec![column.slot]);
        }
        if let Some(common) = common {
            let itself = self.named(result.clone(), common, Some(common.mark.start));
            self.commons.push(itself);
            // Without RECURSIVE, most engines read a CTE's own name inside it as a table's.
            let name =
                TableReference::read(self.tokens, &common.mark, self.syntax, self.names).name;
            let reads_itself = |at: usize| {
                self.tokens.is_name(at)
                    && self.tokens.folded(at) == self.tokens.folded(common.mark.start)
            };
            if !self.is_recursive && node.span.clone().any(reads_itself) {
                self.lineage.doubtful_ctes.push(name);
            }
            self.spend(node.span.len())?;
        }
        for branch in &node.children[1..] {
            let branch = self.relation(branch)?;
            self.read_by_position(&branch);
            if branch.columns.len() != result.columns.len()
                || branch.rest.is_some()
                || result.rest.is_some()
            {
                self.lineage
                    .unplaced
                    .extend(branch.slots().chain(result.slots()));
            }
            self.spend(result.columns.len())?;
            for (column, other) in result.columns.iter().zip(&branch.columns) {
                self.lineage.slots[column.slot].inputs.push(other.slot);
            }
        }
        Ok(result)
    }

    /// Gives a relation its alias, and the column names that `node` lists.
    fn named(&mut self, mut relation: Relation, node: &Node, alias: Option<usize>) -> Relation {
        if let Some(alias) = alias {
            relation.name = self.tokens.folded(alias).into_owned();
            relation.spelling = identifier(self.tokens, alias, self.syntax);
            relation.table = None;
        }
        if let Some(list) = node.child(Part::Columns) {
            let names: Vec<_> = (list.span.start + 1..list.span.end)
                .filter(|at| matches!(self.tokens.before(*at), "(" | ","))
                .collect();
            self.read_by_position(&relation);
            // `*` passes over invisible columns, so a name may belong to any of the next few.
            let slots: Vec<_> = relation.columns.iter().map(|column| column.slot).collect();
            let has_star =
                node.part != Part::Table && relation.columns.iter().any(|column| column.starred);
            let surplus = slots.len().saturating_sub(names.len());
            for (position, (column, name)) in relation.columns.iter_mut().zip(names).enumerate() {
                column.name = Some(self.tokens.folded(name).into());
                if has_star && surplus > 0 {
                    column.slot =
                        self.slot(Origin::Alias, slots[position..=position + surplus].to_vec());
                    self.steps += surplus;
                }
            }
        }
        relation
    }

    fn read_by_position(&mut self, relation: &Relation) {
        if relation.columns.iter().any(|column| column.starred) {
            self.lineage.reads_unnamed_columns = true;
        }
    }

    fn table(&mut self, node: &'t Node) -> Result<Relation> {
        let name = self.tokens.folded(node.mark.end - 1).into_owned();
        self.spend(self.commons.len())?;
        let written = TableReference::read(self.tokens, &node.mark, self.syntax, self.names);
        if node.mark.len() == 1
            && let Some(common) = self.commons.iter().rfind(|common| common.name == name)
        {
            if common.spelling != written.name.name {
                self.lineage.doubtful_ctes.push(written.name);
            }
            return Ok(common.clone());
        }
        let mut found = if written.other_database.is_some() {
            Vec::new()
        } else if written.is_dual() {
            self.names.find_cached_tables(&written.name)?
        } else {
            self.names.find_tables(&written.name)?
        };
        if found.iter().any(|table| table.name == written.name.name) {
            found.retain(|table| table.name == written.name.name);
        }
        let mut relation = Relation::default();
        if let [one] = found.as_slice() {
            let table = self.names.table(one)?;
            for (position, column) in table.columns.iter().enumerate() {
                let slot = self.slot(Origin::Column(table.clone(), position), Vec::new());
                relation.columns.push(Output {
                    name: Some(fold(&column.name).into()),
                    slot,
                    starred: true,
                });
            }
            relation.table = Some(table);
        }
        if relation.columns.is_empty() {
            relation = self.open(Vec::new());
            found.clear();
        }
        self.spend(relation.columns.len())?;
        self.lineage.tables.push(Mention {
            node,
            written,
            found,
        });
        Ok(Relation { name, ..relation })
    }

    fn scope(&mut self) -> &mut Scope {
        let last = self.scopes.len() - 1;
        &mut self.scopes[last]
    }

    /// `after` are the query's later clauses, which see the same names.
    fn select(&mut self, select: &'t Node, after: &'t [Node]) -> Result<Relation> {
        self.scopes.push(Scope::default());
        let sources = || select.all(Part::From).flat_map(|from| &from.children);
        for source in sources() {
            let relation = match source.part {
                Part::Table => self.table(source)?,
                Part::Derived => self.relation(&source.children[0])?,
                Part::TableFunction => {
                    let inputs = self.inputs(source)?;
                    Relation {
                        name: self.tokens.folded(source.mark.end - 1).into_owned(),
                        ..self.open(inputs)
                    }
                }
                _ => continue,
            };
            let relation = self.named(relation, source, source.alias);
            self.scope().sources.push(relation);
        }
        let merges = sources().any(|source| source.part == Part::SharedColumns);
        for shared in sources().filter(|source| source.part == Part::SharedColumns) {
            self.find_joined(shared)?;
        }
        let result = self.items(select, merges)?;
        let conditions = sources().filter(|source| source.part == Part::Clause);
        for clause in select
            .children
            .iter()
            .filter(|child| !matches!(child.part, Part::Item | Part::From))
            .chain(conditions)
            .chain(after)
        {
            let inputs = self.inputs(clause)?;
            if clause.part == Part::Stored {
                self.lineage.stored.extend(inputs);
                if select.part == Part::Select {
                    self.read_by_position(&result);
                    self.lineage.stored.extend(result.slots());
                }
            }
        }
        self.find_mistaken(select)?;
        self.scopes.pop();
        Ok(result)
    }

    /// The columns that USING lists or, for NATURAL, those that several sources have.
    fn find_joined(&mut self, shared: &Node) -> Result<()> {
        let listed: Vec<_> = shared
            .span
            .clone()
            .map(|at| self.tokens.folded(at))
            .collect();
        let sources = &self.scopes[self.scopes.len() - 1].sources;
        let columns: Vec<_> = sources.iter().flat_map(|source| &source.columns).collect();
        let mut counts = HashMap::new();
        for column in &columns {
            *counts.entry(&column.name).or_insert(0) += 1;
        }
        let is_natural = shared.children.is_empty();
        for column in &columns {
            let is_joined = match &column.name {
                Some(name) if !is_natural => listed.iter().any(|word| **word == **name),
                Some(_) => counts[&column.name] > 1,
                None => true,
            };
            if is_joined {
                self.lineage.joined.push(column.slot);
            }
        }
        self.spend(columns.len() * listed.len())
    }

    fn find_mistaken(&mut self, select: &Node) -> Result<()> {
        let tokens = self.tokens;
        let columns = self
            .scope()
            .sources
            .iter()
            .flat_map(|source| &source.columns);
        let is_keyword = |column: &&Output| {
            column
                .name
                .as_ref()
                .is_some_and(|name| listed(SOMETIMES_SYNTAX, name))
        };
        for column in columns.filter(is_keyword).cloned().collect::<Vec<_>>() {
            self.spend(select.span.len())?;
            let is_mistaken = |at: usize| {
                Some(tokens.key(at)) == column.name.as_deref()
                    && !(listed(". as ::", tokens.before(at))
                        || self.lineage.names.contains_key(&at))
            };
            if select.span.clone().any(is_mistaken) {
                self.lineage.mistaken.push(column.slot);
            }
        }
        Ok(())
    }

    fn items(&mut self, select: &'t Node, merges: bool) -> Result<Relation> {
        let (mut result, mut values, mut uncertain) = (Relation::default(), Vec::new(), false);
        for item in select.all(Part::Item) {
            let value = &item.children[0];
            if value.part == Part::Star {
                let qualifier =
                    (!value.mark.is_empty()).then(|| self.tokens.folded(value.mark.end - 1));
                let is_meant =
                    |source: &&Relation| qualifier.as_ref().is_none_or(|name| source.name == *name);
                let meant: Vec<_> = self
                    .scope()
                    .sources
                    .iter()
                    .filter(is_meant)
                    .cloned()
                    .collect();
                let mut unknown: Vec<_> = meant.iter().filter_map(|source| source.rest).collect();
                if meant.is_empty()
                    || (qualifier.is_some()
                        && (meant.len() > 1
                            || self.scopes.len() > 1 && self.is_outer(qualifier.as_deref())))
                {
                    unknown = self.everything(None)?;
                }
                uncertain |= !unknown.is_empty() || (merges && qualifier.is_none());
                if !unknown.is_empty() {
                    unknown.extend(result.rest);
                    result.rest = Some(self.slot(Origin::Unknown, unknown));
                }
                let before = result.columns.len();
                result
                    .columns
                    .extend(meant.into_iter().flat_map(|source| source.columns));
                self.spend(8 * (result.columns.len() - before))?;
                continue;
            }
            let named = item
                .alias
                .or_else(|| (value.part == Part::Name).then(|| value.span.end - 1));
            let slot = self.slot(Origin::Value(value), Vec::new());
            let output = Output {
                name: named.map(|at| self.tokens.folded(at).into()),
                slot,
                starred: false,
            };
            self.scope()
                .aliases
                .extend(item.alias.map(|_| output.clone()));
            result.columns.push(output);
            values.push((slot, value));
        }
        for (slot, value) in values {
            self.lineage.slots[slot].inputs = self.inputs(value)?;
        }
        if uncertain {
            self.lineage.unplaced.extend(result.slots());
        }
        Ok(result)
    }

    /// Whether an enclosing query has a source of this name too.
    fn is_outer(&self, name: Option<&str>) -> bool {
        let outer = self.scopes.iter().rev().skip(1);
        outer
            .flat_map(|scope| &scope.sources)
            .any(|source| Some(source.name.as_str()) == name)
    }

    /// Every column in sight, or those of the sources with this name.
    fn everything(&mut self, name: Option<&str>) -> Result<Vec<SlotId>> {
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
    fn inputs(&mut self, node: &'t Node) -> Result<Vec<SlotId>> {
        let mut inputs = Vec::new();
        let read_unnamed_columns = self.lineage.reads_unnamed_columns;
        match node.part {
            Part::Name => inputs.push(self.name(node)?),
            Part::Query => {
                let relation = self.relation(node)?;
                if self.tokens.before(node.span.start.wrapping_sub(1)) != "exists" {
                    self.read_by_position(&relation);
                }
                inputs.extend(relation.slots());
            }
            Part::Star if node.mark.is_empty() => inputs = self.everything(None)?,
            Part::Star => inputs = self.everything(Some(&self.tokens.folded(node.mark.end - 1)))?,
            _ => {
                for child in &node.children {
                    inputs.extend(self.inputs(child)?);
                }
            }
        }
        if matches!(node.part, Part::Call | Part::TableFunction) {
            inputs.extend(self.implied_by(node)?);
        }
        let word = self.tokens.key(node.mark.start);
        let only_counts = match node.part {
            Part::Call => node.mark.len() == 1 && matches!(word, "count" | "count_big" | "exists"),
            Part::Suffix => word == "is" && self.tokens.key(node.mark.end - 1) == "null",
            part => part == Part::Filter,
        };
        if only_counts {
            inputs.clear();
            if node.children.iter().all(|child| child.part == Part::Star) {
                self.lineage.reads_unnamed_columns = read_unnamed_columns;
            }
        }
        Ok(inputs)
    }

    /// What a call reads besides its arguments: `phone.upper()`, `COLUMNS('ph.*')`.
    fn implied_by(&mut self, call: &Node) -> Result<Vec<SlotId>> {
        let mut slots = Vec::new();
        if self.tokens.folded(call.mark.end - 1) == "columns" {
            slots = self.everything(None)?;
            self.lineage.unplaced.extend(&slots);
        }
        for qualifier in (call.mark.start..call.mark.end - 1).step_by(2) {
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
            if qualifier + 3 == call.mark.end {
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
        let qualifier = (node.span.len() > 1).then(|| tokens.folded(last - 2));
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
            matches.extend(
                scope
                    .aliases
                    .iter()
                    .filter(|_| qualifier.is_none())
                    .filter(has_name)
                    .map(|alias| alias.slot),
            );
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
