//! The vendor's JDBC driver, in an embedded JVM. `jvm-bridge/` is the Java side.

mod candidates;
mod jars;
mod jvm;
mod login;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use jars::{JarSearch, given_jars};
use jvm::Channel;
pub use jvm::remove_scratch;
use wire::{Getter, JavaReply, JavaRequest, Operation};

use super::values::{BitColumn, BitFacts};
use super::{Canceller, CatalogPart, Connection, Fetch, RowSink, ServerInfo, catalog, values};
use crate::config::Endpoint;
use crate::language::Runnable;
use crate::model::{Column, Result, Value};
use crate::profile::Profile;
use crate::profile::driver::{DateGetter, JdbcDriver, Reading};

/// The most rows that a driver is asked to fetch at once.
const FETCH_SIZE: u64 = 500;

pub fn search_jars(profile: &Profile, endpoint: &Endpoint) -> Result<JarSearch> {
    jars::search(
        profile,
        endpoint,
        &candidates::classes(&profile.jdbc, endpoint),
    )
}

pub fn connect(
    profile: &Arc<Profile>,
    endpoint: &Endpoint,
    read_only: bool,
) -> Result<Box<dyn Connection>> {
    let login = login::log_in(profile, endpoint, read_only)?;
    let mut connection = JdbcConnection {
        server: login.server,
        shared: Arc::new(SharedChannel {
            channel: login.channel,
            cancelled: AtomicBool::new(false),
        }),
        class: login.class.map(str::to_owned),
        profile: profile.clone(),
    };
    login.tls.confirm(&mut connection)?;
    Ok(Box::new(connection))
}

/// What a connection shares with its canceller.
struct SharedChannel {
    channel: Channel,
    cancelled: AtomicBool,
}

impl Canceller for SharedChannel {
    fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        self.channel.cancel();
    }
}

struct JdbcConnection {
    shared: Arc<SharedChannel>,
    server: ServerInfo,
    class: Option<String>,
    profile: Arc<Profile>,
}

impl JdbcConnection {
    fn call(&self, request: JavaRequest) -> Result<JavaReply> {
        self.shared.channel.call(&request)
    }

    fn driver(&self) -> Option<&JdbcDriver> {
        self.profile.jdbc.driver(self.class.as_deref())
    }

    fn getter(&self, reading: Reading) -> Getter {
        let dates = self
            .driver()
            .and_then(|driver| driver.dates)
            .unwrap_or(self.profile.jdbc.dates);
        let (chosen, java_time) = match reading {
            Reading::Decimal if self.profile.jdbc.text_decimals => return Getter::String,
            Reading::Bool | Reading::Int | Reading::Float | Reading::Decimal | Reading::Dynamic => {
                return Getter::Object;
            }
            Reading::Single => return Getter::Float,
            Reading::Bits | Reading::Bytes => return Getter::Bytes,
            Reading::LongText => return Getter::CharacterStream,
            Reading::LongBytes => return Getter::BinaryStream,
            Reading::Text | Reading::Uuid => return Getter::String,
            Reading::Date => (dates.date, Getter::LocalDate),
            Reading::Time => (dates.time, Getter::LocalTime),
            Reading::Timestamp => (dates.timestamp, Getter::LocalDateTime),
            Reading::ZonedTimestamp => (dates.zoned_timestamp, Getter::OffsetDateTime),
        };
        match chosen {
            DateGetter::Text => Getter::String,
            DateGetter::Bytes => Getter::WireText,
            DateGetter::SqlTimestamp => Getter::Timestamp,
            DateGetter::JavaTime => java_time,
        }
    }

    /// Sends a request that opens a statement, feeds its results to the sink, and always ends it.
    fn results(
        &self,
        request: JavaRequest,
        fetch: Fetch,
        kind: ResultKind,
        sink: &mut dyn RowSink,
    ) -> Result<Option<u64>> {
        self.shared.cancelled.store(false, Ordering::SeqCst);
        let fed = self.feed_all(request, fetch, kind, sink);
        let wants_warnings = fed.is_ok() && sink.wants_warnings();
        let finished = self.call(JavaRequest::new(Operation::Finish).flag(wants_warnings));
        fed?;
        let mut finished = finished?;
        let changed = u64::try_from(finished.number()?).ok();
        for warning in finished.texts()? {
            sink.server_warning(&warning);
        }
        Ok(changed)
    }

    fn feed_all(
        &self,
        request: JavaRequest,
        fetch: Fetch,
        kind: ResultKind,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let mut described = self.describe(self.call(request)?, kind)?;
        let mut is_first = true;
        while !described.is_empty() {
            if is_first || sink.next_result()? {
                self.feed(described, fetch, sink)?;
            }
            if kind != ResultKind::Write {
                break;
            }
            described = self.describe(self.call(JavaRequest::new(Operation::NextResult))?, kind)?;
            is_first = false;
        }
        Ok(())
    }

    fn describe(&self, mut opened: JavaReply, kind: ResultKind) -> Result<Vec<(Column, Reading)>> {
        let mut described = Vec::new();
        for _ in 0..opened.number()? {
            let (label, type_name, code) = (opened.text()?, opened.text()?, opened.number()?);
            let (column, reading) = values::column(&self.profile.values, label, type_name, code);
            described.push((
                column,
                if kind == ResultKind::Metadata {
                    Reading::Text
                } else {
                    reading
                },
            ));
        }
        Ok(described)
    }

    /// Columns count from 1.
    fn bit_column(&self, position: usize) -> Result<BitColumn> {
        let mut reply = self.call(JavaRequest::new(Operation::BitFacts).number(position))?;
        Ok(BitColumn::new(BitFacts {
            width: u32::try_from(reply.number()?).unwrap_or(0),
            is_stored: reply.flag()?,
            is_flagged_binary: reply.flag()?,
        }))
    }

    fn feed(
        &self,
        described: Vec<(Column, Reading)>,
        fetch: Fetch,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let (columns, readings): (Vec<_>, Vec<_>) = described.into_iter().unzip();
        let mut bits = Vec::new();
        for (reading, position) in readings.iter().zip(1..) {
            bits.push(match reading {
                Reading::Bits => Some(self.bit_column(position)?),
                _ => None,
            });
        }
        sink.columns(&columns)?;
        let mut row = vec![Value::Null; columns.len()];
        let mut left = fetch.max_rows.unwrap_or(u64::MAX);
        'rows: while left > 0 {
            if self.shared.cancelled.load(Ordering::SeqCst) {
                return Err(super::cancelled());
            }
            let request = JavaRequest::new(Operation::Fetch)
                .number(left.min(FETCH_SIZE))
                .number(values::fetch_length(fetch.max_cell_chars, 2))
                .list(readings.iter(), |request, reading| {
                    request.number(self.getter(*reading) as i64)
                });
            let mut batch = self.call(request)?;
            while batch.flag()? {
                for ((cell, reading), bits) in row.iter_mut().zip(&readings).zip(&mut bits) {
                    let value = match bits {
                        Some(bits) => bits.read(batch.value()?),
                        None => batch.value()?,
                    };
                    *cell = values::settle(*reading, value, fetch.max_cell_chars);
                    if reading.is_dated()
                        && let Value::Text(text) = cell
                        && let Some(own) = self.profile.values.special_dates.get(text.as_str())
                    {
                        text.clone_from(own);
                    }
                }
                left -= 1;
                if sink.row(&mut row)?.is_break() {
                    break 'rows;
                }
            }
            if !batch.flag()? {
                break;
            }
        }
        for (column, bits) in columns.iter().zip(&bits) {
            if let Some(doubt) = bits.as_ref().and_then(|bits| bits.doubt(&column.label)) {
                sink.driver_warning(&doubt);
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ResultKind {
    /// One result, which may be left unread.
    Read,
    /// Any number of results, all of which are run to their end.
    Write,
    /// One result, whose cells are taken as text.
    Metadata,
}

impl Connection for JdbcConnection {
    fn server(&self) -> &ServerInfo {
        &self.server
    }

    fn run(
        &mut self,
        statement: &Runnable,
        fetch: Fetch,
        sink: &mut dyn RowSink,
    ) -> Result<Option<u64>> {
        let jdbc = &self.profile.jdbc;
        let (kind, cap) = if statement.reads_only() {
            (ResultKind::Read, fetch.max_rows.map(|rows| rows.max(1)))
        } else {
            (ResultKind::Write, None)
        };
        let own_size = self.driver().and_then(|driver| driver.fetch_size);
        let request = JavaRequest::new(Operation::Execute)
            .text(super::sendable(statement)?)
            .list(statement.params().iter(), JavaRequest::value)
            .flag(statement.reads_only())
            .number(cap.filter(|_| !jdbc.no_max_rows).unwrap_or(0))
            .number(own_size.map_or(cap.unwrap_or(FETCH_SIZE).min(FETCH_SIZE) as i64, i64::from))
            .number(if jdbc.no_timer {
                0
            } else {
                fetch.timeout_seconds()
            })
            .flag(jdbc.cancel_unread)
            .text(jdbc.plan_method.as_deref());
        let outcome = self.results(request, fetch, kind, sink);
        super::unless_cancelled(
            outcome,
            statement,
            self.shared.cancelled.load(Ordering::SeqCst),
        )
    }

    fn catalog(
        &mut self,
        part: CatalogPart,
        schema: Option<&str>,
        table: Option<&str>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        catalog::check(part, table)?;
        let request = JavaRequest::new(Operation::Catalog)
            .number(part as i64)
            .text(schema.filter(|name| !name.is_empty()))
            .text(table);
        self.results(
            request,
            Fetch::default(),
            ResultKind::Metadata,
            &mut catalog::Relabel { part, sink },
        )
        .map(drop)
    }

    fn current_schema(&mut self) -> Option<String> {
        self.call(JavaRequest::new(Operation::CurrentSchema))
            .ok()?
            .text()
            .ok()
            .filter(|name| !name.is_empty())
    }

    fn set_autocommit(&mut self, on: bool) -> Result<()> {
        self.call(JavaRequest::new(Operation::SetAutocommit).flag(on))
            .map(drop)
    }

    fn set_read_only(&mut self, on: bool) -> Result<()> {
        self.call(JavaRequest::new(Operation::SetReadOnly).flag(on))
            .map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.call(JavaRequest::new(Operation::Commit)).map(drop)
    }

    fn rollback(&mut self) -> Result<()> {
        self.call(JavaRequest::new(Operation::Rollback)).map(drop)
    }

    fn adopt(&mut self, profile: &Arc<Profile>) {
        self.profile = profile.clone();
    }

    fn canceller(&self) -> Arc<dyn Canceller> {
        self.shared.clone()
    }
}

impl Drop for JdbcConnection {
    fn drop(&mut self) {
        if let Err(error) = self.call(JavaRequest::new(Operation::Close)) {
            tracing::debug!("closing a JDBC connection: {error}");
        }
    }
}
