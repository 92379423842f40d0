//! Spells names in the letter case that the catalog has.

use std::collections::HashMap;
use std::sync::Arc;

use super::super::vocabulary::IDIOMS;
use super::quotes::{each_pair, replace_name, stands_as_value};
use crate::language::Request;
use crate::language::sql::lexer;
use crate::language::sql::lineage::{self, Lineage, Origin};
use crate::language::sql::quoting::{is_reserved, quote_name, quote_text, show_name};
use crate::language::sql::table_reference::identifier;
use crate::language::sql::tokens::{Edits, TokenKind, Tokens, fold};
use crate::language::sql::tree::{self, Node, NodeKind};
use crate::language::sql::words::listed;
use crate::model::{Result, Table, TableName};
use crate::profile::syntax::Syntax;

/// Spells each name as the catalog or its definition in the statement has it.
pub fn respell(
    text: &str,
    syntax: &Syntax,
    request: &Request<'_>,
    notes: &mut Vec<String>,
) -> Result<Option<String>> {
    let tokens = lexer::lex(text, syntax)?;
    let Some(tree) = tree::parse(&tokens) else {
        return Ok(None);
    };
    let lineage = lineage::trace(&tokens, &tree, syntax, request.names)?;
    if let Some(text) = without_usual_schemas(&tokens, &lineage, request)? {
        return Ok(respell(&text, syntax, request, notes)?.or(Some(text)));
    }
    let mut speller = Respeller {
        tokens: &tokens,
        syntax,
        lineage: &lineage,
        tables: Vec::new(),
        defined: HashMap::new(),
        aliases: HashMap::new(),
        edits: Edits::default(),
    };
    speller.gather(&tree);
    for mention in &lineage.tables {
        let [found] = mention.found.as_slice() else {
            continue;
        };
        let name = &mention.node.head;
        speller.spell(name.end - 1, &found.name);
        if name.len() > 2 && !found.schema.is_empty() {
            speller.spell(name.end - 3, &found.schema);
        }
        speller.tables.push(request.names.table(found)?);
    }
    let all_known = lineage
        .tables
        .iter()
        .all(|mention| !mention.found.is_empty());
    each_pair(&tree, &mut |node, parent| {
        let at = node.span.start;
        let is_unknown = node.kind == NodeKind::Name
            && lineage
                .names
                .get(&at)
                .is_some_and(|slot| matches!(lineage.slots[*slot].origin, Origin::Unknown));
        if is_unknown
            && all_known
            && node.span.len() == 1
            && tokens.key(at).starts_with('"')
            && stands_as_value(&tokens, at, parent)
        {
            speller
                .edits
                .replace(tokens.span(at), quote_text(syntax, &tokens.unquoted(at)));
            notes.truncate(0);
            notes.push(format!(
                "No column is named {}, so it was read as a string. Strings take single quotes.",
                tokens.text(at)
            ));
        } else {
            speller.node(node, parent);
        }
    });
    Ok(speller.edits.apply(text))
}

/// Drops a qualifier such as `dbo.` where no schema has that name and the table is in the default
/// one.
fn without_usual_schemas(
    tokens: &Tokens<'_>,
    lineage: &Lineage<'_>,
    request: &Request<'_>,
) -> Result<Option<String>> {
    let mut edits = Edits::default();
    for mention in lineage
        .tables
        .iter()
        .filter(|mention| mention.found.is_empty() && mention.node.head.len() == 3)
    {
        let start = mention.node.head.start;
        if listed("dbo public main", &tokens.folded(start))
            && !request
                .names
                .find_tables(&TableName::new("", &mention.written.name.name))?
                .is_empty()
        {
            edits.replace(tokens.span(start).start..tokens.span(start + 2).start, "");
        }
    }
    Ok(edits.apply(tokens.source))
}

struct Respeller<'a> {
    tokens: &'a Tokens<'a>,
    syntax: &'a Syntax,
    lineage: &'a Lineage<'a>,
    tables: Vec<Arc<Table>>,
    /// The names that the statement gives to tables, and to columns, by their folded form.
    defined: HashMap<String, Vec<String>>,
    aliases: HashMap<String, Vec<String>>,
    edits: Edits,
}

impl Respeller<'_> {
    fn stored(&self, at: usize) -> String {
        identifier(self.tokens, at, self.syntax)
    }

    fn gather(&mut self, tree: &Node) {
        tree.walk(&mut |node| {
            let own = if node.kind == NodeKind::Cte {
                Some(node.head.start)
            } else {
                node.alias
            };
            let columns = match (node.kind, node.child(NodeKind::Columns)) {
                (NodeKind::Cte | NodeKind::Derived | NodeKind::Table, Some(list)) => {
                    list.span.clone()
                }
                _ => 0..0,
            };
            let columns = columns.filter(|at| self.tokens.is_name(*at));
            for (at, is_column) in own
                .map(|at| (at, node.kind == NodeKind::Item))
                .into_iter()
                .chain(columns.map(|at| (at, true)))
            {
                let stored = self.stored(at);
                let names = if is_column {
                    &mut self.aliases
                } else {
                    &mut self.defined
                };
                let spellings = names.entry(fold(&stored)).or_default();
                if !spellings.contains(&stored) {
                    spellings.push(stored);
                }
            }
            true
        });
    }

    fn spell(&mut self, at: usize, stored: &str) {
        // A reserved word is no name until it is quoted.
        let reserved = self.tokens.kind(at) == TokenKind::Word
            && is_reserved(self.syntax, self.tokens.key(at));
        if fold(stored) == self.tokens.folded(at) && (self.stored(at) != stored || reserved) {
            replace_name(
                &mut self.edits,
                self.tokens.source,
                self.tokens.span(at),
                &show_name(self.syntax, stored),
            );
        }
    }

    /// Whether the statement defines this name. It is respelled if the definitions agree.
    fn as_defined(&mut self, at: usize, is_column: bool) -> bool {
        let names = if is_column {
            &self.aliases
        } else {
            &self.defined
        };
        let Some(spellings) = names.get(&*self.tokens.folded(at)) else {
            return false;
        };
        if let [only] = spellings.as_slice() {
            self.spell(at, &only.clone());
        }
        true
    }

    /// Quotes an alias that is a keyword here, as `month` or `rank` is on some engines.
    fn label(&mut self, at: usize) {
        let tokens = self.tokens;
        let reads_as_unit = !listed("as ( ,", tokens.before(at))
            && listed("year month day hour minute second", tokens.key(at));
        if tokens.kind(at) == TokenKind::Word
            && (reads_as_unit || is_reserved(self.syntax, tokens.key(at)))
        {
            let quoted = quote_name(self.syntax, &self.stored(at));
            replace_name(&mut self.edits, tokens.source, tokens.span(at), &quoted);
        }
    }

    fn qualifier(&mut self, at: usize) {
        if !self.as_defined(at, false) {
            let table = self
                .tables
                .iter()
                .find(|table| fold(&table.entry.name.name) == self.tokens.folded(at));
            if let Some(table) = table.cloned() {
                self.spell(at, &table.entry.name.name);
            }
        }
    }

    fn node(&mut self, node: &Node, parent: &Node) {
        let (tokens, last) = (self.tokens, node.span.end.saturating_sub(1));
        match node.kind {
            NodeKind::Table
                if node.head.len() == 1
                    && !self
                        .lineage
                        .tables
                        .iter()
                        .any(|table| table.node.span == node.span) =>
            {
                self.as_defined(node.head.start, false);
            }
            NodeKind::Item => node.alias.into_iter().for_each(|at| self.label(at)),
            NodeKind::Columns if matches!(parent.kind, NodeKind::Cte | NodeKind::Derived) => {
                node.span.clone().for_each(|at| self.label(at));
            }
            NodeKind::Star if !node.head.is_empty() => self.qualifier(node.head.end - 1),
            NodeKind::Columns
                if !matches!(
                    parent.kind,
                    NodeKind::Cte | NodeKind::Derived | NodeKind::Table
                ) =>
            {
                for at in node.span.clone().filter(|at| tokens.is_name(*at)) {
                    if tokens.key(at + 1) == "." {
                        self.qualifier(at);
                    } else if let Some(stored) = self
                        .tables
                        .iter()
                        .find_map(|table| only_column(table, &tokens.folded(at)))
                    {
                        self.spell(at, &stored);
                    }
                }
            }
            NodeKind::Name => {
                let function = if parent.kind == NodeKind::Call {
                    tokens.key(parent.head.start)
                } else {
                    ""
                };
                if IDIOMS.unit_arguments.get(function) == Some(&0)
                    && !listed("date time", function)
                    && tokens.before(last) == "("
                {
                    return;
                }
                if node.span.len() > 2 {
                    self.qualifier(last - 2);
                }
                let sorted_by_alias = parent.kind == NodeKind::SortKey
                    && node.span.len() == 1
                    && self.as_defined(last, true);
                if sorted_by_alias {
                    return;
                }
                if let Some(stored) = self.column(node) {
                    self.spell(last, &stored);
                } else {
                    self.as_defined(last, true);
                }
            }
            _ => {}
        }
    }

    /// The catalog's spelling of the column that a name stands for, if no alias lies between them.
    fn column(&self, name: &Node) -> Option<String> {
        let (lineage, folded) = (self.lineage, self.tokens.folded(name.span.end - 1));
        let mut slot = *lineage.names.get(&name.span.start)?;
        for _ in 0..lineage.slots.len() {
            match &lineage.slots[slot].origin {
                Origin::Column(table, _) => {
                    return only_column(table, &folded)
                        .or_else(|| Some(self.stored(name.span.end - 1)));
                }
                Origin::Alias => {}
                Origin::Value(value)
                    if value.kind == NodeKind::Name
                        && listed(", from", self.tokens.key(value.span.end)) => {}
                _ => return None,
            }
            slot = *lineage.slots[slot].inputs.first()?;
        }
        None
    }
}

/// The one column that has this name in some letter case.
fn only_column(table: &Table, folded: &str) -> Option<String> {
    let mut fitting = table
        .columns
        .iter()
        .filter(|column| fold(&column.name) == folded);
    match (fitting.next(), fitting.next()) {
        (Some(column), None) => Some(column.name.clone()),
        _ => None,
    }
}
