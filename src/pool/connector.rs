//! Opens connections within a call's deadline, and learns which profile and variants apply.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::call::{Call, POLL_EVERY};
use super::connection::PooledConnection;
use super::diagnosis::{Secrets, diagnose};
use super::settled::Settled;
use super::setup::{Settings, Setup};
use super::tunnel::Tunnel;
use crate::bridge::Connection;
use crate::config::{Endpoint, SourceSettings};
use crate::model::{Error, ErrorKind, Result};
use crate::profile::{Profile, Registry};

/// The server's own timeout is a backstop for when anydb is killed, so ours must come first.
const SERVER_TIMER_MARGIN: Duration = Duration::from_secs(5);
/// Calls wait for the first login, so that a wrong password is tried once. They wait for half
/// their time, within these bounds, and then take it for stalled.
const LOGIN_PATIENCE: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(8));
/// Once the login has worked, waiting for the rest only saves a connection.
const SETUP_PATIENCE: Duration = Duration::from_secs(1);
/// A JVM attaches only to a thread with room on its stack.
pub(super) const STACK_BYTES: usize = 8 << 20;

/// Opens a driver's connection; the flag asks for the profile's read-only parameters.
pub(crate) type Dial =
    Arc<dyn Fn(&Arc<Profile>, &Endpoint, bool) -> Result<Box<dyn Connection>> + Send + Sync>;

pub struct Connector {
    pub secrets: Arc<Secrets>,
    shared: Arc<Shared>,
}

/// What the threads that open connections share.
struct Shared {
    dial: Dial,
    registry: Arc<Registry>,
    endpoint: Endpoint,
    read_only: bool,
    longest_timeout: Duration,
    tunnel: Option<Tunnel>,
    secrets: Arc<Secrets>,
    known: Mutex<Known>,
    attempt_ended: Condvar,
}

struct Known {
    /// With no variant applied; `None` until the product's name picks one.
    profile: Option<Arc<Profile>>,
    /// False while the server may still turn out to be a relative with a profile of its own.
    is_identified: bool,
    settled: Option<Arc<Settled>>,
    refused_login: Option<Error>,
    /// When the attempt that other calls wait for began, and when it logged in.
    first_attempt: Option<(Instant, Option<Instant>)>,
}

/// Held by the one call that connects while the server is still unknown.
pub(super) struct FirstAttempt {
    shared: Arc<Shared>,
    began: Instant,
}

impl Drop for FirstAttempt {
    fn drop(&mut self) {
        let mut known = self.shared.known.lock();
        known
            .first_attempt
            .take_if(|(began, _)| *began == self.began);
        self.shared.attempt_ended.notify_all();
    }
}

impl Connector {
    pub(super) fn new(settings: &SourceSettings, dial: Dial) -> Result<Self> {
        let secrets = Arc::new(Secrets::of(&settings.endpoint));
        let tunnel = settings.ssh.as_ref().map(|ssh| Tunnel::new(ssh, settings));
        let shared = Arc::new(Shared {
            dial,
            registry: settings.registry.clone(),
            endpoint: settings.endpoint.clone(),
            read_only: !settings.permissions.can_write(),
            longest_timeout: settings.longest_timeout(),
            tunnel: tunnel.transpose()?,
            secrets: secrets.clone(),
            known: Mutex::new(Known {
                profile: settings.profile.clone(),
                is_identified: settings.is_type_given,
                settled: None,
                refused_login: None,
                first_attempt: None,
            }),
            attempt_ended: Condvar::new(),
        });
        Ok(Self { secrets, shared })
    }

    pub fn settled(&self) -> Option<Arc<Settled>> {
        self.shared.settled()
    }

    /// False once a later connection has found another version or mode.
    pub(super) fn is_current(&self, settled: &Arc<Settled>) -> bool {
        self.settled()
            .is_some_and(|current| Arc::ptr_eq(&current, settled))
    }

    /// The best that is known of the profile without connecting.
    pub fn profile(&self) -> Option<Arc<Profile>> {
        self.shared.profile()
    }

    /// Lets the next call try a refused login once more.
    pub fn forget_refusal(&self) {
        self.shared.known.lock().refused_login = None;
    }

    pub(super) fn close(&self) {
        if let Some(tunnel) = &self.shared.tunnel {
            tunnel.close();
        }
    }

    /// Waits while another call opens the first connection, unless that one has stalled.
    pub(super) fn await_first_attempt(&self, call: &Call) -> Result<Option<FirstAttempt>> {
        let login_patience = (call.timeout / 2).clamp(LOGIN_PATIENCE.0, LOGIN_PATIENCE.1);
        let mut known = self.shared.known.lock();
        loop {
            let is_under_way = match known.first_attempt {
                Some((_, Some(logged_in))) => logged_in.elapsed() < SETUP_PATIENCE,
                Some((began, None)) => began.elapsed() < login_patience,
                None if known.settled.is_some() => return Ok(None),
                None => false,
            };
            if !is_under_way {
                break;
            }
            call.check()?;
            self.shared.attempt_ended.wait_for(&mut known, POLL_EVERY);
        }
        let began = Instant::now();
        known.first_attempt = Some((began, None));
        let shared = self.shared.clone();
        Ok(Some(FirstAttempt { shared, began }))
    }

    /// Connects on a thread of its own: a driver that stalls there costs that thread and no more.
    pub(super) fn open(&self, call: &Call) -> Result<PooledConnection> {
        let (sender, receiver) = mpsc::channel();
        let (shared, deadline) = (self.shared.clone(), Instant::now() + call.remaining());
        std::thread::Builder::new()
            .name("connect".into())
            .stack_size(STACK_BYTES)
            .spawn(move || drop(sender.send(shared.open(deadline))))
            .map_err(|error| Error::internal(format!("Cannot start a thread: {error}")))?;
        loop {
            match receiver.recv_timeout(POLL_EVERY) {
                Ok(opened) => return opened,
                Err(RecvTimeoutError::Timeout) => call.check().map_err(while_connecting)?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::internal(
                        "anydb met an internal fault while connecting.",
                    ));
                }
            }
        }
    }
}

fn while_connecting(error: Error) -> Error {
    if error.kind != ErrorKind::Timeout {
        return error;
    }
    error.without_advice().advise(
        "It was still connecting. Check that the database and the network answer; the next call \
         tries again.",
    )
}

impl Shared {
    fn settled(&self) -> Option<Arc<Settled>> {
        self.known.lock().settled.clone()
    }

    fn profile(&self) -> Option<Arc<Profile>> {
        let known = self.known.lock();
        match &known.settled {
            Some(settled) => Some(settled.profile.clone()),
            None => known.profile.clone(),
        }
    }

    fn setup<'a>(
        &'a self,
        connection: &'a mut dyn Connection,
        profile: &'a Profile,
        deadline: Instant,
    ) -> Setup<'a> {
        Setup {
            connection,
            profile,
            secrets: &self.secrets,
            deadline,
            settings: Settings::default(),
        }
    }

    fn open(&self, deadline: Instant) -> Result<PooledConnection> {
        if let Some(refusal) = self.known.lock().refused_login.clone() {
            return Err(refusal);
        }
        let mut endpoint = self.endpoint.clone();
        if let Some(tunnel) = &self.tunnel {
            endpoint.port = Some(tunnel.open()?);
            endpoint.host = Some("127.0.0.1".into());
        }
        let (mut base, mut connection) = self.connect_and_identify(&endpoint)?;
        if let Some(relative) = self.find_relative(connection.as_mut(), &base, deadline)? {
            drop(connection);
            connection = self.connect(&relative, &endpoint)?;
            base = relative;
        }
        let opened_with = self.profile().unwrap_or_else(|| base.clone());
        let mut setup = self.setup(connection.as_mut(), &opened_with, deadline);
        setup.start()?;

        // Every connection is probed: the guard must read SQL as this very session does.
        let answers = setup.probe(&base, &endpoint)?;
        let earlier = self.settled().filter(|settled| settled.answers == answers);
        let (profile, variants) = match &earlier {
            Some(settled) => (settled.profile.clone(), Vec::new()),
            None => {
                let (profile, variants) = self.registry.settle(&base, &answers)?;
                (Arc::new(profile), variants)
            }
        };
        if !opens_alike(&profile, &opened_with) {
            drop(connection);
            connection = self.connect(&profile, &endpoint)?;
            self.setup(connection.as_mut(), &profile, deadline)
                .start()?;
        }
        connection.adopt(&profile);
        let server = connection.server().clone();
        let mut setup = self.setup(connection.as_mut(), &profile, deadline);
        setup.tune(self.longest_timeout + SERVER_TIMER_MARGIN)?;
        let settled = match earlier {
            Some(settled) => settled,
            None => self.publish(Settled {
                default_schema: setup.find_default_schema(&endpoint)?,
                profile: profile.clone(),
                server,
                variants,
                answers,
            }),
        };
        if endpoint.schema.is_some() {
            setup.set_schema(&settled.default_schema)?;
        }
        let (settings, secrets) = (setup.settings, self.secrets.clone());
        Ok(PooledConnection::new(
            connection, settled, secrets, settings,
        ))
    }

    /// Makes this what the source is, unless another connection has just found the same.
    fn publish(&self, settled: Settled) -> Arc<Settled> {
        let server = &settled.server;
        tracing::info!(
            "connected to {} {} through {}",
            server.product,
            server.version,
            server.driver
        );
        let mut known = self.known.lock();
        known
            .settled
            .take_if(|other| other.answers != settled.answers);
        known.settled.get_or_insert(Arc::new(settled)).clone()
    }

    /// With no `--type`, a first connection asks the product's name, and a second uses its profile.
    fn connect_and_identify(
        &self,
        endpoint: &Endpoint,
    ) -> Result<(Arc<Profile>, Box<dyn Connection>)> {
        let base = self.known.lock().profile.clone();
        if let (Some(base), Some(current)) = (base, self.profile()) {
            return Ok((base, self.connect(&current, endpoint)?));
        }
        let generic = Arc::new(self.registry.generic()?);
        let connection = self.connect(&generic, endpoint)?;
        let server = connection.server();
        let by_version = self.registry.for_product(&server.version);
        let Some(name) = by_version.or_else(|| self.registry.for_product(&server.product)) else {
            self.known.lock().profile = Some(generic.clone());
            return Ok((generic, connection));
        };
        drop(connection);
        let profile = Arc::new(self.registry.get(name)?);
        self.known.lock().profile = Some(profile.clone());
        let connection = self.connect(&profile, endpoint)?;
        Ok((profile, connection))
    }

    /// The profile to use in place of `base`, for a server that speaks its protocol under another name.
    fn find_relative(
        &self,
        connection: &mut dyn Connection,
        base: &Arc<Profile>,
        deadline: Instant,
    ) -> Result<Option<Arc<Profile>>> {
        if !self.known.lock().is_identified {
            let product = self.setup(connection, base, deadline).identify()?;
            let name =
                product.and_then(|product| self.registry.descendant_for(&base.name, &product));
            let relative = name.map(|name| self.registry.get(name)).transpose()?;
            let mut known = self.known.lock();
            if !std::mem::replace(&mut known.is_identified, true) && relative.is_some() {
                known.profile = relative.map(Arc::new);
            }
        }
        // Another connection may have found it meanwhile.
        let current = self.known.lock().profile.clone();
        Ok(current.filter(|current| current.name != base.name))
    }

    fn connect(&self, profile: &Arc<Profile>, endpoint: &Endpoint) -> Result<Box<dyn Connection>> {
        let connection = (self.dial)(profile, endpoint, self.read_only)
            .map_err(|error| self.explain(diagnose(profile, &self.secrets, error)))?;
        if let Some((_, logged_in)) = &mut self.known.lock().first_attempt {
            *logged_in = Some(Instant::now());
        }
        Ok(connection)
    }

    fn explain(&self, mut error: Error) -> Error {
        match error.kind {
            ErrorKind::Login => {
                let cause = format!("The database refused the login: {}", error.cause());
                let error = error.with_cause(cause).advise(
                    "Check --user and --password (DB_USER, DB_PASSWORD), then restart anydb. It \
                     does not try again by itself, since retries lock accounts; clear_cache allows \
                     one more try.",
                );
                self.known.lock().refused_login = Some(error.clone());
                error
            }
            ErrorKind::Database | ErrorKind::Connection => {
                (error.kind, error.reason) = (ErrorKind::Connection, None);
                let cause = format!("Cannot connect to the database: {}", error.cause());
                error = error.with_cause(cause);
                if let Some(complaint) = self.tunnel.as_ref().and_then(Tunnel::complaint) {
                    error = error.advise(format!("The SSH tunnel failed: {complaint}"));
                }
                if self.endpoint.file.is_some() {
                    return error;
                }
                error.advise(
                    "Check that it is running and that the host, port and database are right. The \
                     next call tries again.",
                )
            }
            _ => error,
        }
    }
}

/// Whether a connection that was opened under one profile will do for the other.
fn opens_alike(one: &Profile, other: &Profile) -> bool {
    one.jdbc.params == other.jdbc.params
        && one.odbc.params == other.odbc.params
        && one.odbc.encoding == other.odbc.encoding
        && one.session.startup == other.session.startup
}
