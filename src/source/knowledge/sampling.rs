//! Gathers the values of short text columns in the background: from the engine's statistics first,
//! then from bounded samples. It also tries guessed joins on the data.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::background::Gathering;
use super::joins::{self, JoinKey};
use super::values::{Place, ValueIndex};
use crate::language::sql::quote_name;
use crate::model::{ErrorKind, Result, TableName, Value};
use crate::pool::Settled;
use crate::profile::commands::Language;
use crate::schema::Outline;
use crate::schema::joins::naming::words;
use crate::source::personal::Personal;
use crate::source::side_read::TIME_PER_READ;
use crate::source::{Indexed, Principal, Source, Tables};

const LIFETIME: Duration = Duration::from_secs(3600);
const TOTAL_TIME: Duration = Duration::from_secs(60);
const ROWS_PER_TABLE: usize = 5_000;
const COLUMNS_PER_TABLE: usize = 20;
const MOST_VALUES: usize = 200_000;
const LONGEST_VALUE: usize = 60;
/// A server that fails this many reads in a row is left alone.
const MOST_FAILURES: usize = 5;
/// The last words of columns that hold prose, keys or addresses of things, and not their names.
const NO_NAMES: &str = "id uuid guid url uri link path pic img image icon avatar logo photo file ip json xml html \
    content body description desc remark remarks note notes comment detail details message msg hash sql params key";

#[derive(Default)]
pub(crate) struct Samples {
    pub values: ValueIndex,
    /// Guessed joins that the data contradicts.
    pub false_joins: HashSet<JoinKey>,
    /// The tables that a limit or an error kept from being sampled.
    pub unread_tables: usize,
}

/// Whether a column holds text that may be shown as a value.
pub(crate) fn is_searchable(name: &str, type_name: &str, comment: Option<&str>) -> bool {
    let type_name = type_name.to_lowercase();
    let is_text = ["char", "text", "string", "enum"]
        .iter()
        .any(|word| type_name.contains(word));
    is_text
        && !type_name.ends_with("[]")
        && Personal::of_column(name, comment).is_none()
        && !Personal::is_discreet(name, comment)
}

type UnderlyingTypes = HashMap<(TableName, String), String>;

fn sampled_columns(table: &Outline, underlying: &UnderlyingTypes) -> Vec<String> {
    let columns = table.columns.iter().filter(|column| {
        let is_name = words(&column.name)
            .last()
            .is_some_and(|last| !NO_NAMES.split(' ').any(|word| word == last));
        let is_large = ["longtext", "mediumtext"]
            .iter()
            .any(|large| column.type_name.eq_ignore_ascii_case(large));
        let type_name = match underlying.get(&(table.entry.name.clone(), column.name.to_string())) {
            Some(type_name) if !column.type_name.ends_with("[]") => type_name.as_str(),
            _ => &column.type_name,
        };
        is_name && !is_large && is_searchable(&column.name, type_name, column.comment.as_deref())
    });
    columns
        .take(COLUMNS_PER_TABLE)
        .map(|column| column.name.to_string())
        .collect()
}

impl Tables<'_> {
    /// Starts sampling if that is due. `None` if this source is not sampled.
    pub(crate) fn samples(
        &self,
        indexed: &Arc<Indexed>,
    ) -> Result<Option<Arc<Gathering<Samples>>>> {
        let source = self.source;
        if !source.settings.search.samples_values || self.settled.profile.language != Language::Sql
        {
            return Ok(None);
        }
        if source.pool.held(self.call.session).has_own_catalog() {
            return Ok(self.known_samples());
        }
        let Some(source) = source.this.upgrade() else {
            return Ok(None);
        };
        let (indexed, settled) = (indexed.clone(), self.settled.clone());
        let gather = move |gathering: &Gathering<Samples>| {
            let mut sampler = Sampler {
                source: &source,
                settled: &settled,
                gathering,
                known: HashMap::new(),
                failures: 0,
            };
            sampler.run(&indexed);
            if sampler.failures >= MOST_FAILURES {
                TOTAL_TIME
            } else {
                LIFETIME
            }
        };
        let generation = self.source.catalog.generation();
        self.source
            .knowledge
            .samples
            .get_or_start(generation, gather)
            .map(Some)
    }

    /// What a search has had sampled, if any has.
    pub(crate) fn known_samples(&self) -> Option<Arc<Gathering<Samples>>> {
        self.source
            .knowledge
            .samples
            .current(self.source.catalog.generation())
    }
}

struct Sampler<'a> {
    source: &'a Source,
    settled: &'a Settled,
    gathering: &'a Gathering<Samples>,
    /// What the statistics gave of each column; `None` if they showed personal data.
    known: HashMap<Arc<Place>, Option<HashSet<String>>>,
    /// Reads in a row that met a server which was slow or gone.
    failures: usize,
}

impl Sampler<'_> {
    fn may_go_on(&self) -> bool {
        !self.gathering.is_stopped()
            && self.gathering.elapsed() < TOTAL_TIME
            && self.failures < MOST_FAILURES
    }

    fn count_failure<T>(&mut self, outcome: &Result<T>) {
        match outcome {
            Err(error) if error.ends_call() || error.kind == ErrorKind::Login => self.failures += 1,
            _ => self.failures = 0,
        }
    }

    fn run(&mut self, indexed: &Indexed) {
        let index = &indexed.index;
        let is_own = |table: &Outline| table.entry.name.schema == self.settled.default_schema;
        let stays_home = self.settled.profile.metadata.schemas_are_databases
            && !self.settled.default_schema.is_empty();
        // A view can hide any amount of work, and a shard holds what its family's last does.
        let is_sampled = |position: usize| {
            let table = &index.tables[position];
            index.head_of(position) == position
                && !table.entry.is_view
                && (is_own(table) || !stays_home)
        };
        let outlines: Vec<_> = (0..index.tables.len())
            .filter(|position| is_sampled(*position))
            .map(|position| &index.tables[position])
            .collect();
        let underlying = self.read_underlying_types(&outlines);
        let mut tables: Vec<_> = outlines
            .into_iter()
            .map(|table| (table, sampled_columns(table, &underlying)))
            .filter(|(_, columns)| !columns.is_empty())
            .collect();
        tables.sort_by_key(|(table, _)| (!is_own(table), table.entry.estimated_rows));
        let guesses: Vec<_> = index
            .graph
            .joins
            .iter()
            .filter(|join| {
                join.constraint.is_none()
                    && is_sampled(join.from)
                    && !index.tables[join.to].entry.is_view
            })
            .map(|join| JoinKey::of(&index.tables, join))
            .collect();

        self.read_statistics(&tables);
        for (table, columns) in tables {
            let has_room = self.gathering.gathered.read().values.len() < MOST_VALUES;
            if !(has_room && self.may_go_on() && self.sample(&table.entry.name, columns)) {
                self.gathering.gathered.write().unread_tables += 1;
            }
        }
        for guess in guesses {
            if !self.may_go_on() {
                break;
            }
            let holds = joins::holds_in_data(self.source, guess.clone());
            self.count_failure(&holds);
            if matches!(holds, Ok(false)) {
                self.gathering.gathered.write().false_joins.insert(guess);
            }
        }
    }

    fn read_underlying_types(&self, tables: &[&Outline]) -> UnderlyingTypes {
        let names: Vec<_> = tables
            .iter()
            .map(|table| table.entry.name.clone())
            .collect();
        let read = self.source.aside(
            &Principal::unrestricted(""),
            TIME_PER_READ * 2,
            move |source, call| {
                let names: Vec<_> = names.iter().collect();
                source.catalog.underlying_types(&call.call, &names)
            },
        );
        read.unwrap_or_else(|error| {
            tracing::warn!(
                "columns of enum and domain types are not sampled: {}",
                error.cause()
            );
            UnderlyingTypes::new()
        })
    }

    fn read_statistics(&mut self, tables: &[(&Outline, Vec<String>)]) {
        let places = tables.iter().flat_map(|(table, columns)| {
            columns
                .iter()
                .map(|column| (table.entry.name.clone(), column.clone()))
        });
        let wanted: HashSet<_> = places.collect();
        let read = self.source.aside(
            &Principal::unrestricted(""),
            TIME_PER_READ * 2,
            move |source, call| {
                source
                    .catalog
                    .common_values(&call.call, &wanted, MOST_VALUES / 2)
            },
        );
        for ((table, column), values) in read.unwrap_or_default() {
            self.add(Place { table, column }, values.into_iter().map(Value::Text));
        }
    }

    fn sample(&mut self, table: &TableName, columns: Vec<String>) -> bool {
        let syntax = &self.settled.profile.syntax;
        let list = columns
            .iter()
            .map(|column| quote_name(syntax, column))
            .collect::<Vec<_>>()
            .join(", ");
        let name = table.clone();
        let rows = self.source.aside(
            &Principal::unrestricted(""),
            TIME_PER_READ,
            move |source, call| {
                let from = source.tables_for(call)?.show(&name);
                source.read_own(
                    call,
                    &format!("SELECT {list} FROM {from}"),
                    &[],
                    ROWS_PER_TABLE,
                )
            },
        );
        self.count_failure(&rows);
        let Ok(mut rows) = rows else { return false };
        for (position, column) in columns.into_iter().enumerate() {
            let cells = rows
                .iter_mut()
                .map(|row| std::mem::replace(&mut row[position], Value::Null));
            self.add(
                Place {
                    table: table.clone(),
                    column,
                },
                cells,
            );
        }
        true
    }

    fn add(&mut self, place: Place, cells: impl Iterator<Item = Value>) {
        let (place, cells): (_, Vec<_>) = (Arc::new(place), cells.collect());
        let known = self
            .known
            .entry(place.clone())
            .or_insert_with(|| Some(HashSet::new()));
        // One telephone number or email address shows what the whole column may hold.
        if cells.iter().any(Personal::occurs_in) {
            *known = None;
            self.gathering.gathered.write().values.withdraw(&place);
        }
        let Some(known) = known else { return };
        let mut samples = self.gathering.gathered.write();
        for cell in cells {
            if let Value::Text(text) = cell
                && (2..=LONGEST_VALUE).contains(&text.trim().chars().count())
                && text.contains(char::is_alphabetic)
                && samples.values.len() < MOST_VALUES
                && !known.contains(&text)
            {
                samples.values.add(&place, &text, None);
                known.insert(text);
            }
        }
    }
}
