//! Connecting and probing, a bounded pool, sessions' leases and deadlines.

mod call;
mod connector;
mod diagnosis;
mod lease;
mod link;
mod tunnel;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

pub use call::{Call, SessionId};
pub use connector::{Connector, Settled};
pub use diagnosis::Secrets;
pub use lease::{Held, Lease};
pub use link::{Link, Mode};

use crate::config::{PoolSettings, SourceSettings};
use crate::model::{Error, ErrorKind, Result};

/// A connection that idled this long is checked before use.
const CHECK_AFTER: Duration = Duration::from_secs(1);
/// The rollback after a reply is brief, so waiting for it beats opening another connection.
const RETURN_WAIT: Duration = Duration::from_millis(50);
/// A connection whose rollback takes this long has hung, and gives up its place.
const RETURN_LIMIT: Duration = Duration::from_secs(10);
const WAKE_EVERY: Duration = Duration::from_millis(100);

pub struct Pool {
    pub connector: Connector,
    settings: PoolSettings,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Connections that hold no state, the last used at the end.
    idle: Vec<Parked>,
    /// Connections that hold a session's transaction, temporary table or setting.
    pinned: HashMap<SessionId, Parked>,
    /// Connections in use or being opened, by ticket.
    lent: HashMap<u64, Loan>,
    /// Why a session lost its state, kept for its next statement.
    notices: HashMap<SessionId, String>,
    /// Calls that want a connection, in order of arrival. Only the first may take one, so none starves.
    queue: VecDeque<Arc<Condvar>>,
    tickets: u64,
    closed: bool,
}

struct Parked {
    link: Link,
    session: SessionId,
    since: Instant,
}

struct Loan {
    session: SessionId,
    /// When its call was answered and only the rollback remained.
    returning: Option<Instant>,
    /// Its session ended meanwhile.
    orphaned: bool,
}

#[derive(Debug, Clone, Copy, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolStatus {
    pub size: usize,
    pub idle: usize,
    pub in_use: usize,
    pub pinned: usize,
}

impl State {
    fn lend(&mut self, session: SessionId) -> u64 {
        self.tickets += 1;
        self.lent.insert(
            self.tickets,
            Loan {
                session,
                returning: None,
                orphaned: false,
            },
        );
        self.tickets
    }

    /// The session's own connection if it is free, else any on which no one else has written:
    /// a write leaves traces, such as the last generated key.
    fn take_idle(&mut self, session: SessionId) -> Option<Parked> {
        let own = self
            .idle
            .iter()
            .rposition(|parked| parked.session == session);
        own.or_else(|| {
            self.idle
                .iter()
                .rposition(|parked| !parked.link.has_written())
        })
        .map(|position| self.idle.remove(position))
    }
}

impl Pool {
    pub fn new(settings: &SourceSettings) -> Result<Arc<Self>> {
        let pool = Arc::new(Self {
            connector: Connector::new(settings)?,
            settings: settings.pool,
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        let (weak, pause) = (
            Arc::downgrade(&pool),
            (settings.pool.idle / 4).min(Duration::from_secs(5)),
        );
        let reaper = std::thread::Builder::new()
            .name("reaper".into())
            .spawn(move || {
                loop {
                    std::thread::sleep(pause);
                    let Some(pool) = weak.upgrade() else { return };
                    pool.expire();
                }
            });
        reaper.map_err(|error| Error::internal(format!("Cannot start a thread: {error}")))?;
        Ok(pool)
    }

    /// What the server is, connecting first if that is not known yet.
    pub fn settled(self: &Arc<Self>, call: &Call) -> Result<Arc<Settled>> {
        // While the first connection is being opened, wait for it rather than open a second.
        let _first = self
            .connector
            .settled()
            .is_none()
            .then(|| self.connector.first_connection.lock());
        match self.connector.settled() {
            Some(settled) => Ok(settled),
            None => Ok(self.borrow(call)?.settled().clone()),
        }
    }

    /// The connection that holds the session's state, if there is one, else any.
    pub fn lease(self: &Arc<Self>, call: &Call) -> Result<Lease> {
        call.return_connections();
        self.expire_pin(call.session);
        let mut state = self.state.lock();
        if let Some(notice) = state.notices.remove(&call.session) {
            return Err(Error::refused(format!(
                "{notice} This statement was not run; start again from there."
            )));
        }
        match state.pinned.remove(&call.session) {
            Some(parked) => {
                let ticket = state.lend(call.session);
                drop(state);
                Lease::new(self, ticket, call).with(parked.link)
            }
            None => {
                drop(state);
                self.borrow(call)
            }
        }
    }

    /// A connection that holds no session's state.
    pub fn borrow(self: &Arc<Self>, call: &Call) -> Result<Lease> {
        call.return_connections();
        loop {
            let (ticket, parked) = self.reserve(call)?;
            let empty = Lease::new(self, ticket, call);
            let Some(parked) = parked else {
                return empty.with(self.connector.open()?);
            };
            let mut lease = empty.with(parked.link)?;
            if parked.since.elapsed() < CHECK_AFTER || lease.is_alive() {
                return Ok(lease);
            }
        }
    }

    fn reserve(&self, call: &Call) -> Result<(u64, Option<Parked>)> {
        let engine_limit = self
            .connector
            .settled()
            .and_then(|settled| settled.profile.session.max_connections);
        let size = self.settings.size.min(engine_limit.unwrap_or(usize::MAX));
        let (turn, mut state) = (Arc::new(Condvar::new()), self.state.lock());
        state.queue.push_back(turn.clone());
        let reserved = self.wait_in_queue(call, size, &turn, &mut state);
        state.queue.retain(|waiting| !Arc::ptr_eq(waiting, &turn));
        self.announce_change(state);
        reserved
    }

    fn announce_change(&self, state: MutexGuard<'_, State>) {
        let first = state.queue.front().cloned();
        drop(state);
        first.inspect(|first| _ = first.notify_one());
        self.changed.notify_all();
    }

    fn wait_in_queue(
        &self,
        call: &Call,
        size: usize,
        turn: &Arc<Condvar>,
        state: &mut MutexGuard<'_, State>,
    ) -> Result<(u64, Option<Parked>)> {
        let started = Instant::now();
        loop {
            call.check()?;
            if state.closed {
                return Err(Error::new(
                    ErrorKind::Cancelled,
                    "This source has been closed.",
                ));
            }
            let is_first = state
                .queue
                .front()
                .is_some_and(|first| Arc::ptr_eq(first, turn));
            if is_first && let Some(parked) = state.take_idle(call.session) {
                return Ok((state.lend(call.session), Some(parked)));
            }
            state.lent.retain(|_, loan| {
                loan.returning
                    .is_none_or(|since| since.elapsed() < RETURN_LIMIT)
            });
            let about_to_return = started.elapsed() < RETURN_WAIT
                && state.lent.values().any(|loan| loan.returning.is_some());
            if is_first && !about_to_return && state.lent.len() + state.pinned.len() < size {
                let full = state.lent.len() + state.pinned.len() + state.idle.len() >= size;
                close(full.then(|| state.idle.remove(0)));
                return Ok((state.lend(call.session), None));
            }
            if started.elapsed() >= self.settings.wait {
                return Err(Error::refused(format!(
                    "The connection pool is full: all {size} connections stayed busy for {:?}, {} of them held by sessions with an open transaction or other state. Try again shortly; the operator can raise --pool-size.",
                    self.settings.wait,
                    state.pinned.len()
                )));
            }
            turn.wait_for(
                state,
                if is_first && about_to_return {
                    RETURN_WAIT
                } else {
                    WAKE_EVERY
                },
            );
        }
    }

    /// Ends a loan. `link` is `None` if the connection was closed.
    fn give_back(&self, ticket: u64, link: Option<Link>) {
        let mut state = self.state.lock();
        let loan = state.lent.remove(&ticket).filter(|_| !state.closed);
        let unwanted = match (link, loan) {
            (Some(link), Some(loan)) if !(loan.orphaned && link.has_written()) => {
                let parked = Parked {
                    link,
                    session: loan.session,
                    since: Instant::now(),
                };
                if parked.link.held.is_anything() {
                    state
                        .pinned
                        .insert(loan.session, parked)
                        .map(|parked| parked.link)
                } else {
                    state.idle.push(parked);
                    None
                }
            }
            (link, _) => link,
        };
        self.announce_change(state);
        drop(unwanted);
    }

    /// After one connection breaks, the others to that server are suspect.
    fn drop_idle(&self) {
        let idle = std::mem::take(&mut self.state.lock().idle);
        close(idle);
    }

    fn tell(&self, session: SessionId, notice: String) {
        self.state.lock().notices.insert(session, notice);
    }

    fn expire(&self) {
        let mut state = self.state.lock();
        let stale: Vec<_> = state
            .idle
            .extract_if(.., |parked| parked.since.elapsed() >= self.settings.idle)
            .collect();
        let sessions: Vec<_> = state.pinned.keys().copied().collect();
        drop(state);
        close(stale);
        sessions
            .into_iter()
            .for_each(|session| self.expire_pin(session));
    }

    fn expire_pin(&self, session: SessionId) {
        let mut state = self.state.lock();
        if state
            .pinned
            .get(&session)
            .is_some_and(|parked| parked.since.elapsed() >= self.settings.idle)
        {
            let parked = state.pinned.remove(&session);
            let cause = format!(
                "The session's lease expired after {:?} idle",
                self.settings.idle
            );
            state.notices.extend(
                parked
                    .as_ref()
                    .map(|parked| (session, parked.link.held.lost(&cause))),
            );
            self.announce_change(state);
            close(parked);
        }
    }

    /// What the session's connection holds.
    pub fn held(&self, session: SessionId) -> Held {
        self.state
            .lock()
            .pinned
            .get(&session)
            .map(|parked| parked.link.held)
            .unwrap_or_default()
    }

    /// Rolls back and closes whatever carries traces of this session.
    pub fn end_session(&self, session: SessionId) {
        let mut state = self.state.lock();
        state.notices.remove(&session);
        state
            .lent
            .values_mut()
            .filter(|loan| loan.session == session)
            .for_each(|loan| loan.orphaned = true);
        let mut ended: Vec<_> = state
            .idle
            .extract_if(.., |parked| {
                parked.session == session && parked.link.has_written()
            })
            .collect();
        ended.extend(state.pinned.remove(&session));
        self.announce_change(state);
        close(ended);
    }

    /// Closes every connection and the tunnel, waiting at most `patience` for those in use.
    pub fn close(&self, patience: Duration) {
        let deadline = Instant::now() + patience;
        let mut state = self.state.lock();
        self.changed.wait_while_until(
            &mut state,
            |state| state.lent.values().any(|loan| loan.returning.is_some()),
            deadline,
        );
        state.closed = true;
        let mut parked = std::mem::take(&mut state.idle);
        parked.extend(state.pinned.drain().map(|(_, parked)| parked));
        drop(state);
        if let Some(closing) = close(parked) {
            while !closing.is_finished() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        self.connector.close();
    }

    pub fn status(&self) -> PoolStatus {
        let state = self.state.lock();
        PoolStatus {
            size: self.settings.size,
            idle: state.idle.len(),
            in_use: state.lent.len(),
            pinned: state.pinned.len(),
        }
    }
}

/// Closes on another thread, since closing talks to a server that may not answer.
fn close(parked: impl IntoIterator<Item = Parked>) -> Option<std::thread::JoinHandle<()>> {
    let parked: Vec<_> = parked.into_iter().collect();
    (!parked.is_empty()).then(|| {
        std::thread::Builder::new()
            .name("closer".into())
            .spawn(move || drop(parked))
            .ok()
    })?
}
