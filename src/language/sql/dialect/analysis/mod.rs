//! What a statement means as it is written: its names, constants and types. Nothing here edits it.
//! A column's type costs a look at the catalog, so it is found only when asked for.

pub mod intervals;
mod nulls;
mod types;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, HashSet};

use super::target::Target;
use super::value_type::Type;
use super::vocabulary::{Families, IDIOMS};
use crate::language::Request;
use crate::language::sql::lineage::{self, Lineage, Origin, SlotId};
use crate::language::sql::params::Binding;
use crate::language::sql::quoting::unescape;
use crate::language::sql::table_reference::identifier;
use crate::language::sql::tokens::{TokenKind, Tokens};
use crate::language::sql::tree::{Node, NodeKind};
use crate::model::{Result, TableColumn, TableName, Value};

/// How many aliases and operands deep a type is followed.
const MAX_INFERENCE_DEPTH: usize = 200;

/// What a name stands for.
pub enum Referent<'a, 'l> {
    Column(&'l TableColumn),
    Value(&'a Node),
}

pub struct Analysis<'a> {
    pub tokens: &'a Tokens<'a>,
    pub tree: &'a Node,
    pub request: &'a Request<'a>,
    target: Target<'a>,
    bindings: &'a [Binding],
    /// The families that the statement may be written in; none if it is mixed or the engine's own.
    source: Families,
    lineage: OnceCell<Result<Lineage<'a>>>,
    /// The type of each expression so far, by its tokens.
    types: RefCell<HashMap<(usize, usize), Type>>,
    inference_depth: Cell<usize>,
    /// The names and aliases of the tables that an outer join may fill with NULLs.
    outer_joined: OnceCell<HashSet<&'a str>>,
}

impl<'a> Analysis<'a> {
    pub fn new(
        target: Target<'a>,
        request: &'a Request<'a>,
        tokens: &'a Tokens<'a>,
        tree: &'a Node,
        bindings: &'a [Binding],
    ) -> Self {
        Self {
            tokens,
            tree,
            request,
            target,
            bindings,
            source: Families::NONE,
            lineage: OnceCell::new(),
            types: RefCell::default(),
            inference_depth: Cell::new(0),
            outer_joined: OnceCell::new(),
        }
    }

    pub fn source(&self) -> Families {
        self.source
    }

    /// Reads the statement as these families do from now on.
    pub fn set_source(&mut self, families: Families) {
        self.source = families;
        self.types.get_mut().clear();
    }

    /// Whether the statement's family has a form, if that is known.
    pub fn source_has(&self, form: &str) -> Option<bool> {
        let agreeing = self.source.and(IDIOMS.forms[form]);
        if self.source.is_empty() {
            None
        } else if agreeing.is_empty() || agreeing == self.source {
            Some(!agreeing.is_empty())
        } else {
            None
        }
    }

    /// Whether the statement's family has a form, or if that is not known, the engine.
    pub fn as_meant(&self, form: &str) -> bool {
        self.source_has(form)
            .unwrap_or_else(|| self.target.supports(form))
    }

    pub fn lineage(&self) -> Option<&Lineage<'a>> {
        let trace = || {
            lineage::trace(
                self.tokens,
                self.tree,
                self.target.syntax,
                self.request.names,
            )
        };
        self.lineage.get_or_init(trace).as_ref().ok()
    }

    /// Fails if reading the catalog met an error that ends the call, such as a timeout.
    pub fn check_catalog(&self) -> Result<()> {
        match self.lineage.get() {
            Some(Err(error)) if error.ends_call() => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// The catalog's tables with the bare name at this token. With `must_be_current`, a table that
    /// was made since the catalog was read counts too.
    pub fn tables_named(&self, at: usize, must_be_current: bool) -> Vec<TableName> {
        let (names, name) = (
            self.request.names,
            TableName::new("", identifier(self.tokens, at, self.target.syntax)),
        );
        let found = if must_be_current {
            names.find_tables(&name)
        } else {
            names.find_cached_tables(&name)
        };
        found.unwrap_or_default()
    }

    /// A node's first token, in lower case.
    pub fn key(&self, node: &Node) -> &'a str {
        self.tokens.key(node.span.start)
    }

    pub fn parameter(&self, node: &Node) -> Option<&'a Value> {
        if node.span.len() != 1 {
            return None;
        }
        let position = self
            .bindings
            .binary_search_by_key(&node.span.start, |binding| binding.token)
            .ok()?;
        self.request.params.get(self.bindings[position].value)
    }

    /// The value of a string literal or a text parameter.
    pub fn constant(&self, node: &Node) -> Option<String> {
        let node = node.unwrapped();
        if let Some(Value::Text(text)) = self.parameter(node) {
            return Some(text.clone());
        }
        let is_plain = node.kind == NodeKind::Literal
            && self.tokens.kind(node.span.start) == TokenKind::Text
            && self
                .key(node)
                .trim_start_matches('n')
                .starts_with(['\'', '"']);
        if !is_plain {
            return None;
        }
        let text = self.tokens.unquoted(node.span.start);
        if self.target.syntax.backslash_escapes == Some(true) {
            Some(unescape(&text))
        } else {
            Some(text.into_owned())
        }
    }

    pub fn resolve(&self, name: &Node) -> Option<Referent<'a, '_>> {
        let lineage = self.lineage()?;
        let mut slot: SlotId = *lineage.names.get(&name.span.start)?;
        for _ in 0..MAX_INFERENCE_DEPTH {
            match &lineage.slots[slot].origin {
                Origin::Column(table, position) => {
                    return Some(Referent::Column(&table.columns[*position]));
                }
                Origin::Value(value) => return Some(Referent::Value(value)),
                Origin::Alias => slot = *lineage.slots[slot].inputs.first()?,
                Origin::Unknown => break,
            }
        }
        None
    }

    /// The expression that a position or an alias in a later clause stands for.
    pub fn item_meant(&self, select: &'a Node, key: &Node) -> Option<&'a Node> {
        let (at, mut items) = (key.span.start, select.all(NodeKind::Item));
        let item = match (key.span.len(), self.tokens.kind(at)) {
            (1, TokenKind::Number)
                if select
                    .all(NodeKind::Item)
                    .all(|item| item.children[0].kind != NodeKind::Star) =>
            {
                items.nth(self.tokens.key(at).parse::<usize>().ok()?.checked_sub(1)?)
            }
            (1, TokenKind::Word | TokenKind::QuotedName) => items.find(|item| {
                item.alias
                    .is_some_and(|alias| self.tokens.folded(alias) == self.tokens.folded(at))
            }),
            _ => None,
        };
        item.map(|item| &item.children[0])
    }

    /// SQL Server's `SELECT total = SUM(amount)`.
    pub fn names_itself(&self, item: &Node) -> bool {
        let (value, start) = (&item.children[0], item.span.start);
        item.alias.is_none()
            && self.tokens.is_name(start)
            && value.head == (start + 1..start + 2)
            && self.tokens.key(start + 1) == "="
    }
}
