//! The vendor's JDBC driver, in an embedded JVM. `jvm-bridge/` is the Java side.

mod jars;
mod jvm;
mod ways;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use jars::{JarSearch, given_jars};
use jvm::Session;
pub use jvm::remove_scratch;
use wire::{Getter, Operation, Reply, Request};

use super::{
    CONNECT_TIMEOUT, Canceller, CatalogPart, Connection, Fetch, RowSink, ServerInfo, catalog,
    values,
};
use crate::config::Endpoint;
use crate::language::Runnable;
use crate::model::{Bridge, Error, Result, Value};
use crate::profile::Profile;
use crate::profile::driver::{DateGetter, JdbcDriver, Reading};

/// The most rows that a driver is asked to fetch at once.
const FETCH_SIZE: u64 = 500;

pub fn search_jars(profile: &Profile, endpoint: &Endpoint) -> Result<JarSearch> {
    jars::search(profile, endpoint, &ways::classes(&profile.jdbc, endpoint))
}

pub fn connect(
    profile: &Arc<Profile>,
    endpoint: &Endpoint,
    read_only: bool,
) -> Result<Box<dyn Connection>> {
    let ways = ways::ways(profile, endpoint, read_only)?;
    let jars = search_jars(profile, endpoint)?.required(profile)?;
    let jars: Vec<_> = jars.iter().map(|jar| jar.to_string_lossy()).collect();
    let request = Request::new(Operation::Connect)
        .list(jars.iter(), |request, jar| request.text(jar.as_ref()))
        .number(CONNECT_TIMEOUT.as_secs())
        .pairs(&profile.jdbc.system_properties)
        .list(ways.iter(), |request, way| {
            request
                .text(way.class)
                .text(way.url.as_str())
                .pairs(&way.properties)
        });
    let session = Session::new(&endpoint.java)?;
    let mut reply = session.call(&request)?;
    let Some(way) = usize::try_from(reply.number()?)
        .ok()
        .and_then(|way| ways.get(way))
    else {
        let classes = ways::classes(&profile.jdbc, endpoint).join(" or ");
        let declared = Some(reply.text()?).filter(|names| !names.is_empty());
        return Err(Error::setup(format!(
            "No driver{} in {} takes the URL, which starts with {}. Drivers declared there: {}.\nCheck --jar, --type and --url.",
            if classes.is_empty() {
                classes
            } else {
                format!(" of the class {classes}")
            },
            jars.join(", "),
            ways.first().map_or("", |way| ways::scheme(&way.url)),
            declared.as_deref().unwrap_or("none"),
        )));
    };
    Ok(Box::new(JdbcConnection {
        server: ServerInfo {
            bridge: Bridge::Jdbc,
            product: reply.text()?,
            version: reply.text()?,
            driver: reply.text()?,
            driver_class: reply.text()?,
        },
        link: Arc::new(Link {
            session,
            cancelled: AtomicBool::new(false),
        }),
        class: way.class.map(str::to_owned),
        profile: profile.clone(),
    }))
}

/// What a connection shares with its canceller.
struct Link {
    session: Session,
    cancelled: AtomicBool,
}

impl Canceller for Link {
    fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        self.session.cancel();
    }
}

struct JdbcConnection {
    link: Arc<Link>,
    server: ServerInfo,
    class: Option<String>,
    profile: Arc<Profile>,
}

impl JdbcConnection {
    fn call(&self, request: Request) -> Result<Reply> {
        self.link.session.call(&request)
    }

    fn driver(&self) -> Option<&JdbcDriver> {
        self.profile.jdbc.drivers.get(self.class.as_ref()?)
    }

    fn getter(&self, reading: Reading) -> Getter {
        let dates = self
            .driver()
            .and_then(|driver| driver.dates)
            .unwrap_or(self.profile.jdbc.dates);
        let (chosen, java_time) = match reading {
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

    /// Sends a request that opens a result, feeds its rows to the sink, and always ends it.
    fn results(
        &self,
        request: Request,
        fetch: Fetch,
        as_text: bool,
        sink: &mut dyn RowSink,
    ) -> Result<Option<u64>> {
        self.link.cancelled.store(false, Ordering::SeqCst);
        let fed = self
            .call(request)
            .and_then(|opened| self.feed(opened, fetch, as_text, sink));
        let finished = self.call(Request::new(Operation::Finish));
        fed?;
        Ok(u64::try_from(finished?.number()?).ok())
    }

    fn feed(
        &self,
        mut opened: Reply,
        fetch: Fetch,
        as_text: bool,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let (mut columns, mut readings) = (Vec::new(), Vec::new());
        for _ in 0..opened.number()? {
            let (column, reading) = values::column(
                &self.profile.values,
                opened.text()?,
                opened.text()?,
                opened.number()?,
            );
            columns.push(column);
            readings.push(if as_text { Reading::Text } else { reading });
        }
        if columns.is_empty() {
            return Ok(());
        }
        sink.columns(&columns)?;
        let mut row = vec![Value::Null; columns.len()];
        let mut left = fetch.max_rows.unwrap_or(u64::MAX);
        while left > 0 {
            if self.link.cancelled.load(Ordering::SeqCst) {
                return Err(super::cancelled());
            }
            let request = Request::new(Operation::Fetch)
                .number(left.min(FETCH_SIZE))
                .number(values::fetch_length(fetch.max_cell_chars, 2))
                .list(readings.iter(), |request, reading| {
                    request.number(self.getter(*reading) as i64)
                });
            let mut batch = self.call(request)?;
            while batch.flag()? {
                for (cell, reading) in row.iter_mut().zip(&readings) {
                    *cell = values::settle(*reading, batch.value()?, fetch.max_cell_chars);
                    if let (true, Value::Text(text)) = (reading.is_dated(), cell)
                        && let Some(own) = self.profile.values.special_dates.get(text.as_str())
                    {
                        text.clone_from(own);
                    }
                }
                left -= 1;
                if sink.row(&mut row)?.is_break() {
                    return Ok(());
                }
            }
            if !batch.flag()? {
                break;
            }
        }
        Ok(())
    }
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
        let cap = fetch
            .max_rows
            .filter(|_| statement.reads_only())
            .map(|rows| rows.max(1));
        let own_size = self.driver().and_then(|driver| driver.fetch_size);
        let request = Request::new(Operation::Execute)
            .text(super::sendable(statement)?)
            .list(statement.params().iter(), Request::value)
            .flag(statement.reads_only())
            .number(cap.unwrap_or(0))
            .number(own_size.map_or(cap.unwrap_or(FETCH_SIZE).min(FETCH_SIZE) as i64, i64::from))
            .number(if jdbc.no_timer {
                0
            } else {
                fetch.timeout_seconds()
            })
            .flag(jdbc.cancel_unread);
        let outcome = self.results(request, fetch, false, sink);
        super::unless_cancelled(
            outcome,
            statement,
            self.link.cancelled.load(Ordering::SeqCst),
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
        let request = Request::new(Operation::Catalog)
            .number(part as i64)
            .text(schema.filter(|name| !name.is_empty()))
            .text(table);
        self.results(
            request,
            Fetch::default(),
            true,
            &mut catalog::Relabel { part, sink },
        )
        .map(drop)
    }

    fn current_schema(&mut self) -> Option<String> {
        self.call(Request::new(Operation::CurrentSchema))
            .ok()?
            .text()
            .ok()
            .filter(|name| !name.is_empty())
    }

    fn set_autocommit(&mut self, on: bool) -> Result<()> {
        self.call(Request::new(Operation::SetAutocommit).flag(on))
            .map(drop)
    }

    fn set_read_only(&mut self, on: bool) -> Result<()> {
        self.call(Request::new(Operation::SetReadOnly).flag(on))
            .map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.call(Request::new(Operation::Commit)).map(drop)
    }

    fn rollback(&mut self) -> Result<()> {
        self.call(Request::new(Operation::Rollback)).map(drop)
    }

    fn adopt(&mut self, profile: &Arc<Profile>) {
        self.profile = profile.clone();
    }

    fn canceller(&self) -> Arc<dyn Canceller> {
        self.link.clone()
    }
}

impl Drop for JdbcConnection {
    fn drop(&mut self) {
        if let Err(error) = self.call(Request::new(Operation::Close)) {
            tracing::debug!("closing a JDBC connection: {error}");
        }
    }
}
