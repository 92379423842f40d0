//! A connection handle, and the diagnostics of any handle.

use std::ptr::null_mut;

use odbc_api::handles::{Environment, SqlResult};
use odbc_api::sys::{
    self, CompletionType, ConnectionAttribute, HDbc, Handle, HandleType, InfoType, SqlReturn,
};
use once_cell::sync::OnceCell;

use super::text::{Buffer, Charset, by_width};
use crate::bridge::CONNECT_TIMEOUT;
use crate::bridge::ignored_params::warn_once;
use crate::model::{Error, ErrorKind, Result};

const MOST_ERROR_RECORDS: usize = 8;
/// "Invalid connection string attribute".
const IGNORED_KEY: &str = "01S00";
/// The room for a name or message. A buffer is twice this, whichever unit a driver takes its length in.
pub const ROOM: i16 = 1024;

struct SharedEnvironment(Environment);

// SAFETY: ODBC lets threads share an environment, and this one is never changed after it is set up.
unsafe impl Sync for SharedEnvironment {}

pub fn environment() -> Result<Handle> {
    static ENVIRONMENT: OnceCell<SharedEnvironment> = OnceCell::new();
    let shared = ENVIRONMENT.get_or_try_init(|| {
        crate::platform::odbc::load_manager()?;
        let failed =
            || Error::setup("The ODBC driver manager did not start. Check its installation.");
        let (SqlResult::Success(environment) | SqlResult::SuccessWithInfo(environment)) =
            Environment::new()
        else {
            return Err(failed());
        };
        // Older driver managers refuse 3.80, and anydb needs nothing of it.
        let is_refused = environment
            .declare_version(sys::AttrOdbcVersion::Odbc3)
            .is_err();
        if is_refused {
            Err(failed())
        } else {
            Ok(SharedEnvironment(environment))
        }
    })?;
    Ok(shared.0.as_raw().as_handle())
}

pub fn succeeded(code: SqlReturn) -> bool {
    code == SqlReturn::SUCCESS || code == SqlReturn::SUCCESS_WITH_INFO
}

pub fn name_buffer() -> Buffer {
    Buffer::zeroed(2 * ROOM as usize)
}

pub struct Diagnostic {
    pub state: String,
    pub code: i32,
    pub message: String,
}

/// What the driver said of the last call on a live handle.
pub fn diagnostics(
    kind: HandleType,
    handle: Handle,
    charset: Charset,
) -> impl Iterator<Item = Diagnostic> {
    (1..i16::MAX).map_while(move |record| {
        let (mut state, mut text, mut code, mut length) = (Buffer::zeroed(12), name_buffer(), 0, 0);
        // SAFETY: the handle is live, and the buffers are as large as ODBC asks or as stated.
        let found = unsafe {
            by_width!(
                charset,
                sys::SQLGetDiagRec,
                sys::SQLGetDiagRecW,
                (
                    kind,
                    handle,
                    record,
                    state.pointer_mut(),
                    &mut code,
                    text.pointer_mut(),
                    ROOM,
                    &mut length
                )
            )
        };
        if !succeeded(found) {
            return None;
        }
        let message = without_origins(&charset.decode_terminated(&text)).to_owned();
        Some(Diagnostic {
            state: charset.decode_terminated(&state),
            code,
            message,
        })
    })
}

/// Why the last call on a live handle failed.
pub fn diagnose(kind: HandleType, handle: Handle, charset: Charset) -> Error {
    let mut error = Error::new(ErrorKind::Database, "");
    for record in diagnostics(kind, handle, charset).take(MOST_ERROR_RECORDS) {
        let is_warning = |state: &String| state.starts_with("01");
        if error.sql_state.as_ref().is_none_or(is_warning) {
            error.sql_state = Some(record.state);
            error.vendor_code = Some(record.code).filter(|code| *code != 0);
        }
        if error.message.contains(&record.message) {
            continue;
        }
        if !error.message.is_empty() {
            error.message.push('\n');
        }
        error.message.push_str(&record.message);
    }
    if error.message.is_empty() {
        return Error::internal("The ODBC driver failed and gave no reason.");
    }
    // Out of memory, or out of step with its own calls: the connection is not used again.
    if matches!(
        error.sql_state.as_deref(),
        Some("HY001" | "HY010" | "HY013")
    ) {
        error.kind = ErrorKind::Internal;
    }
    if matches!(
        error.sql_state.as_deref(),
        Some("IM001" | "HYC00" | "HY092")
    ) {
        error.kind = ErrorKind::Unsupported;
    }
    error
}

/// Drops the `[vendor][driver]` marks before a message.
fn without_origins(mut text: &str) -> &str {
    while let Some((_, rest)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        text = rest;
    }
    text.trim()
}

pub struct ConnectionHandle {
    raw: HDbc,
    pub charset: Charset,
    is_connected: bool,
}

impl ConnectionHandle {
    pub fn open(connection_string: &str, charset: Charset) -> Result<Self> {
        let (environment, text) = (environment()?, charset.encode(connection_string)?);
        let mut raw = Handle::null();
        // SAFETY: the environment is live for the rest of the process.
        if !succeeded(unsafe { sys::SQLAllocHandle(HandleType::Dbc, environment, &mut raw) }) {
            return Err(diagnose(HandleType::Env, environment, charset));
        }
        let mut handle = Self {
            raw: raw.as_hdbc(),
            charset,
            is_connected: false,
        };
        // A driver that has no such timer still connects.
        let _ = handle.set(
            ConnectionAttribute::LOGIN_TIMEOUT,
            CONNECT_TIMEOUT.as_secs() as usize,
        );
        let (mut completed, mut length, quietly) =
            (name_buffer(), 0, sys::DriverConnectOption::NoPrompt);
        // SAFETY: the text is terminated, and `completed` is as large as stated.
        let connected = unsafe {
            by_width!(
                charset,
                sys::SQLDriverConnect,
                sys::SQLDriverConnectW,
                (
                    handle.raw,
                    null_mut(),
                    text.pointer(),
                    sys::NTS as i16,
                    completed.pointer_mut(),
                    ROOM,
                    &mut length,
                    quietly
                )
            )
        };
        handle.check(connected)?;
        handle.is_connected = true;
        let mut notes =
            diagnostics(HandleType::Dbc, handle.raw(), charset).take(MOST_ERROR_RECORDS);
        // The driver's own message could quote the key's value.
        if connected == SqlReturn::SUCCESS_WITH_INFO && notes.any(|note| note.state == IGNORED_KEY)
        {
            warn_once(
                "the ODBC driver ignores a key of the connection string; check --param".into(),
            );
        }
        Ok(handle)
    }

    pub fn raw(&self) -> Handle {
        self.raw.as_handle()
    }

    pub fn check(&self, code: SqlReturn) -> Result<()> {
        if succeeded(code) {
            Ok(())
        } else {
            Err(diagnose(HandleType::Dbc, self.raw(), self.charset))
        }
    }

    /// Only for an attribute whose value is a number.
    pub fn set(&self, attribute: ConnectionAttribute, number: usize) -> Result<()> {
        let value = std::ptr::without_provenance_mut(number);
        // SAFETY: ODBC takes a number in the pointer's place, and does not follow it.
        self.check(unsafe {
            by_width!(
                self.charset,
                sys::SQLSetConnectAttr,
                sys::SQLSetConnectAttrW,
                (self.raw, attribute, value, 0)
            )
        })
    }

    pub fn end_transaction(&self, how: CompletionType) -> Result<()> {
        // SAFETY: the handle is live.
        self.check(unsafe { sys::SQLEndTran(HandleType::Dbc, self.raw(), how) })
    }

    /// Zeros if the driver does not know.
    fn info(&self, subject: InfoType) -> Buffer {
        let (mut answer, mut length) = (name_buffer(), 0);
        // SAFETY: the buffer is as large as stated, and large enough for any number.
        let _ = unsafe {
            by_width!(
                self.charset,
                sys::SQLGetInfo,
                sys::SQLGetInfoW,
                (self.raw, subject, answer.pointer_mut(), ROOM, &mut length)
            )
        };
        answer
    }

    pub fn info_text(&self, subject: InfoType) -> String {
        self.charset.decode_terminated(&self.info(subject))
    }

    /// Whether the driver calls a database a catalog, and has no schemas below it.
    pub fn has_only_catalogs(&self) -> bool {
        let has = |usage| self.info(usage).bytes()[..4] != [0; 4];
        !has(InfoType::SchemaUsage) && has(InfoType::CatalogUsage)
    }

    pub fn current_catalog(&self) -> Option<String> {
        let (mut name, mut length, attribute) =
            (name_buffer(), 0, ConnectionAttribute::CURRENT_CATALOG);
        // SAFETY: the buffer is as large as stated.
        let code = unsafe {
            by_width!(
                self.charset,
                sys::SQLGetConnectAttr,
                sys::SQLGetConnectAttrW,
                (
                    self.raw,
                    attribute,
                    name.pointer_mut(),
                    ROOM.into(),
                    &mut length
                )
            )
        };
        if !succeeded(code) {
            return None;
        }
        Some(self.charset.decode_terminated(&name)).filter(|name| !name.is_empty())
    }
}

impl Drop for ConnectionHandle {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and its statements, which borrow it, are gone.
        unsafe {
            if self.is_connected {
                let _ = sys::SQLEndTran(HandleType::Dbc, self.raw(), CompletionType::Rollback);
                if !succeeded(sys::SQLDisconnect(self.raw)) {
                    tracing::debug!(
                        "closing an ODBC connection: {}",
                        diagnose(HandleType::Dbc, self.raw(), self.charset)
                    );
                }
            }
            let _ = sys::SQLFreeHandle(HandleType::Dbc, self.raw());
        }
    }
}
