//! Children that do not outlive anydb, nor do their own children.

use std::io;

use tokio::process::{Child, Command};

/// A command that runs this very program, out of reach of the terminal's Ctrl-C.
pub(crate) fn own_program() -> io::Result<std::process::Command> {
    // On Linux this still names the running binary after an upgrade has replaced its file.
    let link = std::path::Path::new("/proc/self/exe");
    let program = if cfg!(target_os = "linux") && link.exists() {
        link.to_owned()
    } else {
        std::env::current_exe()?
    };
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut command = std::process::Command::new(program);
    #[cfg(unix)]
    {
        use std::os::unix::process::CommandExt;
        command.arg0("anydb").process_group(0);
    }
    Ok(command)
}

/// A child and all that it starts. Dropping this kills them; on Windows, only the child.
pub struct ProcessGroup(#[cfg_attr(not(unix), expect(dead_code))] Option<u32>);

#[deprecated(note = "renamed to `ProcessGroup`")]
pub type Family = ProcessGroup;

impl ProcessGroup {
    /// Call it on the main thread: Linux ties the child's life to the thread that started it.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        #[cfg(unix)]
        command.process_group(0);
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call, which is safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let child = command.kill_on_drop(true).spawn()?;
        let group = Self(child.id());
        Ok((child, group))
    }

    pub fn ask_to_end(&self) {
        #[cfg(unix)]
        self.signal(libc::SIGTERM);
    }

    #[cfg(unix)]
    fn signal(&self, signal: i32) {
        if let Some(group) = self.0.and_then(|id| i32::try_from(id).ok()) {
            // SAFETY: `killpg` takes no pointer, and the group is the one made for this child.
            unsafe { libc::killpg(group, signal) };
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        #[cfg(unix)]
        self.signal(libc::SIGKILL);
    }
}
