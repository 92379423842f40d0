//! Names: other families' quotes, and letter case as the catalog has it.

use std::collections::HashMap;
use std::sync::Arc;

use super::super::lexer;
use super::super::lineage::{self, Lineage, Origin};
use super::super::quoting::{
    is_plain, is_reserved, quote_name, quote_text, show_name, stored_name,
};
use super::super::table_reference::identifier;
use super::super::tokens::{Edits, Kind, Tokens, fold};
use super::super::tree::{self, Node, Part};
use super::super::words::{self, listed};
use super::vocabulary::IDIOMS;
use crate::language::Request;
use crate::model::{Result, Table, TableName};
use crate::profile::Profile;
use crate::profile::dialect::Family;
use crate::profile::syntax::{IdentifierCase, Syntax};

/// A statement with its names fitted, and the forms of other families that they were written in.
#[derive(Default)]
pub struct Renamed {
    pub text: Option<String>,
    pub forms: Vec<&'static str>,
    pub warnings: Vec<String>,
}

pub fn fit(profile: &Profile, request: &Request<'_>) -> Result<Renamed> {
    let (syntax, mut renamed) = (&profile.syntax, Renamed::default());
    let is_foreign = |known: Option<bool>| {
        known == Some(false)
            || (known.is_none() && (request.repair_names || !profile.dialect.try_first))
    };
    if is_foreign(syntax.backtick_names) && request.text.contains('`') {
        renamed.step(request, "backticks", |text, _| Ok(backticks(text, syntax)))?;
    }
    // Where a list is written in brackets, one is a name only once the engine has rejected it.
    if is_foreign(syntax.bracket_names)
        && request.text.contains('[')
        && (request.repair_names || !profile.dialect.try_first)
    {
        renamed.step(request, "brackets", |text, _| Ok(brackets(text, syntax)))?;
    }
    let requoted = renamed.text.is_some() && syntax.identifier_case != IdentifierCase::Preserve;
    if syntax.double_quoted_strings && request.text.contains('"') {
        renamed.step(request, "double-quoted-names", |text, notes| {
            double_quoted_names(text, syntax, request, notes)
        })?;
    }
    if profile.dialect.family == Family::Sqlite && request.text.contains('"') {
        renamed.step(request, "", |text, notes| {
            note_unknown_quoted(text, syntax, request, notes).map(|()| None)
        })?;
    }
    if request.repair_names || requoted {
        renamed.step(request, "", |text, notes| {
            respell(text, syntax, request, notes)
        })?;
    }
    Ok(renamed)
}

impl Renamed {
    fn step(
        &mut self,
        request: &Request<'_>,
        form: &'static str,
        change: impl FnOnce(&str, &mut Vec<String>) -> Result<Option<String>>,
    ) -> Result<()> {
        match change(
            self.text.as_deref().unwrap_or(request.text),
            &mut self.warnings,
        ) {
            Ok(Some(text)) => {
                self.text = Some(text);
                self.forms.extend((!form.is_empty()).then_some(form));
            }
            Err(error) if error.ends_call() => return Err(error),
            // What cannot be read or looked up goes as it is.
            _ => {}
        }
        Ok(())
    }
}

/// Backticks and brackets do not fix a name's letter case, but an alias keeps its own.
fn requoted(syntax: &Syntax, name: &str, before: &str) -> String {
    match syntax.identifier_case {
        IdentifierCase::Preserve => quote_name(syntax, name),
        _ if before == "as" || !is_plain(name) => quote_name(syntax, name),
        _ if is_reserved(syntax, &name.to_lowercase()) => {
            quote_name(syntax, &stored_name(syntax, name))
        }
        _ => format!(" {name} "),
    }
}

/// Keeps only the spaces that set a name apart from a neighbouring word.
fn replace_name(edits: &mut Edits, source: &str, span: std::ops::Range<usize>, name: &str) {
    let is_wordy = |c: char| c.is_alphanumeric() || "_'\"`[]".contains(c);
    let space = |needed: bool| if needed { " " } else { "" };
    let (before, after) = (
        source[..span.start].ends_with(is_wordy),
        source[span.end..].starts_with(is_wordy),
    );
    edits.replace(
        span,
        format!("{}{}{}", space(before), name.trim(), space(after)),
    );
}

fn backticks(text: &str, syntax: &Syntax) -> Option<String> {
    let (tokens, mut edits) = (
        lexer::lex(
            text,
            &Syntax {
                backtick_names: Some(true),
                ..syntax.clone()
            },
        )
        .ok()?,
        Edits::default(),
    );
    for at in (0..tokens.len()).filter(|at| tokens.key(*at).starts_with('`')) {
        replace_name(
            &mut edits,
            text,
            tokens.span(at),
            &requoted(syntax, &tokens.unquoted(at), tokens.before(at)),
        );
    }
    edits.apply(text)
}

/// A bracket that follows a value is a subscript, and one after ARRAY a list.
fn brackets(text: &str, syntax: &Syntax) -> Option<String> {
    let loose = Syntax {
        symbols_in_names: true,
        bracket_names: Some(false),
        ..syntax.clone()
    };
    let (tokens, mut edits, mut at, mut depth) =
        (lexer::lex(text, &loose).ok()?, Edits::default(), 0, 0_usize);
    let mut any_named = false;
    while at < tokens.len() {
        let (before, previous) = (tokens.before(at), tokens.kind(at.wrapping_sub(1)));
        let after_value = match previous {
            Kind::Word => {
                !words::precedes_value(before) && !listed("join update into table exists", before)
            }
            Kind::Symbol => matches!(before, ")" | "]"),
            _ => true,
        } && !(tokens.before(at.wrapping_sub(1)) == "top"
            || before == ")" && tokens.before(tokens.partner(at - 1)) == "top");
        if tokens.key(at) == "]" {
            depth = depth.saturating_sub(1);
        } else if tokens.key(at) == "[" {
            let close = (at + 1..tokens.len().min(at + 20))
                .find(|close| matches!(tokens.key(*close), "]" | "["));
            let is_name = depth == 0
                && before != "array"
                && !(after_value && (tokens.touches_previous(at) || !any_named))
                && tokens.key(at + 1) != "]"
                && (tokens.kind(at + 1) == Kind::Word || tokens.kind(at + 2) == Kind::Word);
            match close.filter(|close| is_name && tokens.key(*close) == "]") {
                Some(close) => {
                    let span = tokens.span(at).start..tokens.span(close).end;
                    replace_name(
                        &mut edits,
                        text,
                        span.clone(),
                        &requoted(syntax, &text[span.start + 1..span.end - 1], before),
                    );
                    (at, any_named) = (close, true);
                }
                None => depth += 1,
            }
        }
        at += 1;
    }
    edits.apply(text)
}

/// Whether a word in double quotes stands where only a value would be written.
fn stands_as_value(tokens: &Tokens<'_>, at: usize, parent: &Node) -> bool {
    let before = tokens.before(at);
    listed(
        "= == <> != < > <= >= like ilike between then else || separator",
        before,
    ) || (parent.part == Part::Infix && before == "and")
        || (parent.part == Part::Case && before == "when" && tokens.key(at + 1) == "then")
        || (parent.part == Part::Group && tokens.before(parent.span.start) == "in")
        || (parent.part == Part::Call && (before == "," || tokens.key(at + 1) == ","))
}

/// Calls `visit` with each node and the one that holds it.
fn each_pair<'n>(tree: &'n Node, visit: &mut impl FnMut(&'n Node, &'n Node)) {
    tree.walk(&mut |parent| {
        parent
            .children
            .iter()
            .for_each(|child| visit(child, parent));
        true
    });
}

/// On an engine that reads `"x"` as a string, finds those that are meant as names.
fn double_quoted_names(
    text: &str,
    syntax: &Syntax,
    request: &Request<'_>,
    notes: &mut Vec<String>,
) -> Result<Option<String>> {
    let tokens = lexer::lex(
        text,
        &Syntax {
            double_quoted_strings: false,
            ..syntax.clone()
        },
    )?;
    let is_quoted = |at: usize| tokens.key(at).starts_with('"');
    let must_be_name = |at: usize| {
        let starts_source = tokens.before(at) == "from"
            && !listed(
                "both leading trailing distinct",
                tokens.before(at.wrapping_sub(1)),
            );
        starts_source && tokens.kind(at.wrapping_sub(2)) != Kind::Text
            || listed("join into update table .", tokens.before(at))
            || tokens.key(at + 1) == "."
    };
    let certain = (0..tokens.len()).any(|at| is_quoted(at) && must_be_name(at));
    let mut names: Vec<_> = (0..tokens.len())
        .filter(|at| is_quoted(*at) && certain)
        .collect();
    if let Some(tree) = tree::parse(&tokens).filter(|_| (0..tokens.len()).any(is_quoted)) {
        let (mut candidates, mut strings) = (Vec::new(), Vec::new());
        each_pair(&tree, &mut |node, parent| {
            if node.part == Part::Name && node.span.len() == 1 && is_quoted(node.span.start) {
                let as_value = stands_as_value(&tokens, node.span.start, parent);
                let is_label = parent.part == Part::Item && parent.alias.is_some();
                candidates.push((node.span.start, as_value, is_label));
            }
        });
        if !candidates.is_empty() {
            let lineage = lineage::trace(&tokens, &tree, syntax, request.names)?;
            let is_known = |at: &usize| {
                lineage
                    .names
                    .get(at)
                    .is_some_and(|slot| matches!(lineage.slots[*slot].origin, Origin::Alias))
            };
            let quotes_names = certain
                || candidates
                    .iter()
                    .any(|(at, as_value, is_label)| !as_value && !is_label && is_known(at));
            for (at, as_value, _) in &candidates {
                match (is_known(at), quotes_names) {
                    (true, true) if !certain => names.push(*at),
                    (true, false) if notes.is_empty() => notes.push(format!(
                        "{} is a string on this database. For the column, write {}.",
                        tokens.text(*at),
                        quote_name(syntax, &tokens.unquoted(*at))
                    )),
                    (false, _) if *as_value => strings.push(*at),
                    _ => {}
                }
            }
        }
        strings.sort_unstable();
        names.retain(|at| strings.binary_search(at).is_err());
    }
    let mut edits = Edits::default();
    names.into_iter().for_each(|at| {
        replace_name(
            &mut edits,
            text,
            tokens.span(at),
            &quote_name(syntax, &tokens.unquoted(at)),
        )
    });
    Ok(edits.apply(text))
}

/// Where a quoted name that fits no column is read as a string, `SUM("Totl")` is 0 and no error.
fn note_unknown_quoted(
    text: &str,
    syntax: &Syntax,
    request: &Request<'_>,
    notes: &mut Vec<String>,
) -> Result<()> {
    let tokens = lexer::lex(text, syntax)?;
    let Some(tree) = tree::parse(&tokens).filter(|tree| !tree.holds(Part::TableFunction)) else {
        return Ok(());
    };
    let lineage = lineage::trace(&tokens, &tree, syntax, request.names)?;
    if lineage.tables.is_empty()
        || lineage
            .tables
            .iter()
            .any(|mention| mention.found.is_empty())
    {
        return Ok(());
    }
    each_pair(&tree, &mut |node, parent| {
        let at = node.span.start;
        if notes.is_empty()
            && (node.part, node.span.len()) == (Part::Name, 1)
            && tokens.key(at).starts_with('"')
            && lineage
                .names
                .get(&at)
                .is_some_and(|slot| matches!(lineage.slots[*slot].origin, Origin::Unknown))
            && !listed("rowid oid _rowid_", &tokens.folded(at))
            && !stands_as_value(&tokens, at, parent)
        {
            notes.push(format!(
                "No column is named {}, so this database reads it as a string.",
                tokens.text(at)
            ));
        }
    });
    Ok(())
}

/// Spells each name as the catalog or its definition in the statement has it.
fn respell(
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
        let name = &mention.node.mark;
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
        let is_unknown = node.part == Part::Name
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

/// Drops a qualifier such as `dbo.` where no schema has that name and the table is in the default one.
fn without_usual_schemas(
    tokens: &Tokens<'_>,
    lineage: &Lineage<'_>,
    request: &Request<'_>,
) -> Result<Option<String>> {
    let mut edits = Edits::default();
    for mention in lineage
        .tables
        .iter()
        .filter(|mention| mention.found.is_empty() && mention.node.mark.len() == 3)
    {
        let start = mention.node.mark.start;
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
            let own = if node.part == Part::Common {
                Some(node.mark.start)
            } else {
                node.alias
            };
            let listed = node
                .child(Part::Columns)
                .filter(|_| matches!(node.part, Part::Common | Part::Derived | Part::Table));
            let columns = listed
                .into_iter()
                .flat_map(|list| list.span.clone())
                .filter(|at| self.tokens.is_name(*at));
            for (at, is_column) in own
                .map(|at| (at, node.part == Part::Item))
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
        let reserved =
            self.tokens.kind(at) == Kind::Word && is_reserved(self.syntax, self.tokens.key(at));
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
        if tokens.kind(at) == Kind::Word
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
        match node.part {
            Part::Table
                if node.mark.len() == 1
                    && !self
                        .lineage
                        .tables
                        .iter()
                        .any(|table| table.node.span == node.span) =>
            {
                self.as_defined(node.mark.start, false);
            }
            Part::Item => node.alias.into_iter().for_each(|at| self.label(at)),
            Part::Columns if matches!(parent.part, Part::Common | Part::Derived) => {
                node.span.clone().for_each(|at| self.label(at));
            }
            Part::Star if !node.mark.is_empty() => self.qualifier(node.mark.end - 1),
            Part::Columns if !matches!(parent.part, Part::Common | Part::Derived | Part::Table) => {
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
            Part::Name => {
                let function = if parent.part == Part::Call {
                    tokens.key(parent.mark.start)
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
                let sorted_by_alias = parent.part == Part::SortKey
                    && node.span.len() == 1
                    && self.as_defined(last, true);
                match self.column(node).filter(|_| !sorted_by_alias) {
                    Some(stored) => self.spell(last, &stored),
                    None => drop(sorted_by_alias || self.as_defined(last, true)),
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
                    if value.part == Part::Name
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
    fitting
        .next()
        .filter(|_| fitting.next().is_none())
        .map(|column| column.name.clone())
}
