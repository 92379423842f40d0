//! SQL: tokens, parameters, the guard, masks and the dialect.

mod dialect;
mod driver_text;
mod fragments;
mod guard;
mod lexer;
mod lineage;
mod params;
mod policy;
mod quoting;
#[cfg(test)]
mod testing;
mod tokens;
mod tree;
mod words;

use indexmap::IndexSet;

pub use dialect::probes;
pub use fragments::{parameter_names, with_true_division};
pub(super) use guard::require;
pub(super) use lexer::LARGEST_STATEMENT;
pub use policy::{MaskPlan, Policy};
pub use quoting::{quote_name, quote_text, show_name};

use self::dialect::Fitted;
use self::dialect::names::Renamed;
use self::params::Binding;
use self::tokens::Tokens;
use self::tree::{Node, Part};
use super::{Effect, Prepared, Request, Runnable};
use crate::model::{Result, TableName};
use crate::profile::Profile;
use crate::profile::syntax::Syntax;

pub(super) fn prepare(profile: &Profile, request: &Request<'_>) -> Result<Prepared> {
    let syntax = &profile.syntax;
    let renamed = if request.rewrite {
        dialect::names::fit(profile, request)?
    } else {
        Renamed::default()
    };
    let tokens = lexer::lex(renamed.text.as_deref().unwrap_or(request.text), syntax)?;
    let bindings = params::bind(&tokens, request.params.len())?;
    let tree = tree::parse(&tokens);
    let fitted = match tree.as_ref().filter(|_| request.rewrite) {
        Some(tree) => dialect::fit(profile, request, (&tokens, tree, &bindings), &renamed.forms)?,
        None => Fitted::default(),
    };
    let prepared = match &fitted.rewritten {
        Some((text, values)) => {
            let tokens = lexer::lex(text, syntax)?;
            let mut bindings = params::bind(&tokens, values.len())?;
            bindings
                .iter_mut()
                .for_each(|binding| binding.value = values[binding.value]);
            admit(profile, request, &tokens, &bindings, None)?
        }
        None => admit(profile, request, &tokens, &bindings, tree)?,
    };
    Ok(Prepared {
        rewritten: fitted
            .rewritten
            .map(|(text, _)| text)
            .or_else(|| renamed.text.clone()),
        warnings: [renamed.warnings.clone(), fitted.warnings].concat(),
        advice: fitted.advice,
        ..prepared
    })
}

/// Adjusts the text to the driver and judges the result. `tree` is the text's, if it is at hand.
fn admit(
    profile: &Profile,
    request: &Request<'_>,
    tokens: &Tokens<'_>,
    bindings: &[Binding],
    tree: Option<Node>,
) -> Result<Prepared> {
    let syntax = &profile.syntax;
    let adjusted = driver_text::adjust(
        tokens,
        bindings,
        syntax,
        syntax.workarounds(request.bridge),
        request.max_rows,
    );
    let adjusted = adjusted
        .as_deref()
        .map(|text| lexer::lex(text, syntax))
        .transpose()?;
    let sent = adjusted.as_ref().unwrap_or(tokens);
    let verdict = guard::judge(profile, sent)?;
    verdict.admit(request.permissions, request.confirm)?;
    let tree = tree
        .filter(|_| adjusted.is_none())
        .or_else(|| tree::parse(sent));
    let statement = policy::Statement {
        tokens: sent,
        tree: tree.as_ref(),
        profile,
        names: request.names,
    };
    let masks = request.policy.apply(&statement, &verdict)?;
    let (tables, columns) = names_used(sent, tree.as_ref(), syntax);
    let values = bindings
        .iter()
        .map(|binding| request.params[binding.value].clone())
        .collect();
    Ok(Prepared {
        runnable: Runnable::new(
            sent.source.to_owned(),
            values,
            verdict.effect == Effect::Read,
        ),
        effect: verdict.effect,
        rewritten: None,
        warnings: Vec::new(),
        advice: None,
        tables,
        columns,
        masks,
        returns_changed_rows: verdict.effect == Effect::Write && has_returning(sent),
    })
}

fn has_returning(tokens: &Tokens<'_>) -> bool {
    let outermost = std::iter::successors(Some(0), |at| Some(tokens.skip(*at)))
        .take_while(|at| *at < tokens.len());
    outermost
        .map(|at| tokens.key(at))
        .any(|word| matches!(word, "returning" | "output"))
}

/// The tables and the columns. Without a tree, the words before a name tell which it is.
fn names_used(
    tokens: &Tokens<'_>,
    tree: Option<&Node>,
    syntax: &Syntax,
) -> (Vec<TableName>, Vec<String>) {
    let (mut tables, mut commons, mut columns) =
        (IndexSet::new(), IndexSet::new(), IndexSet::new());
    let name = |span: &std::ops::Range<usize>| lineage::table_name(tokens, span, syntax);
    if let Some(tree) = tree {
        tree.walk(&mut |node| {
            match node.part {
                Part::Table => drop(tables.insert(name(&node.mark))),
                Part::Common => drop(commons.insert(name(&node.mark))),
                Part::Name => drop(columns.insert(tokens.unquoted(node.span.end - 1))),
                Part::Columns => columns.extend(
                    node.span
                        .clone()
                        .filter(|at| tokens.is_name(*at))
                        .map(|at| tokens.unquoted(at)),
                ),
                _ => {}
            }
            true
        });
    } else {
        for at in (0..tokens.len())
            .filter(|at| tokens.is_name(*at) && !words::is_reserved(tokens.key(*at)))
        {
            if words::listed(
                "from join into insert replace ignore update table truncate",
                tokens.before(at),
            ) {
                let qualified = tokens.key(at + 1) == "." && tokens.is_name(at + 2);
                tables.insert(name(&(at..at + if qualified { 3 } else { 1 })));
            } else if at > 0 && !matches!(tokens.key(at + 1), "(" | ".") {
                columns.insert(tokens.unquoted(at));
            }
        }
    }
    tables.retain(|table| !commons.contains(table));
    (
        tables.into_iter().collect(),
        columns.into_iter().map(Into::into).collect(),
    )
}
