//! Where callers of `connect_database` may connect: `--allow-host` and `--allow-dir`.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use crate::platform::paths;

#[derive(Debug, Clone)]
pub struct Allowlist {
    pub(super) hosts: Vec<String>,
    pub(super) folders: Vec<PathBuf>,
}

impl Allowlist {
    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty() && self.folders.is_empty()
    }

    pub fn has_host(&self, host: &str, port: u16) -> bool {
        let host = host.trim_matches(['[', ']']);
        self.hosts
            .iter()
            .map(|pattern| host_and_port(pattern))
            .any(|(hosts, ports)| {
                // Anyone can register a name that fits `10.0.0.*`, so such a pattern takes only addresses.
                let is_numeric = hosts.contains('.') && !hosts.contains(char::is_alphabetic);
                paths::fits(hosts, host)
                    && paths::fits(ports, &port.to_string())
                    && (!is_numeric || host.parse::<Ipv4Addr>().is_ok())
            })
    }

    /// Only a resolved path counts. A folder is not in itself, since an engine may add an ending to the name.
    pub fn has_file(&self, file: &Path) -> bool {
        let mut folders = self.folders.iter().filter_map(|folder| paths::real(folder));
        paths::real(file).is_some_and(|real| real == file)
            && file
                .parent()
                .is_some_and(|parent| folders.any(|folder| parent.starts_with(folder)))
    }
}

fn host_and_port(pattern: &str) -> (&str, &str) {
    let (host, port) = match pattern.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, port),
        _ => (pattern, "*"),
    };
    (
        if host.contains(':') {
            host.trim_matches(['[', ']'])
        } else {
            host
        },
        port,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_admits_what_it_means_and_no_lookalike() {
        for (pattern, host, port, admitted) in [
            ("10.0.0.*", "10.0.0.5", 1, true),
            ("10.0.0.*", "10.0.0.5.example", 1, false),
            ("*.corp.example:54*", "DB.corp.example", 5432, true),
            ("db:5432", "db", 5433, false),
            ("*:5432", "db", 5432, true),
            ("*:5432", "fd00::5432", 22, false),
            ("[::1]:5432", "::1", 5432, true),
            ("[::1]", "::1", 1, true),
            ("::1", "[::1]", 1, true),
        ] {
            let allowed = Allowlist {
                hosts: vec![pattern.into()],
                folders: Vec::new(),
            };
            assert_eq!(
                allowed.has_host(host, port),
                admitted,
                "{pattern} {host}:{port}"
            );
        }
    }
}
