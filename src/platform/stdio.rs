//! Keeps the protocol's streams away from drivers, which print to stdout as they please.

use std::fs::File;
use std::io;

use tokio::io::{AsyncRead, AsyncWrite};

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// Gives the real stdout, and points the process's own at stderr. Call it before any driver loads.
#[cfg(unix)]
pub fn take_stdout() -> io::Result<File> {
    use std::os::fd::AsFd;
    let private = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors are the process's standard ones, and dup2 touches no memory.
    if unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(private.into())
}

/// Gives the real stdout, and points the process's own at stderr. Call it before any driver loads.
#[cfg(windows)]
pub fn take_stdout() -> io::Result<File> {
    use std::os::windows::io::{AsHandle, AsRawHandle, RawHandle};
    const STD_OUTPUT_HANDLE: u32 = -11_i32 as u32;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn SetStdHandle(which: u32, handle: RawHandle) -> i32;
    }
    let private = io::stdout().as_handle().try_clone_to_owned()?;
    // SAFETY: stderr's handle lives as long as the process. The C runtime has its own descriptors,
    // so both it and Windows are told.
    let moved = unsafe {
        libc::dup2(2, 1) >= 0 && SetStdHandle(STD_OUTPUT_HANDLE, io::stderr().as_raw_handle()) != 0
    };
    if moved {
        Ok(private.into())
    } else {
        Err(io::Error::last_os_error())
    }
}

/// Stdin and the private stdout for the async runtime. Pipes and sockets, which is what clients
/// give, are polled directly; anything else goes through a blocking thread.
#[cfg(unix)]
pub fn streams(stdout: File) -> io::Result<(Reader, Writer)> {
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    use tokio::net::UnixStream;
    use tokio::net::unix::pipe;

    fn socket(file: File) -> io::Result<UnixStream> {
        let stream = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
        stream.set_nonblocking(true)?;
        UnixStream::from_std(stream)
    }

    let stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?).metadata()?;
    let (input, output) = (stdin.metadata()?, stdout.metadata()?);
    let reader: Reader = match input.file_type() {
        kind if kind.is_fifo() => Box::new(pipe::Receiver::from_file(stdin)?),
        kind if kind.is_socket() => Box::new(socket(stdin)?),
        _ => Box::new(tokio::io::stdin()),
    };
    // Polling makes a stream non-blocking, which would break a stderr that shares it.
    let own = (output.dev(), output.ino()) != (stderr.dev(), stderr.ino());
    let writer: Writer = match output.file_type() {
        kind if own && kind.is_fifo() => Box::new(pipe::Sender::from_file(stdout)?),
        kind if own && kind.is_socket() => Box::new(socket(stdout)?),
        _ => Box::new(tokio::fs::File::from_std(stdout)),
    };
    Ok((reader, writer))
}

/// Stdin and the private stdout for the async runtime.
#[cfg(windows)]
pub fn streams(stdout: File) -> io::Result<(Reader, Writer)> {
    Ok((
        Box::new(tokio::io::stdin()),
        Box::new(tokio::fs::File::from_std(stdout)),
    ))
}
