//! A source's catalog, read on demand and kept for five minutes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::inspector::{Experience, Inspector, StepReport, Wanted};
use super::outline::read_outlines;
use super::structure::{by_table, read_tables};
use super::{Listing, Outline};
use crate::bridge::CatalogPart;
use crate::model::{Result, Table, TableEntry, TableName};
use crate::pool::{Call, Pool};

const LIFETIME: Duration = Duration::from_secs(300);
/// A name that the list lacks may be a new table, so the list is read again, but not more often than this.
const SHORTEST_LIFETIME: Duration = Duration::from_millis(500);
/// More tables than this are read by one query a part, not one each.
const READ_SINGLY: usize = 8;

pub struct Catalog {
    pool: Arc<Pool>,
    experience: Mutex<Experience>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    listing: Option<(Instant, Arc<Listing>)>,
    tables: HashMap<TableName, (Instant, Arc<Table>)>,
    /// Rises when the cache is cleared, so that a read under way does not bring old news back.
    generation: u64,
    hits: u64,
    misses: u64,
}

pub struct CacheStatus {
    pub cached_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    pub hits: u64,
    pub misses: u64,
}

impl CacheStatus {
    pub fn hit_rate(&self) -> String {
        format!(
            "{:.2}%",
            100.0 * self.hits as f64 / (self.hits + self.misses).max(1) as f64
        )
    }
}

fn fresh<T: Clone>(cached: Option<&(Instant, T)>, lifetime: Duration) -> Option<T> {
    cached
        .filter(|(since, _)| since.elapsed() < lifetime)
        .map(|(_, value)| value.clone())
}

impl State {
    fn counted<T>(&mut self, found: Option<T>) -> Option<T> {
        *if found.is_some() {
            &mut self.hits
        } else {
            &mut self.misses
        } += 1;
        found
    }
}

impl Catalog {
    pub fn new(pool: Arc<Pool>) -> Self {
        Self {
            pool,
            experience: Mutex::default(),
            state: Mutex::default(),
        }
    }

    pub fn clear(&self) {
        let mut state = self.state.lock();
        *state = State {
            generation: state.generation + 1,
            hits: state.hits,
            misses: state.misses,
            ..State::default()
        };
    }

    /// Has the next use of this table read its structure again.
    pub(crate) fn forget_table(&self, name: &TableName) {
        self.state.lock().tables.remove(name);
    }

    /// Has the next read start from the first step again, as after a change of privileges.
    pub fn forget_steps(&self) {
        *self.experience.lock() = Experience::default();
    }

    /// Changes whenever the cache is cleared.
    pub fn generation(&self) -> u64 {
        self.state.lock().generation
    }

    pub fn status(&self) -> CacheStatus {
        let state = self.state.lock();
        let times = state
            .listing
            .iter()
            .map(|(since, _)| since)
            .chain(state.tables.values().map(|(since, _)| since));
        let age = times
            .map(Instant::elapsed)
            .filter(|age| *age < LIFETIME)
            .max();
        let cached_at = age.and_then(|age| {
            Timestamp::now()
                .checked_sub(age)
                .ok()?
                .round(jiff::Unit::Millisecond)
                .ok()
        });
        CacheStatus {
            cached_at,
            expires_at: cached_at.and_then(|at| at.checked_add(LIFETIME).ok()),
            hits: state.hits,
            misses: state.misses,
        }
    }

    pub fn listing(&self, call: &Call) -> Result<Arc<Listing>> {
        self.listing_newer_than(call, LIFETIME)
    }

    fn listing_newer_than(&self, call: &Call, lifetime: Duration) -> Result<Arc<Listing>> {
        let mut state = self.state.lock();
        let (cached, generation) = (fresh(state.listing.as_ref(), lifetime), state.generation);
        if let Some(listing) = state.counted(cached) {
            return Ok(listing);
        }
        drop(state);
        let listing = Inspector::with(&self.pool, call, &self.experience, |inspector| {
            let mut entries = Vec::new();
            inspector.read(CatalogPart::Tables, Wanted::Everything, &mut entries)?;
            Ok(Arc::new(Listing::new(entries, inspector.warnings.clone())))
        })?;
        let mut state = self.state.lock();
        if state.generation == generation {
            state.listing = Some((Instant::now(), listing.clone()));
        }
        Ok(listing)
    }

    /// The tables that a name may mean: see `Listing::find`.
    pub fn find(
        &self,
        call: &Call,
        written: &TableName,
        default_schema: &str,
    ) -> Result<Vec<TableEntry>> {
        let find = |listing: Arc<Listing>| {
            listing
                .find(written, default_schema)
                .into_iter()
                .cloned()
                .collect::<Vec<_>>()
        };
        let found = find(self.listing(call)?);
        if found.is_empty() {
            self.listing_newer_than(call, SHORTEST_LIFETIME).map(find)
        } else {
            Ok(found)
        }
    }

    /// The table of exactly this name, found without listing the others.
    pub fn exact(&self, call: &Call, name: &TableName) -> Result<Option<TableEntry>> {
        let state = self.state.lock();
        if let Some(table) = fresh(state.tables.get(name), LIFETIME) {
            return Ok(Some(table.entry.clone()));
        }
        if let Some(listing) = fresh(state.listing.as_ref(), LIFETIME) {
            return Ok(listing
                .find(name, "")
                .into_iter()
                .find(|entry| entry.name == *name)
                .cloned());
        }
        drop(state);
        Inspector::with(&self.pool, call, &self.experience, |inspector| {
            let mut entries: Vec<TableEntry> = Vec::new();
            inspector.read_or_warn(CatalogPart::Tables, Wanted::These(&[name]), &mut entries)?;
            Ok(entries.into_iter().find(|entry| entry.name == *name))
        })
    }

    pub fn table(&self, call: &Call, entry: &TableEntry) -> Result<Arc<Table>> {
        Ok(self.tables(call, &[entry])?.remove(0))
    }

    /// One structure for each entry, in order.
    pub fn tables(&self, call: &Call, entries: &[&TableEntry]) -> Result<Vec<Arc<Table>>> {
        let mut state = self.state.lock();
        let cached: Vec<_> = entries
            .iter()
            .map(|entry| fresh(state.tables.get(&entry.name), LIFETIME))
            .collect();
        let missing: Vec<_> = entries
            .iter()
            .zip(&cached)
            .filter(|(_, table)| table.is_none())
            .map(|(entry, _)| *entry)
            .collect();
        state.counted(missing.is_empty().then_some(()));
        let generation = state.generation;
        drop(state);
        let mut read = Vec::new();
        for batch in missing.chunks(if missing.len() > READ_SINGLY {
            missing.len()
        } else {
            1
        }) {
            let tables = Inspector::with(&self.pool, call, &self.experience, |inspector| {
                read_tables(inspector, batch)
            })?;
            read.extend(tables.into_iter().map(Arc::new));
        }
        let mut state = self.state.lock();
        if state.generation == generation && !read.is_empty() {
            state
                .tables
                .retain(|_, (since, _)| since.elapsed() < LIFETIME);
            state.tables.extend(
                read.iter()
                    .map(|table| (table.entry.name.clone(), (Instant::now(), table.clone()))),
            );
        }
        let mut read = read.into_iter();
        Ok(cached
            .into_iter()
            .filter_map(|table| table.or_else(|| read.next()))
            .collect())
    }

    /// Outlines of many tables, by a few bulk queries, and what could not be read. Not cached.
    pub fn outlines(
        &self,
        call: &Call,
        entries: &[&TableEntry],
    ) -> Result<(Vec<Outline>, Vec<String>)> {
        Inspector::with(&self.pool, call, &self.experience, |inspector| {
            Ok((
                read_outlines(inspector, entries)?,
                inspector.warnings.clone(),
            ))
        })
    }

    /// Runs every step of every chain, those past the list of tables on `sample`.
    pub fn try_steps(&self, call: &Call, sample: Option<&TableName>) -> Result<Vec<StepReport>> {
        Inspector::with(&self.pool, call, &self.experience, |inspector| {
            let mut ignored = by_table(|_, _| None::<()>);
            let mut reports =
                inspector.try_each(CatalogPart::Tables, Wanted::Everything, &mut ignored);
            for part in [
                CatalogPart::Columns,
                CatalogPart::Keys,
                CatalogPart::Indexes,
                CatalogPart::ForeignKeys,
            ] {
                reports.extend(sample.into_iter().flat_map(|table| {
                    inspector.try_each(part, Wanted::These(&[table]), &mut ignored)
                }));
            }
            Ok(reports)
        })
    }
}
