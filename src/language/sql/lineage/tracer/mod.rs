//! Walks a statement's tree, scope by scope, to build its lineage.

mod expressions;

use std::collections::HashMap;

use super::{Lineage, Mention, Origin, Output, Relation, Slot, SlotId};
use crate::language::Names;

use crate::language::sql::table_reference::{TableReference, identifier};
use crate::language::sql::tokens::{Tokens, fold};
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::{LITERAL_TYPES, listed};
use crate::model::{Error, Result};
use crate::profile::syntax::Syntax;

/// Bounds the columns that are looked at: `*` upon `*` can double them at each step.
const MAX_STEPS: usize = 4_000_000;

/// Words that the tree takes for syntax where an engine that lacks that syntax sees a column.
const SOMETIMES_SYNTAX: &str = "unique distinctrow high_priority straight_join sql_no_cache \
    sql_cache sql_calc_found_rows sql_small_result sql_big_result sql_buffer_result top interval \
    binary prior array true false default both leading trailing";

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
        ctes: Vec::new(),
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
    ctes: Vec<Relation>,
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
        if self.steps > MAX_STEPS {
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

    /// A relation whose columns are unknown, and may show these inputs.
    fn unknown_relation(&mut self, inputs: Vec<SlotId>) -> Relation {
        Relation {
            rest: Some(self.slot(Origin::Unknown, inputs)),
            ..Relation::default()
        }
    }

    fn relation(&mut self, node: &'t Node) -> Result<Relation> {
        match node.kind {
            NodeKind::Query => self.query(node, None),
            NodeKind::Select | NodeKind::Write => self.select(node, &[]),
            NodeKind::SetOperation | NodeKind::Values => self.union(node, None),
            NodeKind::WholeTable => self.table(&node.children[0]),
            NodeKind::Group
                if node.children.len() == 1 && node.children[0].kind == NodeKind::Query =>
            {
                self.relation(&node.children[0])
            }
            _ => {
                // A row of VALUES.
                let row = node.kind == NodeKind::Group
                    || (node.kind == NodeKind::Call && self.tokens.key(node.span.start) == "row");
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

    /// `cte` is the CTE that this query defines, and may read.
    fn query(&mut self, query: &'t Node, cte: Option<&'t Node>) -> Result<Relation> {
        let (visible, mut result) = (self.ctes.len(), Relation::default());
        for (position, child) in query.children.iter().enumerate() {
            match child.kind {
                NodeKind::Cte => {
                    let body = &child.children[child.children.len() - 1];
                    let outer = self.is_recursive;
                    self.is_recursive = self.tokens.key(query.span.start + 1) == "recursive";
                    let relation = if body.kind == NodeKind::Query {
                        self.query(body, Some(child))?
                    } else {
                        self.unknown_relation(Vec::new())
                    };
                    self.is_recursive = outer;
                    let relation = self.named(relation, child, Some(child.head.start));
                    self.ctes.push(relation);
                }
                NodeKind::Select | NodeKind::Write => {
                    result = self.select(child, &query.children[position + 1..])?;
                    break;
                }
                NodeKind::SetOperation => result = self.union(child, cte)?,
                NodeKind::Values | NodeKind::WholeTable | NodeKind::Group => {
                    result = self.relation(child)?
                }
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
        self.ctes.truncate(visible);
        Ok(result)
    }

    fn union(&mut self, node: &'t Node, cte: Option<&'t Node>) -> Result<Relation> {
        let mut result = self.relation(&node.children[0])?;
        self.read_by_position(&result);
        for column in &mut result.columns {
            column.slot = self.slot(Origin::Alias, vec![column.slot]);
        }
        if let Some(cte) = cte {
            let itself = self.named(result.clone(), cte, Some(cte.head.start));
            self.ctes.push(itself);
            // Without RECURSIVE, most engines read a CTE's own name inside it as a table's.
            let name = TableReference::read(self.tokens, &cte.head, self.syntax, self.names).name;
            let reads_itself = |at: usize| {
                self.tokens.is_name(at)
                    && self.tokens.folded(at) == self.tokens.folded(cte.head.start)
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
        if let Some(list) = node.child(NodeKind::Columns) {
            let names: Vec<_> = (list.span.start + 1..list.span.end)
                .filter(|at| matches!(self.tokens.before(*at), "(" | ","))
                .collect();
            self.read_by_position(&relation);
            // `*` passes over invisible columns, so a name may belong to any of the next few.
            let slots: Vec<_> = relation.columns.iter().map(|column| column.slot).collect();
            let has_star = node.kind != NodeKind::Table
                && relation.columns.iter().any(|column| column.starred);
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
        let name = self.tokens.folded(node.head.end - 1).into_owned();
        self.spend(self.ctes.len())?;
        let written = TableReference::read(self.tokens, &node.head, self.syntax, self.names);
        if node.head.len() == 1
            && let Some(cte) = self.ctes.iter().rfind(|cte| cte.name == name)
        {
            if cte.spelling != written.name.name {
                self.lineage.doubtful_ctes.push(written.name);
            }
            return Ok(cte.clone());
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
            relation = self.unknown_relation(Vec::new());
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
        let sources = || select.all(NodeKind::From).flat_map(|from| &from.children);
        for source in sources() {
            let relation = match source.kind {
                NodeKind::Table => self.table(source)?,
                NodeKind::Derived => self.relation(&source.children[0])?,
                NodeKind::TableFunction => {
                    let inputs = self.inputs(source)?;
                    Relation {
                        name: self.tokens.folded(source.head.end - 1).into_owned(),
                        ..self.unknown_relation(inputs)
                    }
                }
                _ => continue,
            };
            let relation = self.named(relation, source, source.alias);
            self.scope().sources.push(relation);
        }
        let merges = sources().any(|source| source.kind == NodeKind::SharedColumns);
        for shared in sources().filter(|source| source.kind == NodeKind::SharedColumns) {
            self.find_joined(shared)?;
        }
        let result = self.items(select, merges)?;
        let conditions = sources().filter(|source| source.kind == NodeKind::Clause);
        for clause in select
            .children
            .iter()
            .filter(|child| !matches!(child.kind, NodeKind::Item | NodeKind::From))
            .chain(conditions)
            .chain(after)
        {
            let inputs = self.inputs(clause)?;
            if clause.kind == NodeKind::Stored {
                self.lineage.stored.extend(inputs);
                if select.kind == NodeKind::Select {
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
                .is_some_and(|name| listed(SOMETIMES_SYNTAX, name) || listed(LITERAL_TYPES, name))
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
        for item in select.all(NodeKind::Item) {
            let value = &item.children[0];
            if value.kind == NodeKind::Star {
                let qualifier = value.head.clone().last().map(|at| self.tokens.folded(at));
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
            let named = item.item_name();
            let slot = self.slot(Origin::Value(value), Vec::new());
            let output = Output {
                name: named.map(|at| self.tokens.folded(at).into()),
                slot,
                starred: false,
            };
            if item.alias.is_some() {
                self.scope().aliases.push(output.clone());
            }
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
}
