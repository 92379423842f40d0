//! A metric that is arithmetic on other metrics.

use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator, Value,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

const FUNCTIONS: [&str; 4] = ["ROUND", "ABS", "COALESCE", "NULLIF"];
const LONGEST_FORMULA: usize = 2_000;

#[derive(Debug, Clone, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Formula {
    pub text: String,
    pub term: Term,
}

#[derive(Debug, Clone)]
pub enum Term {
    Metric(String),
    Number(String),
    Operation(char, Box<[Term; 2]>),
    Call(String, Vec<Term>),
}

impl TryFrom<String> for Formula {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let advice = || {
            format!(
                "a formula has names of metrics, numbers, + - * / ( ), and {}",
                FUNCTIONS.join(", ")
            )
        };
        Ok(Self {
            term: parse_whole(&text)
                .as_ref()
                .and_then(term)
                .ok_or_else(advice)?,
            text,
        })
    }
}

fn parse_whole(text: &str) -> Option<Expr> {
    if text.len() > LONGEST_FORMULA {
        return None;
    }
    let mut parser = Parser::new(&GenericDialect).try_with_sql(text).ok()?;
    let expression = parser.parse_expr().ok()?;
    if parser.peek_token() != Token::EOF {
        return None;
    }
    Some(expression)
}

fn term(expression: &Expr) -> Option<Term> {
    Some(match expression {
        Expr::Identifier(name) => Term::Metric(name.value.clone()),
        Expr::Value(value) if matches!(value.value, Value::Number(..)) => {
            Term::Number(value.to_string())
        }
        Expr::Nested(inner) => term(inner)?,
        Expr::UnaryOp {
            op: UnaryOperator::Minus,
            expr,
        } => Term::Operation('-', Box::new([Term::Number("0".into()), term(expr)?])),
        Expr::BinaryOp { left, op, right } => {
            let sign = match op {
                BinaryOperator::Plus => '+',
                BinaryOperator::Minus => '-',
                BinaryOperator::Multiply => '*',
                BinaryOperator::Divide => '/',
                _ => return None,
            };
            Term::Operation(sign, Box::new([term(left)?, term(right)?]))
        }
        Expr::Function(call) => {
            let name = Some(call.name.to_string().to_uppercase())
                .filter(|name| FUNCTIONS.contains(&name.as_str()))?;
            let FunctionArguments::List(list) = &call.args else {
                return None;
            };
            let argument = |argument: &FunctionArg| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expression)) => term(expression),
                _ => None,
            };
            Term::Call(name, list.args.iter().map(argument).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

impl Term {
    /// The metrics that it names, in order.
    pub fn metrics(&self) -> Vec<&str> {
        match self {
            Self::Metric(name) => vec![name],
            Self::Number(_) => Vec::new(),
            Self::Operation(_, sides) => sides.iter().flat_map(Self::metrics).collect(),
            Self::Call(_, arguments) => arguments.iter().flat_map(Self::metrics).collect(),
        }
    }
}
