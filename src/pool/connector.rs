//! Opens connections, and learns from the server which profile and variants apply.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Link;
use super::diagnosis::{Secrets, diagnose};
use super::tunnel::Tunnel;
use crate::bridge::{self, Connection, Fetch, Rows, ServerInfo};
use crate::config::{Endpoint, SourceSettings};
use crate::language::{Blanks, Runnable};
use crate::model::{Error, ErrorKind, Result};
use crate::profile::syntax::IdentifierCase;
use crate::profile::{Profile, ProfileSql, Registry};

/// The server's own timeout is a backstop for when anydb is killed, so ours must come first.
const SERVER_TIMER_MARGIN: Duration = Duration::from_secs(5);

/// What a source turned out to be.
pub struct Settled {
    /// With its variants applied.
    pub profile: Arc<Profile>,
    pub server: ServerInfo,
    pub variants: Vec<String>,
    pub answers: BTreeMap<String, String>,
    /// Empty if the connection has none.
    pub default_schema: String,
}

pub struct Connector {
    registry: Arc<Registry>,
    endpoint: Endpoint,
    read_only: bool,
    longest_timeout: Duration,
    tunnel: Option<Tunnel>,
    pub secrets: Arc<Secrets>,
    pub(super) first_connection: Mutex<()>,
    known: Mutex<Known>,
}

struct Known {
    /// With no variant applied; `None` until the product's name picks one.
    profile: Option<Arc<Profile>>,
    settled: Option<Arc<Settled>>,
    refused_login: Option<Error>,
}

impl Connector {
    pub(super) fn new(settings: &SourceSettings) -> Result<Self> {
        Ok(Self {
            registry: settings.registry.clone(),
            endpoint: settings.endpoint.clone(),
            read_only: !settings.permissions.can_write(),
            longest_timeout: settings.longest_timeout(),
            tunnel: settings
                .ssh
                .as_ref()
                .map(|ssh| Tunnel::new(ssh, settings))
                .transpose()?,
            secrets: Arc::new(Secrets::of(&settings.endpoint)),
            first_connection: Mutex::default(),
            known: Mutex::new(Known {
                profile: settings.profile.clone(),
                settled: None,
                refused_login: None,
            }),
        })
    }

    pub fn settled(&self) -> Option<Arc<Settled>> {
        self.known.lock().settled.clone()
    }

    /// The best that is known of the profile without connecting.
    pub fn profile(&self) -> Option<Arc<Profile>> {
        let known = self.known.lock();
        known
            .settled
            .as_ref()
            .map(|settled| settled.profile.clone())
            .or_else(|| known.profile.clone())
    }

    /// Lets the next call try a refused login once more.
    pub fn forget_refusal(&self) {
        self.known.lock().refused_login = None;
    }

    pub(super) fn close(&self) {
        self.tunnel.iter().for_each(Tunnel::close);
    }

    pub(super) fn open(&self) -> Result<Link> {
        if let Some(refusal) = self.known.lock().refused_login.clone() {
            return Err(refusal);
        }
        let mut endpoint = self.endpoint.clone();
        if let Some(tunnel) = &self.tunnel {
            endpoint.port = Some(tunnel.open()?);
            endpoint.host = Some("127.0.0.1".into());
        }
        let (base, mut connection) = self.connect_and_identify(&endpoint)?;
        let opened_with = self.profile().unwrap_or_else(|| base.clone());
        let mut setup = Setup {
            connection: connection.as_mut(),
            profile: &opened_with,
            secrets: &self.secrets,
        };
        setup.start()?;

        // Every connection is probed: the guard must read SQL as this very session does.
        let answers = setup.probe(&base)?;
        let earlier = self.settled().filter(|settled| settled.answers == answers);
        let (profile, variants) = match &earlier {
            Some(settled) => (settled.profile.clone(), Vec::new()),
            None => self
                .registry
                .settle(&base, &answers)
                .map(|(profile, variants)| (Arc::new(profile), variants))?,
        };
        let opening = |profile: &Profile| {
            let odbc = (profile.odbc.params.clone(), profile.odbc.encoding.clone());
            (
                profile.jdbc.params.clone(),
                odbc,
                profile.session.startup.clone(),
            )
        };
        let reopen = opening(&profile) != opening(&opened_with);
        if reopen {
            drop(connection);
            connection = self.connect(&profile, &endpoint)?;
        }
        connection.adopt(&profile);
        let mut setup = Setup {
            connection: connection.as_mut(),
            profile: &profile,
            secrets: &self.secrets,
        };
        if reopen {
            setup.start()?;
        }
        setup.tune(self.longest_timeout + SERVER_TIMER_MARGIN)?;
        let settled = match earlier {
            Some(settled) => {
                setup.set_schema(
                    endpoint
                        .schema
                        .as_ref()
                        .map(|_| settled.default_schema.as_str()),
                )?;
                settled
            }
            None => {
                let default_schema = setup.default_schema(&endpoint)?;
                let server = connection.server().clone();
                tracing::info!(
                    "connected to {} {} through {}",
                    server.product,
                    server.version,
                    server.driver
                );
                let settled = Arc::new(Settled {
                    profile,
                    server,
                    variants,
                    answers,
                    default_schema,
                });
                let mut known = self.known.lock();
                known
                    .settled
                    .take_if(|other| other.answers != settled.answers);
                known.settled.get_or_insert(settled).clone()
            }
        };
        Ok(Link::new(connection, settled, self.secrets.clone()))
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
        let name = self
            .registry
            .for_product(&server.version)
            .or_else(|| self.registry.for_product(&server.product));
        let Some(name) = name else {
            self.known.lock().profile = Some(generic.clone());
            return Ok((generic, connection));
        };
        drop(connection);
        let profile = Arc::new(self.registry.get(name)?);
        self.known.lock().profile = Some(profile.clone());
        let connection = self.connect(&profile, endpoint)?;
        Ok((profile, connection))
    }

    fn connect(&self, profile: &Arc<Profile>, endpoint: &Endpoint) -> Result<Box<dyn Connection>> {
        bridge::connect(profile, endpoint, self.read_only).map_err(|error| {
            let mut error = diagnose(profile, &self.secrets, error);
            match error.kind {
                ErrorKind::Login => {
                    error.message.insert_str(0, "The database refused the login: ");
                    error = error.advise(
                        "Check --user and --password (DB_USER, DB_PASSWORD), then restart anydb. It does not try again by itself, since retries lock accounts; clear_cache allows one more try.",
                    );
                    self.known.lock().refused_login = Some(error.clone());
                    error
                }
                ErrorKind::Database | ErrorKind::Connection => {
                    error.kind = ErrorKind::Connection;
                    error.message.insert_str(0, "Cannot connect to the database: ");
                    if let Some(complaint) = self.tunnel.as_ref().and_then(Tunnel::complaint) {
                        error = error.advise(format!("The SSH tunnel failed: {complaint}"));
                    }
                    error.advise("Check that it is running and that the host, port and database are right. The next call tries again.")
                }
                _ => error,
            }
        })
    }
}

/// A new connection, still in autocommit mode, so that a failed step spoils nothing.
struct Setup<'a> {
    connection: &'a mut dyn Connection,
    profile: &'a Profile,
    secrets: &'a Secrets,
}

impl Setup<'_> {
    fn run(&mut self, statement: &Runnable) -> Result<Option<String>> {
        let mut result = Rows::default();
        self.connection
            .run(statement, Fetch::default(), &mut result)
            .map_err(|error| diagnose(self.profile, self.secrets, error))?;
        Ok(result
            .rows
            .first()
            .and_then(|row| Some(row.last()?.text()?.into_owned())))
    }

    /// `None` if the database rejects the statement.
    fn try_run(&mut self, statement: &Runnable) -> Result<Option<Option<String>>> {
        match self.run(statement) {
            Ok(answer) => Ok(Some(answer)),
            Err(error) if error.ends_call() => Err(error),
            Err(error) => {
                tracing::debug!("{} failed: {error}", statement.text());
                Ok(None)
            }
        }
    }

    /// The answer of the first query that gives one.
    fn ask(&mut self, queries: &[ProfileSql]) -> Result<Option<String>> {
        let mut answers = queries.iter().map(|sql| {
            self.try_run(&Runnable::from_profile(sql))
                .map(Option::flatten)
        });
        answers.find_map(Result::transpose).transpose()
    }

    fn start(&mut self) -> Result<()> {
        for sql in &self.profile.session.startup {
            self.run(&Runnable::from_profile(sql)).map_err(|error| {
                error.advise(format!(
                    "That was the start-up SQL of the profile {:?}: {}",
                    self.profile.name,
                    sql.as_str()
                ))
            })?;
        }
        Ok(())
    }

    fn probe(&mut self, base: &Profile) -> Result<BTreeMap<String, String>> {
        let server = self.connection.server().clone();
        let bridge = format!("{:?}", server.bridge).to_lowercase();
        let given = [
            ("product", server.product),
            ("version", server.version),
            ("driver", server.driver),
            ("bridge", bridge),
        ];
        let mut answers: BTreeMap<_, _> = given
            .into_iter()
            .map(|(name, answer)| (name.to_owned(), answer))
            .collect();
        for (name, queries) in &base.probes {
            answers.insert(name.clone(), self.ask(queries)?.unwrap_or_default());
        }
        Ok(answers)
    }

    fn tune(&mut self, timeout: Duration) -> Result<()> {
        let numbers = [
            ("timeout_ms", timeout.as_millis() as u64),
            ("timeout_s", timeout.as_secs()),
        ];
        let blanks = Blanks {
            numbers: &numbers,
            ..Blanks::default()
        };
        for statement in self
            .profile
            .session
            .tuning
            .iter()
            .filter_map(|sql| Runnable::from_template(sql, &self.profile.syntax, blanks))
        {
            self.try_run(&statement)?;
        }
        Ok(())
    }

    fn set_schema(&mut self, schema: Option<&str>) -> Result<()> {
        let blanks = Blanks {
            schema,
            ..Blanks::default()
        };
        let template = self
            .profile
            .session
            .set_schema
            .as_ref()
            .filter(|_| schema.is_some());
        match template.and_then(|sql| Runnable::from_template(sql, &self.profile.syntax, blanks)) {
            Some(statement) => self.run(&statement).map(drop),
            None => Ok(()),
        }
    }

    fn current_schema(&mut self) -> Result<Option<String>> {
        let queries = &self.profile.session.current_schema;
        Ok(self
            .ask(queries)?
            .or_else(|| self.connection.current_schema())
            .map(|name| name.trim().to_owned()))
    }

    /// Applies `--schema`, as written or else as the engine folds it, and finds the default.
    fn default_schema(&mut self, endpoint: &Endpoint) -> Result<String> {
        let fold = |name: &str| match self.profile.syntax.identifier_case {
            IdentifierCase::Upper => name.to_uppercase(),
            IdentifierCase::Lower => name.to_lowercase(),
            IdentifierCase::Preserve => name.to_owned(),
        };
        let Some(wanted) = &endpoint.schema else {
            let rule = self
                .profile
                .session
                .default_schema
                .as_deref()
                .unwrap_or_default();
            let by_rule = rule
                .replace(
                    "{user}",
                    &fold(endpoint.user.as_deref().unwrap_or_default()),
                )
                .replace(
                    "{database}",
                    endpoint.database.as_deref().unwrap_or_default(),
                );
            return Ok(self.current_schema()?.unwrap_or(by_rule));
        };
        let mut cause = String::new();
        for name in [wanted.clone(), fold(wanted)] {
            match self
                .set_schema(Some(&name))
                .and_then(|()| self.current_schema())
            {
                Ok(Some(current)) if current.eq_ignore_ascii_case(&name) => return Ok(current),
                Ok(None) if self.profile.session.current_schema.is_empty() => return Ok(name),
                Ok(_) => {}
                Err(error) if error.ends_call() => return Err(error),
                Err(error) => cause = format!(" {error}"),
            }
        }
        Err(Error::setup(format!(
            "Cannot make {wanted:?} the default schema. Check that it exists and that the account may use it, or leave --schema out.{cause}"
        )))
    }
}
