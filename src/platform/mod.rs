//! Everything that differs between Linux, macOS and Windows.

pub mod children;
pub(crate) mod files;
pub mod folders;
pub mod java;
pub mod odbc;
#[cfg(unix)]
mod odbc_forwarders;
pub mod paths;
pub mod process;
pub mod stdio;
pub mod tls;
