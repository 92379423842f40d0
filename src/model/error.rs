//! The one error type: a portable kind, a message for the reader, and the vendor's codes.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// A flag, file or profile is wrong, or a driver or runtime is missing.
    Setup,
    /// The caller's arguments are wrong.
    Input,
    /// The guard, a permission or a limit said no.
    Refused,
    /// The database did not accept the account.
    Login,
    /// The database could not be reached, or the connection broke.
    Connection,
    /// The database rejected a statement.
    Database,
    /// The driver lacks an optional feature.
    Unsupported,
    Timeout,
    Cancelled,
    /// A fault in anydb or a driver, such as a panic or a Java `Error`.
    Internal,
}

/// The message names the cause and, where there is one, the next step.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub sql_state: Option<String>,
    pub vendor_code: Option<i32>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            sql_state: None,
            vendor_code: None,
        }
    }

    pub fn setup(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Setup, message)
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// Adds a line of advice under the message.
    #[must_use]
    pub fn advise(mut self, advice: impl AsRef<str>) -> Self {
        self.message.truncate(self.message.trim_end().len());
        self.message.push('\n');
        self.message.push_str(advice.as_ref());
        self
    }

    /// Whether the call must end here, so that trying another way is pointless.
    pub fn ends_call(&self) -> bool {
        matches!(
            self.kind,
            ErrorKind::Connection | ErrorKind::Timeout | ErrorKind::Cancelled
        )
    }
}
