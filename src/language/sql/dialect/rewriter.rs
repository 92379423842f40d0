//! Walks a statement from its leaves up and replaces what the engine would not take as meant.

use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::super::lineage::{self, Lineage};
use super::super::params::Binding;
use super::super::tokens::{Kind, Tokens};
use super::super::tree::{Node, Part};
use super::super::words::listed;
use super::paging::Page;
use super::spell::{Speller, Sql};
use super::types::Type;
use super::vocabulary::{self, Families, IDIOMS};
use crate::language::Request;
use crate::model::{Result, Value};
use crate::profile::Profile;
use crate::profile::dialect::Dialect;

/// Encloses a parameter's number in rewritten text. The token reader lets no statement hold it.
pub const MARK: char = '\0';

struct Replacement {
    sql: Sql,
    /// Whether it needs parentheses where it stands.
    enclose: bool,
}

/// What a walk found out about the statement.
pub struct Findings {
    /// The families that have every idiom met so far.
    pub families: Families,
    /// Whether the engine does not take one of them.
    pub foreign: bool,
    pub warnings: Vec<String>,
    /// Idioms that the engine does not take and that have no faithful form on it.
    pub stuck: Vec<String>,
}

pub struct Rewriter<'a> {
    pub tokens: &'a Tokens<'a>,
    pub dialect: &'a Dialect,
    pub speller: Speller<'a>,
    pub request: &'a Request<'a>,
    tree: &'a Node,
    bindings: &'a [Binding],
    /// The families that the statement may be written in; none if it is mixed or the engine's own.
    pub source: Families,
    /// Set once the statement is known not to suit the engine, so that reading the catalog is worth it.
    pub thorough: bool,
    pub findings: Findings,
    pub ancestors: Vec<&'a Node>,
    /// Row limits that an outer query's ROWNUM hands to the query at this token.
    pub handed_down: HashMap<usize, Page>,
    /// For each select item that was given a label, by its first token, the length of its text without it.
    pub labelled: HashMap<usize, usize>,
    replacements: BTreeMap<(usize, Reverse<usize>), Replacement>,
    lineage: OnceCell<Result<Lineage<'a>>>,
    pub types: RefCell<HashMap<(usize, usize), Type>>,
    pub inferring: Cell<usize>,
    /// The names and aliases of the tables that an outer join may fill with NULLs.
    pub outer_joined: OnceCell<HashSet<&'a str>>,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        profile: &'a Profile,
        request: &'a Request<'a>,
        tokens: &'a Tokens<'a>,
        tree: &'a Node,
        bindings: &'a [Binding],
    ) -> Self {
        Self {
            tokens,
            dialect: &profile.dialect,
            speller: Speller::new(profile),
            request,
            tree,
            bindings,
            source: Families::NONE,
            thorough: false,
            findings: Findings {
                families: Families::WRITTEN,
                foreign: false,
                warnings: Vec::new(),
                stuck: Vec::new(),
            },
            ancestors: Vec::new(),
            handed_down: HashMap::new(),
            labelled: HashMap::new(),
            replacements: BTreeMap::new(),
            lineage: OnceCell::new(),
            types: RefCell::default(),
            inferring: Cell::new(0),
            outer_joined: OnceCell::new(),
        }
    }

    /// The new text, if there is one. A first walk tells the statement's family, by which a second reads
    /// what families read differently.
    pub fn run(&mut self) -> Result<Option<String>> {
        self.visit(self.tree);
        self.findings.foreign |= !self.replacements.is_empty();
        if self.findings.foreign || self.request.repair_names {
            self.source = if self.findings.foreign {
                self.findings.families
            } else {
                Families::NONE
            };
            self.thorough = true;
            self.replacements.clear();
            self.labelled.clear();
            self.types.get_mut().clear();
            self.findings.warnings.clear();
            self.findings.stuck.clear();
            self.visit(self.tree);
        }
        if let Some(Err(error)) = self
            .lineage
            .get()
            .filter(|traced| traced.as_ref().is_err_and(|e| e.ends_call()))
        {
            return Err(error.clone());
        }
        if !self.thorough {
            self.warn_of_other_reading();
            return Ok(None);
        }
        Ok(self.result())
    }

    fn result(&self) -> Option<String> {
        if self.replacements.is_empty() || self.speller.is_spent() {
            return None;
        }
        let (all, source) = (0..self.tokens.len(), self.tokens.source);
        let (start, end) = (self.tokens.span(0).start, self.tokens.span(all.end - 1).end);
        Some(format!(
            "{}{}{}",
            &source[..start],
            self.text(all),
            &source[end..]
        ))
    }

    /// A statement can suit the engine and yet be plainly in the style of one family that reads it otherwise.
    fn warn_of_other_reading(&mut self) {
        let families = self.findings.families;
        if families.names().count() != 1
            || families.has(self.dialect.family)
            || self.dialect.try_first
        {
            return;
        }
        self.source = families;
        self.types.get_mut().clear();
        self.visit(self.tree);
        if let Some(other) = self.result() {
            let (family, short) = (
                families.names().collect::<String>(),
                other.len() < 600 && !other.contains(MARK),
            );
            let fix = if short {
                format!(" For that meaning, send: {other}")
            } else {
                String::new()
            };
            self.warn(&format!("This went as written, but in the {family} dialect it would mean something else.{fix}"));
        }
    }

    fn visit(&mut self, node: &'a Node) {
        if node.part == Part::Select {
            self.hand_down_rownum(node);
        }
        self.ancestors.push(node);
        node.children.iter().for_each(|child| self.visit(child));
        self.ancestors.pop();
        if self.speller.is_spent() {
            return;
        }
        let replacement = match node.part {
            Part::Literal => self.literal(node),
            Part::TypedText => self.typed_text(node),
            Part::Name => self.bare_function(node),
            Part::Call => self.call(node),
            Part::Cast => self.double_colon(node),
            Part::Infix => self.infix(node),
            Part::Suffix => self.suffix(node),
            Part::Logic => self.logic(node),
            _ => {
                self.clause(node);
                None
            }
        };
        if let Some(sql) = replacement {
            self.replace(node, sql);
        }
        self.fit_whole_number(node);
        self.fit_truth(node);
    }

    pub fn lineage(&self) -> Option<&Lineage<'a>> {
        let syntax = &self.speller.profile.syntax;
        self.lineage
            .get_or_init(|| lineage::trace(self.tokens, self.tree, syntax, self.request.names))
            .as_ref()
            .ok()
    }

    /// The nearest enclosing node that is not a pair of parentheses.
    pub fn parent(&self) -> Option<&'a Node> {
        self.ancestors
            .iter()
            .rfind(|node| std::ptr::eq(node.bare(), **node))
            .copied()
    }

    /// Notes that the statement uses an idiom of these families.
    pub fn note(&mut self, families: Families, taken: bool) -> bool {
        self.findings.families = self.findings.families.and(families);
        self.findings.foreign |= !taken;
        taken
    }

    /// Whether an idiom that the engine is not known to take goes as written for now.
    pub fn gets_a_try(&self, key: &str) -> bool {
        self.dialect.try_first && !self.request.repair_names && !self.lacks(key)
    }

    pub fn lacks(&self, key: &str) -> bool {
        vocabulary::lacks(self.dialect, key)
    }

    /// Whether the engine is known to have a form.
    pub fn has(&self, form: &str) -> bool {
        vocabulary::has(self.dialect, form, IDIOMS.forms[form])
    }

    /// Whether a form would go as written.
    pub fn allows(&self, form: &str) -> bool {
        self.has(form) || self.gets_a_try(form)
    }

    /// The same, for a form that the statement uses.
    pub fn takes(&mut self, form: &str) -> bool {
        self.note(IDIOMS.forms[form], self.allows(form))
    }

    /// Whether the statement's family behaves so, if that is known.
    pub fn habit(&self, form: &str) -> Option<bool> {
        let agreeing = self.source.and(IDIOMS.forms[form]);
        (!self.source.is_empty() && (agreeing.is_empty() || agreeing == self.source))
            .then_some(!agreeing.is_empty())
    }

    /// The family's behaviour, or else the engine's.
    pub fn as_meant(&self, form: &str) -> bool {
        self.habit(form).unwrap_or_else(|| self.has(form))
    }

    pub fn warn(&mut self, text: &str) {
        if !self.findings.warnings.iter().any(|earlier| earlier == text) {
            self.findings.warnings.push(text.to_owned());
        }
    }

    /// Passes a rewrite on, and notes the idiom if there is none.
    pub fn or_stuck<T>(&mut self, idiom: &str, rewrite: Option<T>) -> Option<T> {
        let stuck = &mut self.findings.stuck;
        if rewrite.is_none()
            && stuck.len() < 5
            && !stuck
                .iter()
                .any(|earlier| earlier.eq_ignore_ascii_case(idiom))
        {
            stuck.push(idiom.to_uppercase());
        }
        rewrite
    }

    pub fn key(&self, node: &Node) -> &'a str {
        self.tokens.key(node.span.start)
    }

    pub fn parameter(&self, node: &Node) -> Option<&'a Value> {
        let position = self
            .bindings
            .binary_search_by_key(&node.span.start, |binding| binding.token)
            .ok()?;
        self.request
            .params
            .get(self.bindings[position].value)
            .filter(|_| node.span.len() == 1)
    }

    /// The value of a string literal or a text parameter.
    pub fn constant(&self, node: &Node) -> Option<String> {
        let node = node.bare();
        if let Some(replaced) = self.replaced(node) {
            return replaced.constant.clone();
        }
        if let Some(Value::Text(text)) = self.parameter(node) {
            return Some(text.clone());
        }
        let is_plain = node.part == Part::Literal
            && self.tokens.kind(node.span.start) == Kind::Text
            && self
                .key(node)
                .trim_start_matches('n')
                .starts_with(['\'', '"']);
        let text = is_plain.then(|| self.tokens.unquoted(node.span.start))?;
        let escapes = self.speller.profile.syntax.backslash_escapes == Some(true);
        Some(if escapes {
            super::operators::unescape(&text)
        } else {
            text.into_owned()
        })
    }

    fn replaced(&self, node: &Node) -> Option<&Sql> {
        self.replacements
            .get(&(node.span.start, Reverse(node.span.end)))
            .map(|replacement| &replacement.sql)
    }

    pub fn is_changed(&self, node: &Node) -> bool {
        let within =
            (node.span.start, Reverse(node.span.end))..(node.span.end, Reverse(usize::MAX));
        !node.span.is_empty() && self.replacements.range(within).next().is_some()
    }

    /// The type that the expression has on the engine.
    pub fn kind(&self, node: &Node) -> Type {
        let replaced = self.replaced(node).or_else(|| self.replaced(node.bare()));
        replaced
            .map(|sql| sql.kind)
            .filter(|kind| *kind != Type::Unknown)
            .unwrap_or_else(|| self.type_of(node))
    }

    /// An expression as rewritten so far.
    pub fn sql(&self, node: &Node) -> Sql {
        let kind = self.kind(node);
        if let Some(replaced) = self.replaced(node) {
            return replaced.clone().of(kind);
        }
        let atomic = match node.part {
            Part::Call => node.children.len() == node.arguments().len(),
            part => matches!(
                part,
                Part::Literal | Part::Name | Part::Group | Part::Case | Part::Star
            ),
        };
        Sql {
            text: self.text(node.span.clone()),
            kind,
            atomic,
            constant: self.constant(node),
            date: None,
        }
    }

    pub fn sqls(&self, nodes: &[Node]) -> Vec<Sql> {
        nodes.iter().map(|node| self.sql(node)).collect()
    }

    /// These tokens as rewritten so far.
    pub fn text(&self, range: Range<usize>) -> String {
        let (tokens, mut text, mut at) = (self.tokens, String::new(), range.start);
        while at < range.end {
            // An empty span, as malformed text can give, would never be passed.
            let ahead = self
                .replacements
                .range((at, Reverse(range.end))..(range.end, Reverse(usize::MAX)));
            let next = ahead
                .into_iter()
                .find(|((start, Reverse(end)), _)| start < end && *end <= range.end);
            let stop = next.map_or(range.end, |((start, _), _)| *start);
            let gap = |to: usize| &tokens.source[tokens.span(to - 1).end..tokens.span(to).start];
            for token in at..stop {
                text.push_str(if token > range.start { gap(token) } else { "" });
                match self
                    .bindings
                    .binary_search_by_key(&token, |binding| binding.token)
                {
                    Ok(position) => join(
                        &mut text,
                        &format!("{MARK}{}{MARK}", self.bindings[position].value),
                    ),
                    Err(_) if token == at => join(&mut text, tokens.text(token)),
                    Err(_) => text.push_str(tokens.text(token)),
                }
            }
            let Some(((start, Reverse(end)), Replacement { sql, enclose })) = next else {
                break;
            };
            let gap = if *start > range.start {
                gap(*start)
            } else {
                ""
            };
            text.push_str(if sql.text.is_empty() && gap.trim().is_empty() {
                ""
            } else {
                gap
            });
            join(
                &mut text,
                &if *enclose && (*start..*end) != range {
                    sql.operand()
                } else {
                    sql.text.clone()
                },
            );
            at = *end;
        }
        self.speller.spend(text.len());
        text
    }

    /// Replaces an expression, which is the node being visited or one below it.
    pub fn replace(&mut self, node: &Node, sql: Sql) {
        let (before, after) = (
            self.tokens.before(node.span.start),
            self.tokens.key(node.span.end),
        );
        let opens = matches!(
            before,
            "(" | "," | "select" | "where" | "having" | "on" | "by" | "when" | "then" | "else"
        );
        let is_operator = |node: &&Node| {
            matches!(
                node.part,
                Part::Infix
                    | Part::Prefix
                    | Part::Suffix
                    | Part::Cast
                    | Part::Logic
                    | Part::Interval
            )
        };
        let holder = self.ancestors.last().filter(|parent| is_operator(parent));
        let is_selected_test = sql.kind == Type::Condition
            && self
                .ancestors
                .last()
                .is_some_and(|parent| parent.part == Part::Item);
        let sql = if is_selected_test {
            Sql {
                text: sql.operand(),
                atomic: true,
                ..sql
            }
        } else {
            sql
        };
        let is_compared = holder.is_some_and(|parent| {
            parent.part == Part::Infix
                && listed(
                    "= <> != < > <= >= between",
                    self.tokens.key(parent.mark.start),
                )
        });
        let alone = (opens && (holder.is_none() || matches!(after, ")" | ",")))
            || (is_compared && (sql.kind.is_moment() || sql.kind.is_number()));
        let is_case = sql.text.starts_with("CASE ")
            && sql.text.ends_with(" END")
            && sql.text.matches("CASE ").count() == 1;
        self.replacements.insert(
            (node.span.start, Reverse(node.span.end)),
            Replacement {
                sql,
                enclose: !alone && !is_case,
            },
        );
    }

    /// Replaces an operand of the node being visited, or anything else that may stand beside an operator.
    pub fn replace_operand(&mut self, node: &Node, sql: Sql) {
        self.replacements.insert(
            (node.span.start, Reverse(node.span.end)),
            Replacement { sql, enclose: true },
        );
    }

    /// Replaces tokens with text that needs no parentheses.
    pub fn put(&mut self, range: Range<usize>, text: impl Into<String>) {
        let sql = Sql {
            text: text.into(),
            ..Sql::default()
        };
        self.replacements.insert(
            (range.start, Reverse(range.end)),
            Replacement {
                sql,
                enclose: false,
            },
        );
    }

    pub fn surround(&mut self, range: Range<usize>, before: &str, after: &str) {
        self.put(
            range.clone(),
            format!("{before}{}{after}", self.text(range)),
        );
    }
}

/// Appends, keeping two words, or two minus signs, apart.
fn join(text: &mut String, more: &str) {
    let is_wordy = |c: char| c.is_alphanumeric() || matches!(c, '_' | '\'' | '"' | '`' | MARK);
    if (text.ends_with(is_wordy) && more.starts_with(is_wordy))
        || (text.ends_with('-') && more.starts_with('-'))
    {
        text.push(' ');
    }
    text.push_str(more);
}
