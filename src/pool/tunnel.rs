//! An SSH tunnel through the system's OpenSSH client, so that the user's keys, known hosts and jump
//! hosts apply.
//!
//! Each database connection is carried by its own `ssh -W`, which ends when its stdin closes. So no
//! client outlives anydb, however anydb ends, and a new connection mends a broken tunnel.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::config::{SourceSettings, SshSettings};
use crate::model::{Error, Result};

/// ssh keeps the first value of an option, so the operator's come before these.
const DEFAULT_OPTIONS: [&str; 4] = [
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=15",
    "LogLevel=INFO",
];

pub(super) struct Tunnel {
    shared: Arc<Shared>,
    port: OnceCell<u16>,
}

struct Shared {
    arguments: Vec<String>,
    closed: AtomicBool,
    /// What the last ssh to fail said.
    complaint: Mutex<Option<String>>,
}

impl Tunnel {
    pub fn new(ssh: &SshSettings, settings: &SourceSettings) -> Result<Self> {
        let endpoint = &settings.endpoint;
        let whole_address = endpoint.url.is_some()
            || endpoint.dsn.is_some()
            || endpoint.connection_string.is_some();
        let default_port = settings
            .profile
            .as_ref()
            .and_then(|profile| profile.default_port);
        let (Some(port), false) = (endpoint.port.or(default_port), whole_address) else {
            return Err(Error::setup(
                "An SSH tunnel needs --type, --host and --port, in place of a URL, DSN or \
                 connection string.",
            ));
        };
        let host = endpoint
            .host
            .as_deref()
            .unwrap_or("localhost")
            .trim_matches(['[', ']']);
        let options = ssh
            .options
            .iter()
            .map(String::as_str)
            .chain(DEFAULT_OPTIONS);
        let mut arguments: Vec<String> = options
            .flat_map(|option| ["-o".to_owned(), option.to_owned()])
            .collect();
        arguments.extend([
            "-W".to_owned(),
            format!("[{host}]:{port}"),
            "--".to_owned(),
            ssh.destination.clone(),
        ]);
        let shared = Shared {
            arguments,
            closed: AtomicBool::new(false),
            complaint: Mutex::default(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            port: OnceCell::new(),
        })
    }

    /// The loopback port that leads to the database.
    pub fn open(&self) -> Result<u16> {
        *self.shared.complaint.lock() = None;
        let listen = || -> io::Result<u16> {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let (port, shared) = (listener.local_addr()?.port(), self.shared.clone());
            spawn(move || {
                for socket in listener
                    .incoming()
                    .flatten()
                    .take_while(|_| !shared.closed.load(Ordering::Relaxed))
                {
                    let shared = shared.clone();
                    let _ = spawn(move || shared.carry(&socket));
                }
            })?;
            Ok(port)
        };
        self.port.get_or_try_init(listen).copied().map_err(|error| {
            Error::setup(format!(
                "Cannot open a local port for the SSH tunnel: {error}"
            ))
        })
    }

    pub fn complaint(&self) -> Option<String> {
        self.shared.complaint.lock().clone()
    }

    pub fn close(&self) {
        self.shared.closed.store(true, Ordering::Relaxed);
        // Wakes the listener so that it sees the flag.
        drop(
            self.port
                .get()
                .map(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, *port))),
        );
    }
}

impl Shared {
    fn carry(&self, socket: &TcpStream) {
        let mut command = Command::new("ssh");
        command
            .args(&self.arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let outcome = command
            .spawn()
            .map_err(|error| format!("cannot start ssh ({error}). Install the OpenSSH client."));
        // The complaint is kept before the socket closes, which is when the driver fails.
        if let Err(complaint) = outcome.and_then(|ssh| relay(ssh, socket)) {
            *self.complaint.lock() = Some(complaint);
        }
        let _ = socket.shutdown(Shutdown::Both);
    }
}

fn relay(mut ssh: Child, socket: &TcpStream) -> Result<(), String> {
    let _ = socket.set_nodelay(true);
    if let (Some(stdin), Some(stdout), Ok(outgoing)) =
        (ssh.stdin.take(), ssh.stdout.take(), socket.try_clone())
    {
        let _ = spawn(move || pump(outgoing, stdin));
        pump(stdout, socket);
    }
    match ssh.wait_with_output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

/// Not `io::copy`, whose splicing holds a pipe's lock while it waits for the socket.
fn pump(mut from: impl Read, mut to: impl Write) {
    let mut buffer = vec![0; 32 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if to.write_all(&buffer[..length]).is_err() {
            return;
        }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    std::thread::Builder::new()
        .name("tunnel".into())
        .spawn(work)
}
