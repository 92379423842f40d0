//! Where each name in a statement gets its values. Engines differ on which of several candidates a
//! name means, so a name draws on all of them, the likeliest first.

mod tracer;

use std::collections::HashMap;

use std::rc::Rc;
use std::sync::Arc;

pub use tracer::trace;

use super::table_reference::TableReference;
use super::tree::Node;
use crate::model::{Table, TableName};

pub type SlotId = usize;

/// A column of a table or a query, or one mention of a name.
pub struct Slot<'t> {
    pub origin: Origin<'t>,
    pub inputs: Vec<SlotId>,
}

pub enum Origin<'t> {
    Column(Arc<Table>, usize),
    Value(&'t Node),
    /// It is like its first input.
    Alias,
    Unknown,
}

#[derive(Clone)]
pub struct Output {
    /// Folded; `None` where the engine makes one up.
    pub name: Option<Rc<str>>,
    pub slot: SlotId,
    /// Whether it is a table's column that `*` brought, so that its place rests on the catalog.
    pub starred: bool,
}

#[derive(Clone, Default)]
pub struct Relation {
    /// Folded.
    name: String,
    /// An alias or a CTE's name as the engine stores it.
    spelling: String,
    pub columns: Vec<Output>,
    /// Stands for columns beyond those that are known.
    rest: Option<SlotId>,
    table: Option<Arc<Table>>,
}

/// A table as a statement names it, and the tables of the catalog that it may mean.
pub struct Mention<'t> {
    pub node: &'t Node,
    pub written: TableReference,
    pub found: Vec<TableName>,
}

#[derive(Default)]
pub struct Lineage<'t> {
    pub slots: Vec<Slot<'t>>,
    /// The slot of each column name, by its first token.
    pub names: HashMap<usize, SlotId>,
    /// The table whose own name qualifies a column, by the qualifier's token.
    pub qualifiers: HashMap<usize, Arc<Table>>,
    pub tables: Vec<Mention<'t>>,
    pub result: Relation,
    /// Slots whose values the statement stores.
    pub stored: Vec<SlotId>,
    /// Slots whose place among their neighbours is uncertain.
    pub unplaced: Vec<SlotId>,
    /// Slots that a word which was read as syntax may name.
    pub mistaken: Vec<SlotId>,
    /// Slots that are read with no name of their own: by a method's call, or a pattern.
    pub implied: Vec<SlotId>,
    /// Slots that USING or NATURAL compares.
    pub joined: Vec<SlotId>,
    /// Whether a table's columns are read as a whole row or by position, other than by a `*` that
    /// reaches the result. A column that the catalog does not list yet would then be read unseen.
    pub reads_unnamed_columns: bool,
    /// Names that were taken for a CTE's, and that some engines take for a table's.
    pub doubtful_ctes: Vec<TableName>,
}
