//! Which tables, columns and joins successful queries use. Names and counts only, kept across restarts.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::model::TableName;

const FORMAT_VERSION: u32 = 1;
const SAVE_EVERY: Duration = Duration::from_secs(5);
const MOST_TABLES: usize = 5_000;
const MOST_COLUMNS: usize = 300;
const MOST_JOINS: usize = 2_000;
/// Parts the names in a join's key. No name has it.
const SEPARATOR: &str = "\t";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Counts {
    version: u32,
    /// By `schema.table`, in lower case.
    tables: BTreeMap<String, TableCounts>,
    /// By the schema, table and column of each side, in lower case.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    joins: BTreeMap<String, u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct TableCounts {
    uses: u64,
    #[serde(default)]
    columns: BTreeMap<String, u64>,
}

impl Default for Counts {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            tables: BTreeMap::new(),
            joins: BTreeMap::new(),
        }
    }
}

fn key(table: &TableName) -> String {
    format!("{}.{}", table.schema, table.name).to_lowercase()
}

impl Counts {
    pub fn of_table(&self, table: &TableName) -> u64 {
        self.tables.get(&key(table)).map_or(0, |counts| counts.uses)
    }

    pub fn of_column(&self, table: &TableName, column: &str) -> u64 {
        self.tables
            .get(&key(table))
            .and_then(|counts| counts.columns.get(&column.to_lowercase()))
            .copied()
            .unwrap_or(0)
    }

    /// The two sides of each join that a query has made, and found rows by.
    pub(crate) fn joins(&self) -> Vec<[(TableName, String); 2]> {
        let sides =
            |key: &String| {
                let parts: Vec<_> = key.split(SEPARATOR).collect();
                let [one, other] = *parts.as_chunks::<3>().0 else {
                    return None;
                };
                Some([one, other].map(|[schema, table, column]| {
                    (TableName::new(schema, table), column.to_owned())
                }))
            };
        self.joins.keys().filter_map(sides).collect()
    }

    fn add(&mut self, other: &Self) {
        for (join, uses) in &other.joins {
            let count = self.joins.entry(join.clone()).or_default();
            *count = count.saturating_add(*uses);
        }
        keep_most_used(&mut self.joins, MOST_JOINS, |uses| *uses);
        for (name, more) in &other.tables {
            let counts = self.tables.entry(name.clone()).or_default();
            counts.uses = counts.uses.saturating_add(more.uses);
            for (column, uses) in &more.columns {
                let count = counts.columns.entry(column.clone()).or_default();
                *count = count.saturating_add(*uses);
            }
            keep_most_used(&mut counts.columns, MOST_COLUMNS, |uses| *uses);
        }
        keep_most_used(&mut self.tables, MOST_TABLES, |counts| counts.uses);
    }
}

fn keep_most_used<T>(counts: &mut BTreeMap<String, T>, most: usize, uses: impl Fn(&T) -> u64) {
    if counts.len() > most {
        let mut all: Vec<_> = std::mem::take(counts).into_iter().collect();
        all.sort_by_key(|(_, count)| std::cmp::Reverse(uses(count)));
        counts.extend(all.into_iter().take(most));
    }
}

/// Each process adds what it has counted to the file, under a lock, so that none loses another's.
pub struct Usage {
    path: Option<PathBuf>,
    unsaved: Mutex<Counts>,
    saved_at: Mutex<Option<Instant>>,
}

impl Usage {
    /// With no path, counts last as long as the process.
    pub fn new(path: Option<PathBuf>) -> Self {
        Self {
            path,
            unsaved: Mutex::default(),
            saved_at: Mutex::default(),
        }
    }

    pub fn record(&self, table: &TableName, columns: &[String]) {
        let columns = columns
            .iter()
            .take(MOST_COLUMNS)
            .map(|name| (name.to_lowercase(), 1))
            .collect();
        let tables = BTreeMap::from([(key(table), TableCounts { uses: 1, columns })]);
        self.unsaved.lock().add(&Counts {
            tables,
            ..Counts::default()
        });
    }

    pub(crate) fn record_join(&self, sides: [(&TableName, &str); 2]) {
        let mut sides = sides.map(|(table, column)| {
            [&table.schema, &table.name, column]
                .join(SEPARATOR)
                .to_lowercase()
        });
        sides.sort();
        let joins = BTreeMap::from([(sides.join(SEPARATOR), 1)]);
        self.unsaved.lock().add(&Counts {
            joins,
            ..Counts::default()
        });
    }

    pub fn counts(&self) -> Counts {
        let _not_saving = self.saved_at.lock();
        let mut counts = self
            .path
            .as_deref()
            .and_then(|path| read(path).ok())
            .unwrap_or_default();
        counts.add(&self.unsaved.lock());
        counts
    }

    pub fn save_if_due(&self) {
        if self
            .saved_at
            .try_lock()
            .is_some_and(|at| at.is_none_or(|at| at.elapsed() >= SAVE_EVERY))
        {
            self.save();
        }
    }

    pub fn save(&self) {
        let Some(path) = &self.path else { return };
        if self.unsaved.lock().tables.is_empty() {
            return;
        }
        let mut saved_at = self.saved_at.lock();
        let unsaved = std::mem::take(&mut *self.unsaved.lock());
        if let Err(error) = merge_into(path, &unsaved) {
            tracing::debug!("cannot save usage counts in {}: {error}", path.display());
            self.unsaved.lock().add(&unsaved);
        }
        *saved_at = Some(Instant::now());
    }
}

/// A missing or damaged file counts as empty: the counts only order a list.
fn read(path: &Path) -> io::Result<Counts> {
    let counts: Counts = std::fs::read(path)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default();
    if counts.version == FORMAT_VERSION {
        Ok(counts)
    } else {
        Err(io::Error::other("a newer anydb wrote it"))
    }
}

fn merge_into(path: &Path, unsaved: &Counts) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let lock = File::create(path.with_extension("lock"))?;
    lock.lock()?;
    let mut counts = read(path)?;
    counts.add(unsaved);
    crate::platform::files::replace(path, &serde_json::to_vec(&counts)?)
}
