//! Defines the ODBC functions that anydb uses, each passing its call on to a driver manager that is
//! loaded at first need. So the binary links to none, and runs JDBC on a machine that has none.

use std::ffi::c_void;
use std::sync::OnceLock;

use libloading::Library;
use once_cell::sync::OnceCell;

use crate::model::{Error, Result};

const LIBRARIES: &[&str] = if cfg!(target_os = "macos") {
    &[
        "libodbc.2.dylib",
        "/opt/homebrew/lib/libodbc.2.dylib",
        "/usr/local/lib/libodbc.2.dylib",
        "/opt/local/lib/libodbc.2.dylib",
    ]
} else {
    &[
        "libodbc.so.2",
        "libodbc.so.1",
        "libodbc.so",
        "/usr/local/lib/libodbc.so.2",
    ]
};
/// Names the driver manager's library, in place of the usual ones.
const VARIABLE: &str = "ANYDB_ODBC_LIBRARY";
const SQL_ERROR: i16 = -1;

static MANAGER: OnceCell<Library> = OnceCell::new();

pub fn load_manager() -> Result<()> {
    let load = || {
        let given = std::env::var(VARIABLE).ok().filter(|name| !name.is_empty());
        let names = given
            .as_deref()
            .map_or_else(|| LIBRARIES.to_vec(), |name| vec![name]);
        // SAFETY: a driver manager's initialisers ask nothing of the program that loads it.
        names.iter().find_map(|name| unsafe { Library::new(*name) }.ok()).ok_or_else(|| {
            Error::setup(format!(
                "ODBC needs a driver manager, and none could be loaded. Looked for: {}.\n\
                 Install unixODBC (`apt install unixodbc`, `dnf install unixODBC` or `brew install unixodbc`), \
                 or name its library in {VARIABLE}.",
                names.join(", ")
            ))
        })
    };
    MANAGER.get_or_try_init(load).map(drop)
}

/// A handle or any other pointer.
type P = *mut c_void;

macro_rules! forward {
    ($($name:ident($($argument:ident: $kind:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($argument: $kind),*) -> i16 {
            type Function = unsafe extern "system" fn($($kind),*) -> i16;
            static REAL: OnceLock<Option<Function>> = OnceLock::new();
            let Some(manager) = MANAGER.get() else { return SQL_ERROR };
            // SAFETY: the signature is the ODBC standard's, and the library is never unloaded.
            let find = || unsafe { manager.get::<Function>(stringify!($name)) }.ok().map(|symbol| *symbol);
            // SAFETY: the caller upholds the contract of the function that this one stands for.
            REAL.get_or_init(find).map_or(SQL_ERROR, |real| unsafe { real($($argument),*) })
        }
    )*};
}

forward! {
    SQLAllocHandle(a: i16, b: P, c: P);
    SQLBindCol(a: P, b: u16, c: i16, d: P, e: isize, f: P);
    SQLBindParameter(a: P, b: u16, c: i16, d: i16, e: i16, f: usize, g: i16, h: P, i: isize, j: P);
    SQLCancel(a: P);
    SQLColAttribute(a: P, b: u16, c: u16, d: P, e: i16, f: P, g: P);
    SQLColAttributeW(a: P, b: u16, c: u16, d: P, e: i16, f: P, g: P);
    SQLColumns(a: P, b: P, c: i16, d: P, e: i16, f: P, g: i16, h: P, i: i16);
    SQLColumnsW(a: P, b: P, c: i16, d: P, e: i16, f: P, g: i16, h: P, i: i16);
    SQLDataSources(a: P, b: u16, c: P, d: i16, e: P, f: P, g: i16, h: P);
    SQLDisconnect(a: P);
    SQLDriverConnect(a: P, b: P, c: P, d: i16, e: P, f: i16, g: P, h: u16);
    SQLDriverConnectW(a: P, b: P, c: P, d: i16, e: P, f: i16, g: P, h: u16);
    SQLDrivers(a: P, b: u16, c: P, d: i16, e: P, f: P, g: i16, h: P);
    SQLEndTran(a: i16, b: P, c: i16);
    SQLExecDirect(a: P, b: P, c: i32);
    SQLExecDirectW(a: P, b: P, c: i32);
    SQLFetch(a: P);
    SQLForeignKeys(a: P, b: P, c: i16, d: P, e: i16, f: P, g: i16, h: P, i: i16, j: P, k: i16, l: P, m: i16);
    SQLForeignKeysW(a: P, b: P, c: i16, d: P, e: i16, f: P, g: i16, h: P, i: i16, j: P, k: i16, l: P, m: i16);
    SQLFreeHandle(a: i16, b: P);
    SQLFreeStmt(a: P, b: u16);
    SQLGetConnectAttr(a: P, b: i32, c: P, d: i32, e: P);
    SQLGetConnectAttrW(a: P, b: i32, c: P, d: i32, e: P);
    SQLGetData(a: P, b: u16, c: i16, d: P, e: isize, f: P);
    SQLGetDiagRec(a: i16, b: P, c: i16, d: P, e: P, f: P, g: i16, h: P);
    SQLGetDiagRecW(a: i16, b: P, c: i16, d: P, e: P, f: P, g: i16, h: P);
    SQLGetInfo(a: P, b: u16, c: P, d: i16, e: P);
    SQLGetInfoW(a: P, b: u16, c: P, d: i16, e: P);
    SQLMoreResults(a: P);
    SQLNumResultCols(a: P, b: P);
    SQLPrimaryKeys(a: P, b: P, c: i16, d: P, e: i16, f: P, g: i16);
    SQLPrimaryKeysW(a: P, b: P, c: i16, d: P, e: i16, f: P, g: i16);
    SQLRowCount(a: P, b: P);
    SQLSetConnectAttr(a: P, b: i32, c: P, d: i32);
    SQLSetConnectAttrW(a: P, b: i32, c: P, d: i32);
    SQLSetEnvAttr(a: P, b: i32, c: P, d: i32);
    SQLSetPos(a: P, b: u64, c: u16, d: u16);
    SQLSetStmtAttr(a: P, b: i32, c: P, d: i32);
    SQLSetStmtAttrW(a: P, b: i32, c: P, d: i32);
    SQLStatistics(a: P, b: P, c: i16, d: P, e: i16, f: P, g: i16, h: u16, i: u16);
    SQLStatisticsW(a: P, b: P, c: i16, d: P, e: i16, f: P, g: i16, h: u16, i: u16);
    SQLTables(a: P, b: P, c: i16, d: P, e: i16, f: P, g: i16, h: P, i: i16);
    SQLTablesW(a: P, b: P, c: i16, d: P, e: i16, f: P, g: i16, h: P, i: i16);
}
