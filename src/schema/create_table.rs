//! Reads a table's structure out of its `CREATE TABLE` text, the last resort of a chain.

use sqlparser::ast::{
    ColumnDef, ColumnOption, CreateTable, Expr, ForeignKeyConstraint, Ident, IndexColumn,
    Statement, TableConstraint,
};
use sqlparser::dialect::{Dialect, GenericDialect, HiveDialect, MySqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;

use crate::bridge::CatalogPart;
use crate::model::{Error, ErrorKind, Result};

type Cells = Vec<Option<String>>;

/// The labels and rows that a catalog query for `part` would give.
pub(super) fn read(text: &str, part: CatalogPart) -> Result<(&'static [&'static str], Vec<Cells>)> {
    let table = parse(text).ok_or_else(|| {
        Error::new(
            ErrorKind::Database,
            "its text is not a CREATE TABLE that anydb can read",
        )
    })?;
    let inline = table.columns.iter().flat_map(|column| {
        column
            .options
            .iter()
            .map(move |option| (column, &option.option))
    });
    let constraints = table.constraints.iter();
    Ok(match part {
        CatalogPart::Tables => return Err(Error::setup("a create-table step cannot list tables")),
        CatalogPart::Columns => (
            &[
                "column_name",
                "data_type",
                "nullable",
                "default_value",
                "comment",
            ],
            table.columns.iter().map(column).collect(),
        ),
        CatalogPart::Keys => {
            let inline = inline
                .filter(|(_, option)| matches!(option, ColumnOption::PrimaryKey(_)))
                .map(|(column, _)| column.name.value.clone());
            let declared = constraints.flat_map(|constraint| match constraint {
                TableConstraint::PrimaryKey(key) => names(&key.columns),
                _ => Vec::new(),
            });
            (
                &["column_name"],
                inline
                    .chain(declared)
                    .map(|name| vec![Some(name)])
                    .collect(),
            )
        }
        CatalogPart::Indexes => (
            &["index_name", "column_name", "is_unique"],
            constraints.flat_map(index).collect(),
        ),
        CatalogPart::ForeignKeys => {
            let inline = inline.filter_map(|(column, option)| match option {
                ColumnOption::ForeignKey(key) => Some((key, std::slice::from_ref(&column.name))),
                _ => None,
            });
            let declared = constraints.filter_map(|constraint| match constraint {
                TableConstraint::ForeignKey(key) => Some((key, key.columns.as_slice())),
                _ => None,
            });
            let labels = &[
                "constraint_name",
                "column_name",
                "referenced_schema",
                "referenced_table",
                "referenced_column",
            ];
            (
                labels,
                inline
                    .chain(declared)
                    .flat_map(|(key, columns)| foreign_key(key, columns))
                    .collect(),
            )
        }
    })
}

/// The text's dialect is not known, and any reading that parses serves.
fn parse(text: &str) -> Option<CreateTable> {
    let dialects: [&dyn Dialect; 4] = [
        &MySqlDialect {},
        &GenericDialect,
        &SQLiteDialect {},
        &HiveDialect {},
    ];
    dialects.into_iter().find_map(|dialect| {
        match Parser::new(dialect)
            .try_with_sql(text)
            .ok()?
            .parse_statement()
            .ok()?
        {
            Statement::CreateTable(table) => Some(table),
            _ => None,
        }
    })
}

fn column(column: &ColumnDef) -> Cells {
    let (mut nullable, mut default, mut comment) = (true, None, None);
    for option in &column.options {
        match &option.option {
            ColumnOption::NotNull | ColumnOption::PrimaryKey(_) => nullable = false,
            ColumnOption::Default(value) => default = Some(value.to_string()),
            ColumnOption::Comment(text) => comment = Some(text.clone()),
            _ => {}
        }
    }
    vec![
        Some(column.name.value.clone()),
        Some(column.data_type.to_string()),
        Some(nullable.to_string()),
        default,
        comment,
    ]
}

fn names(columns: &[IndexColumn]) -> Vec<String> {
    let name = |column: &IndexColumn| match &column.column.expr {
        Expr::Identifier(name) => name.value.clone(),
        other => other.to_string(),
    };
    columns.iter().map(name).collect()
}

fn index(constraint: &TableConstraint) -> Vec<Cells> {
    let (name, columns, unique) = match constraint {
        TableConstraint::Unique(index) => (
            index.index_name.as_ref().or(index.name.as_ref()),
            names(&index.columns),
            true,
        ),
        TableConstraint::Index(index) => (index.name.as_ref(), names(&index.columns), false),
        _ => return Vec::new(),
    };
    let name = name.map_or_else(|| columns.join("_"), |name| name.value.clone());
    columns
        .into_iter()
        .map(|column| vec![Some(name.clone()), Some(column), Some(unique.to_string())])
        .collect()
}

fn foreign_key(key: &ForeignKeyConstraint, columns: &[Ident]) -> Vec<Cells> {
    let value = |name: Option<&Ident>| name.map(|name| name.value.clone());
    let mut parts = key.foreign_table.0.iter().rev().map(|part| part.as_ident());
    let (table, schema) = (value(parts.next().flatten()), value(parts.next().flatten()));
    let name = value(key.name.as_ref().or(columns.first()));
    let row = |(position, column)| {
        vec![
            name.clone(),
            value(Some(column)),
            schema.clone(),
            table.clone(),
            value(key.referred_columns.get(position)),
        ]
    };
    columns.iter().enumerate().map(row).collect()
}
