//! The system's ODBC driver manager.

#[cfg(unix)]
pub use super::odbc_forwarders::load_manager;

/// Windows always has one, and the binary links to it.
#[cfg(not(unix))]
pub fn load_manager() -> crate::model::Result<()> {
    Ok(())
}

/// Where the driver manager keeps its list of drivers.
pub fn drivers_registry() -> String {
    if cfg!(windows) {
        "the ODBC Data Source Administrator".into()
    } else {
        in_system_folder("odbcinst.ini")
    }
}

/// Where it keeps its list of DSNs.
pub fn sources_registry() -> String {
    if cfg!(windows) {
        return drivers_registry();
    }
    format!(
        "{} and {}",
        std::env::var("ODBCINI").unwrap_or_else(|_| "~/.odbc.ini".into()),
        in_system_folder("odbc.ini")
    )
}

fn in_system_folder(file: &str) -> String {
    match std::env::var("ODBCSYSINI") {
        Ok(folder) => format!("{folder}/{file}"),
        Err(_) => format!("the system's {file} (`odbcinst -j` shows its path)"),
    }
}
