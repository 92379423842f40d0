//! Guesses the joins that a schema does not declare, from names and types.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Join;
use super::naming::{is_number, singular, squeeze, words};
use crate::schema::{Outline, OutlineColumn};

/// The endings that mark a column as a reference, and how sure each makes us.
const KEY_ENDINGS: [(&str, f32); 10] = [
    ("uuid", 0.65),
    ("id", 0.9),
    ("key", 0.85),
    ("code", 0.8),
    ("no", 0.75),
    ("bh", 0.75),
    ("dm", 0.75),
    ("number", 0.65),
    ("num", 0.65),
    ("sn", 0.65),
];
/// Words that warehouses put around a table's subject.
const TABLE_PREFIXES: [&str; 10] = [
    "t", "tb", "tbl", "dim", "d", "ods", "dwd", "sys", "base", "ref",
];
const TABLE_SUFFIXES: [&str; 7] = ["info", "list", "dim", "master", "base", "xx", "b"];
/// The header of a document, which its lines refer to.
const HEADER_SUFFIXES: [&str; 3] = ["head", "header", "main"];
/// Schemas that hold what the others refer to.
const SHARED_SCHEMAS: [&str; 5] = ["dim", "dims", "dimensions", "ref", "common"];
/// A key of such a name says nothing about which table it belongs to.
const ANONYMOUS_KEYS: [&str; 18] = [
    "id",
    "key",
    "code",
    "no",
    "bh",
    "dm",
    "uuid",
    "guid",
    "pk",
    "name",
    "date",
    "year",
    "number",
    "title",
    "rank",
    "lastname",
    "firstname",
    "time",
];
/// What a row calls the row above it in its own table.
const PARENTS: [&str; 5] = ["parent", "reportsto", "supervisor", "superior", "boss"];
/// A first word is a module's prefix once this many tables have it.
const SMALLEST_MODULE: usize = 3;
/// More tables than this with one subject cannot be told apart in reasonable time.
const MOST_CANDIDATES: usize = 64;

const BY_SHARED_KEY: f32 = 0.7;
const BY_ROLE: f32 = 0.7;
const BY_MODULE: f32 = 0.65;
const BY_LOOSE_NAME: f32 = 0.55;

/// A table that some words could mean.
#[derive(Clone, Copy)]
struct Candidate {
    table: usize,
    /// How many of its name's first words were left out.
    skipped: usize,
    /// Whether only such words as `t_` and `_info` were left out.
    is_whole: bool,
    /// Whether a word such as `_head` was left out.
    is_header: bool,
}

struct Guess<'a> {
    table: usize,
    column: &'a OutlineColumn,
    confidence: f32,
}

/// Finds the table that a column's name points to: in its own schema, or else in a shared one.
pub(super) struct Guesser<'a> {
    tables: &'a [Outline],
    table_words: Vec<Vec<String>>,
    shared: BTreeSet<&'a str>,
    modules: HashSet<(&'a str, String)>,
    by_subject: HashMap<(&'a str, String), Vec<Candidate>>,
    /// Tables by the name of their one key column.
    by_key: HashMap<(&'a str, String), Vec<usize>>,
}

impl<'a> Guesser<'a> {
    pub fn new(tables: &'a [Outline]) -> Self {
        let table_words: Vec<_> = tables
            .iter()
            .map(|table| words(&table.entry.name.name))
            .collect();
        let (mut by_subject, mut by_key) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        let mut first_words = HashMap::<_, usize>::new();
        for (position, (table, words)) in tables.iter().zip(&table_words).enumerate() {
            let schema = table.entry.name.schema.as_str();
            for (subject, candidate) in subjects(position, words) {
                by_subject
                    .entry((schema, subject))
                    .or_default()
                    .push(candidate);
            }
            if let [key] = table.primary_key.as_slice() {
                by_key
                    .entry((schema, squeeze(key)))
                    .or_default()
                    .push(position);
            }
            if let [first, _, ..] = words.as_slice() {
                *first_words.entry((schema, first.clone())).or_default() += 1;
            }
        }
        // `order` in `order_item` is a subject, not a module, if some table is called that.
        let is_subject = |(schema, word): &(&'a str, String)| {
            let named = by_subject.get(&(*schema, singular(word)));
            named.is_some_and(|named| named.iter().any(|candidate| candidate.is_whole))
        };
        first_words.retain(|first, count| *count >= SMALLEST_MODULE && !is_subject(first));
        let is_shared = |schema: &&str| {
            SHARED_SCHEMAS
                .iter()
                .any(|known| known.eq_ignore_ascii_case(schema))
        };
        Self {
            shared: tables
                .iter()
                .map(|table| table.entry.name.schema.as_str())
                .filter(is_shared)
                .collect(),
            modules: first_words.into_keys().collect(),
            tables,
            table_words,
            by_subject,
            by_key,
        }
    }

    pub fn joins_from(&self, from: usize) -> Vec<Join> {
        let table = &self.tables[from];
        let mut joins = Vec::new();
        for column in &table.columns {
            let mut declared = table.foreign_keys.iter().flat_map(|key| &key.columns);
            if declared.any(|name| **name == *column.name) {
                continue;
            }
            let Some(guess) = self.guess(from, column) else {
                continue;
            };
            let is_itself = guess.table == from && guess.column.name == column.name;
            let is_own_shard = guess.table != from && are_shards(table, &self.tables[guess.table]);
            if !is_itself
                && !is_own_shard
                && is_number(&column.type_name) == is_number(&guess.column.type_name)
            {
                joins.push(Join {
                    from,
                    from_columns: vec![column.name.to_string()],
                    to: guess.table,
                    to_columns: vec![guess.column.name.to_string()],
                    constraint: None,
                    confidence: guess.confidence,
                    one_to_one: table.primary_key == [&*column.name],
                });
            }
        }
        joins
    }

    fn guess(&self, from: usize, column: &OutlineColumn) -> Option<Guess<'a>> {
        let (name, words) = (squeeze(&column.name), words(&column.name));
        let own_schema = self.tables[from].entry.name.schema.as_str();
        let mut schemas = [own_schema].into_iter().chain(self.shared.iter().copied());
        let found = schemas.find_map(|schema| {
            self.by_name(schema, from, column)
                .or_else(|| self.by_bare_name(schema, from, &words))
                .or_else(|| self.by_shared_key(schema, from, &name))
                .or_else(|| self.by_role_and_key(schema, &words))
        });
        found
            .or_else(|| self.by_parent(from, &name))
            .or_else(|| self.by_header(own_schema, from, &name))
    }

    fn is_table(&self, schema: &'a str, word: &str) -> bool {
        let named = self.by_subject.get(&(schema, singular(word)));
        named.is_some_and(|named| named.iter().any(|candidate| candidate.is_whole))
    }

    fn key(&self, table: usize) -> Option<&'a OutlineColumn> {
        let table = &self.tables[table];
        table
            .columns
            .iter()
            .find(|column| table.primary_key == [&*column.name])
    }

    fn column(&self, table: usize, squeezed: &str) -> Option<&'a OutlineColumn> {
        self.tables[table]
            .columns
            .iter()
            .find(|column| squeeze(&column.name) == squeezed)
    }

    /// `customer_id` points to `customers.id` or `crm_customer.customer_id`, and so does `billing_customer_id`.
    fn by_name(
        &self,
        schema: &'a str,
        from: usize,
        referring: &OutlineColumn,
    ) -> Option<Guess<'a>> {
        let words = words(&referring.name);
        let (last, earlier) = words.split_last()?;
        let (stem, ending, sureness) = KEY_ENDINGS.iter().find_map(|(ending, sureness)| {
            Some((last.strip_suffix(ending)?, *ending, *sureness))
        })?;
        let mut subject = earlier.to_vec();
        if !stem.is_empty() {
            subject.push(stem.to_owned());
        }
        for roles in 0..subject.len() {
            // In `student_course_id`, `student` is no role: the column means a table of both.
            if roles > 0 && self.is_table(schema, &subject[roles - 1]) {
                return None;
            }
            let written = subject[roles..].concat();
            let Some(candidate) = self.nearest(schema, from, &singular(&written)) else {
                continue;
            };
            let to = candidate.table;
            // `order_no` in `orders` is the table's own number.
            if to == from && roles == 0 {
                return Some(Guess {
                    table: from,
                    column: self.column(from, &words.concat())?,
                    confidence: sureness,
                });
            }
            let named = [
                self.column(to, &format!("{written}{ending}")),
                self.column(to, ending),
            ];
            let key = self.key(to);
            let is_key = |column: &&OutlineColumn| key.is_some_and(|key| key.name == column.name);
            // Where a table has both `id` and `tenant_id`, others' `tenant_id` means the second.
            if let Some(twin) = named[0]
                && named[1].as_ref().is_some_and(is_key)
                && to != from
                && is_number(&twin.type_name) == is_number(&referring.type_name)
            {
                return Some(Guess {
                    table: to,
                    column: twin,
                    confidence: BY_MODULE,
                });
            }
            let (column, bonus) = match named.into_iter().flatten().find(is_key) {
                Some(key) => (key, 0.05),
                None => match named.into_iter().flatten().next() {
                    Some(column) => (column, 0.0),
                    None => (
                        key.filter(|key| squeeze(&key.name).ends_with(ending))?,
                        BY_LOOSE_NAME - sureness,
                    ),
                },
            };
            let confidence = match (candidate.is_whole, roles) {
                (true, 0) => sureness + bonus,
                (true, 1) if to != from => (sureness.min(BY_ROLE) + bonus).max(BY_LOOSE_NAME),
                _ => BY_MODULE.min(sureness + bonus),
            };
            return Some(Guess {
                table: to,
                column,
                confidence,
            });
        }
        None
    }

    /// Of the tables that `subject` could mean, the one whose name is most like that of `from`.
    fn nearest(&self, schema: &'a str, from: usize, subject: &str) -> Option<Candidate> {
        let candidates = self.by_subject.get(&(schema, subject.to_owned()))?;
        if subject.len() < 2 || candidates.len() > MOST_CANDIDATES {
            return None;
        }
        let own = &self.table_words[from];
        let mut ranked = Vec::new();
        for candidate in candidates {
            let skipped = &self.table_words[candidate.table][..candidate.skipped];
            let common = skipped
                .iter()
                .zip(own)
                .take_while(|(a, b)| singular(a) == singular(b))
                .count();
            let is_module = |word: &String| {
                TABLE_PREFIXES.contains(&word.as_str())
                    || self.modules.contains(&(schema, word.clone()))
            };
            // What is left out must go without saying: it is a module's prefix, or the table's own start.
            let foreign = &skipped[common..];
            let is_understood =
                foreign.is_empty() || (common == 0 && foreign.len() == 1 && is_module(&foreign[0]));
            if candidate.is_whole || is_understood {
                ranked.push((
                    (
                        candidate.is_whole,
                        foreign.is_empty(),
                        common,
                        !candidate.is_header,
                    ),
                    *candidate,
                ));
            }
        }
        ranked.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
        match ranked.as_slice() {
            [(best, _), (second, _), ..] if best == second => None,
            [(_, best), ..] => Some(*best),
            [] => None,
        }
    }

    /// A column named as the key of one table points to that table.
    fn by_shared_key(&self, schema: &'a str, from: usize, name: &str) -> Option<Guess<'a>> {
        if ANONYMOUS_KEYS.contains(&name) {
            return None;
        }
        let (to, confidence) = match self.by_key.get(&(schema, name.to_owned()))?.as_slice() {
            [only] => (*only, BY_SHARED_KEY),
            several if several.len() > MOST_CANDIDATES => return None,
            // Of several with that key, `stuid` is most likely the key of `student`.
            several => {
                let fit = |table: &usize| {
                    let own = self.table_words[*table].concat();
                    let common = own
                        .chars()
                        .zip(name.chars())
                        .take_while(|(a, b)| a == b)
                        .count();
                    (common, std::cmp::Reverse(self.table_words[*table].len()))
                };
                let best = several.iter().max_by_key(|table| fit(table))?;
                let is_clear = several
                    .iter()
                    .filter(|table| fit(table) == fit(best))
                    .count()
                    == 1;
                if !is_clear || fit(best).0 == 0 || !name.ends_with("id") {
                    return None;
                }
                (*best, BY_LOOSE_NAME)
            }
        };
        let confidence = if to == from {
            BY_LOOSE_NAME
        } else {
            confidence
        };
        Some(Guess {
            table: to,
            column: self.key(to)?,
            confidence,
        })
    }

    /// `src_apid` points to the table whose key is `apid`.
    fn by_role_and_key(&self, schema: &'a str, words: &[String]) -> Option<Guess<'a>> {
        (1..words.len()).find_map(|roles| {
            let name = words[roles..].concat();
            let is_reference = KEY_ENDINGS
                .iter()
                .any(|(ending, _)| name.ends_with(ending) && name != *ending);
            match self.by_key.get(&(schema, name))?.as_slice() {
                [to] if is_reference => Some(Guess {
                    table: *to,
                    column: self.key(*to)?,
                    confidence: BY_LOOSE_NAME,
                }),
                _ => None,
            }
        })
    }

    /// `author` points to `authors`: to its column of that name, or else to its key.
    fn by_bare_name(&self, schema: &'a str, from: usize, words: &[String]) -> Option<Guess<'a>> {
        let candidate = self.nearest(schema, from, &singular(&words.concat()))?;
        if candidate.table == from || !candidate.is_whole {
            return None;
        }
        let key = self.key(candidate.table)?;
        let column = self.column(candidate.table, &words.concat()).unwrap_or(key);
        let is_shared_key = column.name == key.name && squeeze(&key.name) == words.concat();
        let confidence = if is_shared_key {
            BY_SHARED_KEY
        } else {
            BY_LOOSE_NAME
        };
        Some(Guess {
            table: candidate.table,
            column,
            confidence,
        })
    }

    /// `header_id` in `invoice_item` points to `invoice_head`.
    fn by_header(&self, schema: &'a str, from: usize, name: &str) -> Option<Guess<'a>> {
        if !HEADER_SUFFIXES.contains(&name.strip_suffix("id")?) {
            return None;
        }
        let (_, document) = self.table_words[from].split_last()?;
        let named = self
            .by_subject
            .get(&(schema, singular(&document.concat())))?;
        let mut whole_names = named.iter().filter(|candidate| candidate.skipped == 0);
        let header = whole_names.clone().find(|candidate| candidate.is_header);
        let table = header.or(whole_names.next())?.table;
        Some(Guess {
            table,
            column: self.key(table).filter(|_| table != from)?,
            confidence: BY_MODULE,
        })
    }

    /// `parent_id`, `parent_code` and `reports_to` point to their own table.
    fn by_parent(&self, from: usize, name: &str) -> Option<Guess<'a>> {
        let rest = match name {
            "pid" => "id",
            _ => PARENTS
                .iter()
                .find_map(|parent| name.strip_prefix(parent))?,
        };
        let column = match rest {
            "" | "id" => self.column(from, "id").or_else(|| self.key(from))?,
            _ if KEY_ENDINGS.iter().any(|(ending, _)| rest.ends_with(ending)) => {
                self.column(from, rest)?
            }
            _ => return None,
        };
        Some(Guess {
            table: from,
            column,
            confidence: BY_MODULE,
        })
    }
}

/// What a column may call this table: `t_shop_categories_info` is also `shopcategory` and `category`.
fn subjects(table: usize, words: &[String]) -> HashMap<String, Candidate> {
    let mut found = HashMap::new();
    let without = |suffixes: &[&str]| match words.split_last() {
        Some((last, rest)) if suffixes.contains(&last.as_str()) => rest,
        _ => words,
    };
    let forms = [
        (words, true),
        (without(&TABLE_SUFFIXES), true),
        (without(&HEADER_SUFFIXES), false),
    ];
    for (form, is_plain) in forms {
        for skipped in 0..form.len() {
            let is_bare =
                skipped == 0 || (skipped == 1 && TABLE_PREFIXES.contains(&form[0].as_str()));
            let candidate = Candidate {
                table,
                skipped,
                is_whole: is_plain && is_bare,
                is_header: !is_plain,
            };
            found
                .entry(singular(&form[skipped..].concat()))
                .or_insert(candidate);
        }
    }
    found
}

/// `events_2023` and `events_2024` hold the same kind of row, and neither refers to the other.
fn are_shards(one: &Outline, other: &Outline) -> bool {
    let letters =
        |table: &Outline| squeeze(&table.entry.name.name).replace(|c: char| c.is_ascii_digit(), "");
    letters(one) == letters(other)
}
