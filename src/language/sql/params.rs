//! Matches parameter markers, in whatever style, to the caller's values.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use super::tokens::{Edits, TokenKind, Tokens};
use super::{lexer, quote_text};
use crate::model::{Error, Result, Value};
use crate::profile::syntax::Syntax;

/// A marker's position among the tokens, and its value's among the parameters.
#[derive(Debug, Clone, Copy)]
pub struct Binding {
    pub token: usize,
    pub value: usize,
}

#[derive(PartialEq)]
enum Style<'a> {
    Positional,
    Numbered(usize),
    Named(&'a str),
}

fn style(marker: &str) -> Style<'_> {
    let name = marker[1..].split(':').next().unwrap_or_default();
    let number = name
        .strip_prefix("param")
        .or_else(|| name.strip_prefix('p'))
        .unwrap_or(name);
    match number.parse() {
        _ if name.is_empty() => Style::Positional,
        Ok(number) if number_follows(marker, name) => Style::Numbered(number),
        _ => Style::Named(name),
    }
}

/// `:p2` is only a name, but `@p2` and `{param2:Type}` are how drivers count.
fn number_follows(marker: &str, name: &str) -> bool {
    !marker.starts_with(':') || !name.starts_with('p')
}

pub fn bind(tokens: &Tokens<'_>, values: usize) -> Result<Vec<Binding>> {
    // A routine's body has markers of its own.
    if values == 0
        && matches!(
            tokens.key(0),
            "create" | "alter" | "prepare" | "declare" | "begin"
        )
    {
        return Ok(Vec::new());
    }
    let of_kind = |kind| (0..tokens.len()).filter(move |at| tokens.kind(*at) == kind);
    let mut markers: Vec<_> = of_kind(TokenKind::Marker).collect();
    if markers.is_empty() && values > 0 {
        markers = of_kind(TokenKind::Variable)
            .filter(|at| !tokens.key(*at).starts_with("@@"))
            .collect();
    }
    let styles: Vec<_> = markers.iter().map(|at| style(tokens.key(*at))).collect();
    if styles
        .windows(2)
        .any(|pair| std::mem::discriminant(&pair[0]) != std::mem::discriminant(&pair[1]))
    {
        return Err(Error::input(
            "The statement mixes styles of parameter markers. Use one: ?, $1, :name or @param0.",
        ));
    }
    let first_number = usize::from(!styles.contains(&Style::Numbered(0)));
    let mut names = HashMap::new();
    let mut bindings = Vec::with_capacity(markers.len());
    for (position, (style, token)) in styles.iter().zip(&markers).enumerate() {
        let next = names.len();
        let value = match style {
            Style::Positional => position,
            Style::Numbered(number) => number - first_number,
            Style::Named(name) => *names.entry(*name).or_insert(next),
        };
        bindings.push(Binding {
            token: *token,
            value,
        });
    }
    let used: HashSet<_> = bindings.iter().map(|binding| binding.value).collect();
    let wanted = used.iter().max().map_or(0, |last| last.saturating_add(1));
    if wanted == values && used.len() == values {
        return Ok(bindings);
    }
    if !names.is_empty() && markers.len() == values {
        return Ok(markers
            .into_iter()
            .enumerate()
            .map(|(value, token)| Binding { token, value })
            .collect());
    }
    Err(Error::input(if wanted == values {
        format!(
            "The statement uses only {} of the {values} values in `params`. Number its markers \
             without gaps.",
            used.len()
        )
    } else {
        format!(
            "The statement takes {wanted} parameter(s), but `params` has {values}. Give one \
             value for each marker (?, $1, :1, :name or @param0); a marker inside quotes is only \
             text."
        )
    }))
}

/// A statement's text with each marker's value written in its place.
pub(crate) fn with_literals(syntax: &Syntax, text: &str, values: &[Value]) -> Result<String> {
    let tokens = lexer::lex(text, syntax)?;
    let mut edits = Edits::default();
    for binding in bind(&tokens, values.len())? {
        let literal = match &values[binding.value] {
            Value::Null => "NULL".to_owned(),
            Value::Bool(flag) => u8::from(*flag).to_string(),
            Value::Int(number) => number.to_string(),
            Value::Float(number) => format!("{number:e}"),
            Value::Decimal(digits) => digits.clone(),
            other => quote_text(syntax, &other.text().unwrap_or_default()),
        };
        // The spaces keep a sign or a digit from joining its neighbour.
        edits.replace(tokens.span(binding.token), format!(" {literal} "));
    }
    Ok(edits.apply(text).unwrap_or_else(|| text.to_owned()))
}

/// The value to bind for an item of `params`. A list stays one until its marker's place is known.
pub(crate) fn bound_value(json: &Json) -> Result<Value> {
    const FIRST_INEXACT_INTEGER: f64 = (1_u64 << 53) as f64;
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::String(text) => Value::Text(text.clone()),
        Json::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(integer), _) => Value::Int(integer),
            _ if number.is_u64() => Value::Decimal(number.to_string()),
            // As digits, so that 19.99 equals a DECIMAL column's 19.99.
            (_, Some(float)) if float.abs() < FIRST_INEXACT_INTEGER && float.abs() > 1e-20 => {
                Value::Decimal(float.to_string())
            }
            (_, Some(float)) if float.abs() < 1.0 || float.abs() >= 1e40 => Value::Float(float),
            _ => {
                return Err(Error::input(format!(
                    "The number {number} has more digits than JSON carries exactly. Pass it as a \
                     string."
                )));
            }
        },
        Json::Array(_) => Value::Json(Box::new(json.clone())),
        Json::Object(_) => Value::Text(json.to_string()),
    })
}
