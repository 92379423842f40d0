//! Rewrites the markers whose values a driver cannot bind as they stand: lists, binary data as anydb
//! shows it, and a value that is only tested for NULL, whose type no engine can infer.

use std::cell::OnceCell;
use std::ops::Range;

use serde_json::Value as Json;

use super::array_text::{array_literal, has_shown_bytes};
use super::dialect::Target;
use super::lineage::{self, Lineage, Origin};
use super::params::{Binding, bound_value};
use super::tokens::{Edits, Tokens};
use super::tree::{self, Node, NodeKind};
use super::words::listed;
use crate::language::Request;
use crate::model::{Error, Result, Value};
use crate::profile::Profile;

const BINARY_TYPES: [&str; 5] = ["binary", "blob", "bytea", "raw", "image"];
const COMPARISONS: &str = "= == <> != < > <= >= <=> like ilike between";
/// PostgreSQL's operators whose right side is always an array.
const ARRAY_OPERATORS: &str = "?| ?& ??| ??& #> #>> &&";

/// A statement with `?` for each value, in order.
pub struct FittedParams {
    pub text: String,
    pub values: Vec<Value>,
    pub warnings: Vec<String>,
}

/// `None` if every value can be bound where its marker stands.
pub fn fit(
    profile: &Profile,
    request: &Request<'_>,
    tokens: &Tokens<'_>,
    bindings: &[Binding],
) -> Result<Option<FittedParams>> {
    let needs_fitting = |binding: &Binding| {
        matches!(request.params[binding.value], Value::Json(_))
            || shown_bytes(&request.params[binding.value]).is_some()
            || is_quoted_list(tokens, binding.token, &request.params[binding.value])
            || null_test(tokens, binding.token).is_some()
            || is_untyped_argument(profile, request, tokens, binding)
    };
    if !bindings.iter().any(needs_fitting) {
        return Ok(None);
    }
    let tree = tree::parse(tokens);
    let mut fitter = Fitter {
        profile,
        request,
        tokens,
        tree: tree.as_ref(),
        lineage: OnceCell::new(),
        edits: Edits::default(),
        values: Vec::new(),
        warnings: Vec::new(),
    };
    for binding in bindings {
        let (at, value) = (binding.token, &request.params[binding.value]);
        if is_quoted_list(tokens, at, value) {
            fitter.warn("A string in `params` looks like a list, and was compared as one text. Pass the list itself.");
        }
        if let Some(test) = null_test(tokens, at) {
            fitter.decide_null_test(at, test, value);
        } else if let Value::Json(json) = value {
            match &**json {
                Json::Array(items) => fitter.list(at, items)?,
                other => fitter.bind(at, Value::Text(other.to_string())),
            }
        } else if is_untyped_argument(profile, request, tokens, binding) {
            fitter.edits.replace(tokens.span(at), "CAST(? AS TEXT)");
            fitter.values.push(value.clone());
        } else {
            let value = fitter.as_column_takes(at, value.clone());
            fitter.bind(at, value);
        }
    }
    let Fitter {
        edits,
        values,
        warnings,
        ..
    } = fitter;
    Ok(edits.apply(tokens.source).map(|text| FittedParams {
        text,
        values,
        warnings,
    }))
}

/// The marker here, with any parentheses that hold nothing else.
fn with_parentheses(tokens: &Tokens<'_>, marker: usize) -> Range<usize> {
    let mut span = marker..marker + 1;
    while tokens.before(span.start) == "(" && tokens.key(span.end) == ")" {
        span = span.start - 1..span.end + 1;
    }
    span
}

/// If the marker here is all that `IS [NOT] NULL` tests, the tokens of that test.
fn null_test(tokens: &Tokens<'_>, marker: usize) -> Option<Range<usize>> {
    let Range { start, end } = with_parentheses(tokens, marker);
    let starts_condition = listed(
        "( , select where and or not on when having",
        tokens.before(start),
    );
    // The AND of `x BETWEEN a AND ? IS NULL` does not start a condition.
    let ends_between =
        tokens.before(start) == "and" && tokens.before(start.wrapping_sub(2)) == "between";
    let null = end + 1 + usize::from(tokens.key(end + 1) == "not");
    let is_test = tokens.key(end) == "is" && tokens.key(null) == "null";
    (is_test && starts_condition && !ends_between).then_some(start..null + 1)
}

/// The bytes that anydb shows as this text, such as `0x00ff`.
fn shown_bytes(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::Text(text) => Value::bytes_shown_as(text),
        _ => None,
    }
}

/// Whether `IN (?)` is given a list as a string, as some clients send it.
fn is_quoted_list(tokens: &Tokens<'_>, marker: usize, value: &Value) -> bool {
    matches!(value, Value::Text(text) if text.starts_with('[') && text.ends_with(']'))
        && tokens.before(with_parentheses(tokens, marker).start) == "in"
}

/// Whether text or NULL is an argument of a function that takes any type, such as CONCAT.
fn is_untyped_argument(
    profile: &Profile,
    request: &Request<'_>,
    tokens: &Tokens<'_>,
    binding: &Binding,
) -> bool {
    /// Bounds the walk back to the call's name, which a long list of markers would repeat for each.
    const MAX_ARGUMENT_TOKENS: usize = 400;
    let functions = &profile.syntax.workarounds(request.bridge).untyped_functions;
    let mut at = binding.token;
    if functions.is_empty()
        || !matches!(request.params[binding.value], Value::Text(_) | Value::Null)
        || !listed("( ,", tokens.before(at))
        || !listed(") ,", tokens.key(at + 1))
    {
        return false;
    }
    for _ in 0..MAX_ARGUMENT_TOKENS {
        if at == 0 {
            break;
        }
        if tokens.before(at) == "(" {
            return functions
                .iter()
                .any(|name| name.eq_ignore_ascii_case(tokens.before(at - 1)));
        }
        at = tokens.partner(at - 1);
    }
    false
}

struct Fitter<'a> {
    profile: &'a Profile,
    request: &'a Request<'a>,
    tokens: &'a Tokens<'a>,
    tree: Option<&'a Node>,
    lineage: OnceCell<Option<Lineage<'a>>>,
    edits: Edits,
    values: Vec<Value>,
    warnings: Vec<String>,
}

impl<'a> Fitter<'a> {
    fn bind(&mut self, marker: usize, value: Value) {
        self.edits.replace(self.tokens.span(marker), "?");
        self.values.push(value);
    }

    fn warn(&mut self, warning: &str) {
        if !self.warnings.iter().any(|earlier| earlier == warning) {
            self.warnings.push(warning.to_owned());
        }
    }

    /// Text in the form in which anydb shows binary data is that data, where the column is binary.
    fn as_column_takes(&mut self, marker: usize, value: Value) -> Value {
        let Some(bytes) = shown_bytes(&value) else {
            return value;
        };
        if self.takes_bytes(&self.path_to(marker)) {
            Value::Bytes(bytes)
        } else {
            value
        }
    }

    fn bind_array(&mut self, marker: usize, items: &[Json], path: &[&Node]) {
        let is_binary = has_shown_bytes(items) && self.takes_bytes(path);
        self.bind(marker, Value::Text(array_literal(items, is_binary)));
    }

    /// Whether binary data is wanted at the end of `path`. Warns if that cannot be told.
    fn takes_bytes(&mut self, path: &[&Node]) -> bool {
        let type_name = self.wanted_type(path);
        if type_name.is_empty() {
            self.warn("A value in `params` that starts with 0x was bound as text. For binary data, cast its marker to a binary type.");
        }
        BINARY_TYPES.iter().any(|name| type_name.contains(name))
    }

    /// In lower case, the type that the marker at the end of `path` is cast to or compared with.
    fn wanted_type(&self, path: &[&Node]) -> String {
        let mut around = path.iter().rev().skip(1);
        let is_wrapper = |node: &Node| match node.kind {
            NodeKind::Call => listed("any some all", self.tokens.key(node.head.start)),
            kind => kind == NodeKind::Group,
        };
        let Some(node) = around.find(|node| !is_wrapper(node)) else {
            return String::new();
        };
        let type_name = match (node.child(NodeKind::Type), node.kind) {
            (Some(name), _) => Some(self.tokens.text(name.span.start).to_owned()),
            (None, NodeKind::Infix) => node.children.iter().find_map(|side| self.column_type(side)),
            _ => None,
        };
        type_name.unwrap_or_default().to_lowercase()
    }

    fn decide_null_test(&mut self, marker: usize, test: Range<usize>, value: &Value) {
        let tokens = self.tokens;
        if matches!(value, Value::Text(text) if text.is_empty()) {
            // Oracle takes the empty string for NULL, so the engine decides.
            return self.edits.replace(tokens.span(marker), " '' ");
        }
        let is_negated = tokens.key(test.end - 2) == "not";
        let holds = (*value == Value::Null) != is_negated;
        let test = tokens.span(test.start).start..tokens.span(test.end - 1).end;
        self.edits
            .replace(test, if holds { "(1 = 1)" } else { "(1 = 0)" });
    }

    fn list(&mut self, marker: usize, items: &[Json]) -> Result<()> {
        let tokens = self.tokens;
        let (before, after) = (tokens.before(marker), tokens.key(marker + 1));
        let opener = if before == "(" {
            tokens.before(marker - 1)
        } else {
            ""
        };
        let has_arrays = Target::new(self.profile, false).supports("array-literals");
        let path = self.path_to(marker);

        let alone = with_parentheses(tokens, marker);
        if tokens.before(alone.start) == "in" {
            return self.expand(marker, alone, items, &path);
        }
        if before == "["
            && after == "]"
            && tokens.before(marker - 1) == "array"
            && !items.is_empty()
        {
            let markers = self.markers(marker, items, None)?;
            self.edits.replace(tokens.span(marker), markers);
            return Ok(());
        }
        if let [.., test, group, _] = path.as_slice()
            && group.kind == NodeKind::Group
            && tokens.before(group.span.start) == "in"
        {
            return self.expand_among_others(marker, items, test);
        }
        let is_quantified = listed("any some all", opener) && after == ")";
        if has_arrays
            && (is_quantified || listed(ARRAY_OPERATORS, before) || is_cast_to_array(tokens, &path))
        {
            self.bind_array(marker, items, &path);
            return Ok(());
        }
        if is_quantified {
            let test = match (tokens.before(marker - 2), opener) {
                ("=", "any" | "some") => " IN ",
                ("<>" | "!=", "all") => " NOT IN ",
                _ => return Err(misplaced_list()),
            };
            self.edits.replace(
                tokens.span(marker - 3).start..tokens.span(marker - 2).end,
                test,
            );
            return self.expand(marker, marker - 1..marker + 2, items, &path);
        }
        self.single_value(marker, items, &path)
    }

    /// The nodes from the tree's root down to the marker; none if there is no tree.
    fn path_to(&self, marker: usize) -> Vec<&'a Node> {
        let mut path = Vec::from_iter(self.tree);
        while let Some(child) = path.last().and_then(|node| {
            node.children
                .iter()
                .find(|child| child.span.contains(&marker))
        }) {
            path.push(child);
        }
        path
    }

    /// Replaces `list`, the right side of an IN, with a marker for each item.
    fn expand(
        &mut self,
        marker: usize,
        list: Range<usize>,
        items: &[Json],
        path: &[&Node],
    ) -> Result<()> {
        let tokens = self.tokens;
        let test = path
            .iter()
            .rfind(|node| node.kind == NodeKind::Infix && node.span.end == list.end);
        let span = tokens.span(list.start).start..tokens.span(list.end - 1).end;
        if !items.is_empty() {
            let markers = self.markers(marker, items, test.map(|test| &test.children[0]))?;
            self.edits.replace(span, format!("({markers})"));
            return Ok(());
        }
        let Some(test) = test else {
            return Err(Error::input(format!(
                "The list for {} is empty, and SQL has no empty IN (). Leave that condition out.",
                tokens.text(marker)
            )));
        };
        // The left side stays, so that its names are still checked and its markers bound.
        let left = &test.children[0];
        let outcome = if listed("not <> !=", tokens.key(test.head.start)) {
            "OR 1 = 1"
        } else {
            "AND 1 = 0"
        };
        let (start, end) = (
            tokens.span(left.span.start).start,
            tokens.span(left.span.end - 1).end,
        );
        if is_row(left) {
            self.edits.replace(tokens.span(left.span.start), "((");
            for item in &left.children[1..] {
                self.edits
                    .replace(tokens.span(item.span.start - 1), ") IS NULL AND (");
            }
            self.edits
                .replace(end..span.end, format!(" IS NULL {outcome})"));
        } else {
            self.edits.insert(start, "((");
            self.edits
                .replace(end..span.end, format!(") IS NULL {outcome})"));
        }
        Ok(())
    }

    /// For a list that shares its parentheses with other values, as in `IN (0, ?)`.
    fn expand_among_others(&mut self, marker: usize, items: &[Json], test: &Node) -> Result<()> {
        if items.is_empty() {
            return Err(Error::input(
                "An empty list must stand alone in its IN (?). Put the other values into the list.",
            ));
        }
        let markers = self.markers(marker, items, test.children.first())?;
        self.edits.replace(self.tokens.span(marker), markers);
        Ok(())
    }

    /// Binds the items. Where `subject` is a row, as in `(a, b) IN (?)`, each is a list of its own.
    fn markers(&mut self, marker: usize, items: &[Json], subject: Option<&Node>) -> Result<String> {
        let width = subject
            .filter(|subject| is_row(subject))
            .map(|row| row.children.len());
        let mut markers = Vec::new();
        for item in items {
            let cells = match (item, width) {
                (Json::Array(cells), Some(width)) if cells.len() == width => cells.as_slice(),
                (_, None) => std::slice::from_ref(item),
                _ => {
                    return Err(Error::input(
                        "Each item of this list must be a list with one value for each column \
                         before IN.",
                    ));
                }
            };
            for cell in cells {
                if cell.is_array() || cell.is_object() {
                    return Err(Error::input(
                        "A list for IN holds plain values. To compare with a JSON value, pass it \
                         as a string.",
                    ));
                }
                let value = self.as_column_takes(marker, bound_value(cell)?);
                self.values.push(value);
            }
            let row = vec!["?"; cells.len()].join(", ");
            markers.push(if width.is_some() {
                format!("({row})")
            } else {
                row
            });
        }
        Ok(markers.join(", "))
    }

    /// A list where one value is expected is JSON text, or an array if its column is one.
    fn single_value(&mut self, marker: usize, items: &[Json], path: &[&Node]) -> Result<()> {
        let tokens = self.tokens;
        let operation = path
            .iter()
            .rev()
            .skip(1)
            .find(|node| node.kind != NodeKind::Group);
        let operation = operation.filter(|node| {
            node.kind == NodeKind::Infix && node.children[0].kind != NodeKind::Columns
        });
        let column_type = self.wanted_type(path);
        let is_array = column_type.ends_with(']') || column_type.starts_with('_');
        if is_array && Target::new(self.profile, false).supports("array-literals") {
            self.bind_array(marker, items, path);
            return Ok(());
        }
        let is_compared = match operation {
            Some(node) => listed(COMPARISONS, tokens.key(node.head.end - 1)),
            None => path.is_empty() && listed(COMPARISONS, tokens.before(marker)),
        };
        if is_compared && !is_array && !column_type.contains("json") {
            let could_hold_json = column_type.is_empty()
                || ["char", "text", "clob", "string"]
                    .iter()
                    .any(|word| column_type.contains(word));
            if !could_hold_json {
                return Err(misplaced_list());
            }
        }
        let is_json_call = |node: &&Node| {
            node.kind == NodeKind::Call && tokens.key(node.head.end - 1).contains("json")
        };
        let is_stored = path.iter().any(|node| node.kind == NodeKind::Stored);
        let is_meant = column_type.contains("json")
            || path.iter().any(is_json_call)
            || (is_stored && !is_compared);
        if !is_meant {
            self.warn("A list in `params` was bound as JSON text. To match any of its values, write IN (?).");
        }
        self.bind(marker, Value::Text(Json::from(items).to_string()));
        Ok(())
    }

    /// The declared type, if this is a column of the catalog.
    fn column_type(&self, node: &Node) -> Option<String> {
        let name = node.unwrapped();
        if name.kind != NodeKind::Name {
            return None;
        }
        let trace = || {
            lineage::trace(
                self.tokens,
                self.tree?,
                &self.profile.syntax,
                self.request.names,
            )
            .ok()
        };
        let lineage = self.lineage.get_or_init(trace).as_ref()?;
        let slot = lineage.slots[*lineage.names.get(&name.span.start)?]
            .inputs
            .first()?;
        match &lineage.slots[*slot].origin {
            Origin::Column(table, position) => Some(table.columns[*position].type_name.clone()),
            _ => None,
        }
    }
}

fn misplaced_list() -> Error {
    Error::input(
        "A list in `params` stands where one value is expected. To match any of its values, \
         write IN (?).",
    )
}

fn is_row(node: &Node) -> bool {
    node.kind == NodeKind::Group && node.head.is_empty() && node.children.len() > 1
}

/// Whether the marker stands in `?::int[]` or `CAST(? AS int[])`.
fn is_cast_to_array(tokens: &Tokens<'_>, path: &[&Node]) -> bool {
    let [.., cast, _] = path else {
        return false;
    };
    cast.child(NodeKind::Type)
        .is_some_and(|name| listed("] array", tokens.key(name.span.end - 1)))
}
