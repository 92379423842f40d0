//! A client as the tools see it: its session, the sources that it may use and the one that it opened.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::config::ApiKey;
use crate::model::Permissions;
use crate::source::{Session, Source};

const CLOSE_PATIENCE: Duration = Duration::from_secs(2);

pub struct Caller {
    pub session: Arc<Session>,
    /// The configured sources that its key allows; `None` for all.
    pub(super) allowed_sources: Option<Vec<String>>,
    /// It calls over the network, so it may connect only where the operator has said.
    pub(super) remote: bool,
    /// The session was made to hold one connection, and ends with it.
    pub(super) is_only_a_connection: bool,
    connection: Mutex<Option<Arc<Source>>>,
}

impl Caller {
    /// The client that started this process.
    pub fn local(who: &str) -> Arc<Self> {
        Arc::new(Self::new(
            Session::new(who, Permissions::FULL, false),
            None,
            false,
        ))
    }

    /// A client on the network, with its key if keys are in use.
    pub fn remote(key: Option<&ApiKey>, stateless: bool) -> Arc<Self> {
        let (who, permissions) = key.map_or(("anonymous", Permissions::FULL), |key| {
            (&key.name, key.permissions)
        });
        Arc::new(Self::new(
            Session::new(who, permissions, stateless),
            key.and_then(|key| key.sources.clone()),
            true,
        ))
    }

    /// The client at the far end of `anydb pipe`.
    pub fn dialled() -> Arc<Self> {
        Arc::new(Self::new(
            Session::new("pipe", Permissions::FULL, false),
            None,
            true,
        ))
    }

    /// The same client in a new session that outlasts the call.
    pub(super) fn lasting(&self) -> Arc<Self> {
        let session = Session::new(&self.session.who, self.session.permissions, false);
        let mut caller = Self::new(session, self.allowed_sources.clone(), self.remote);
        caller.is_only_a_connection = true;
        Arc::new(caller)
    }

    fn new(session: Arc<Session>, allowed_sources: Option<Vec<String>>, remote: bool) -> Self {
        Self {
            session,
            allowed_sources,
            remote,
            is_only_a_connection: false,
            connection: Mutex::default(),
        }
    }

    pub(super) fn may_use(&self, source: &Source) -> bool {
        self.allowed_sources.as_ref().is_none_or(|names| {
            names
                .iter()
                .any(|name| name.trim().eq_ignore_ascii_case(&source.settings.name))
        })
    }

    /// What `connect_database` opened.
    pub(super) fn connection(&self) -> Option<Arc<Source>> {
        self.connection.lock().clone()
    }

    /// Closes the connection that it replaces, and says whether there was one.
    pub(super) fn replace_connection(&self, source: Option<Arc<Source>>) -> bool {
        let old = std::mem::replace(&mut *self.connection.lock(), source);
        old.inspect(|old| old.close(CLOSE_PATIENCE)).is_some()
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if let Some(source) = self.connection.get_mut().take() {
            let _ = std::thread::Builder::new()
                .name("closer".into())
                .spawn(move || source.close(CLOSE_PATIENCE));
        }
    }
}
