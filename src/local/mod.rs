//! Runs a private Postgres and Redis from the installed programs, for `dev` and the tests.

mod postgres;
mod process;
mod redis;

use std::{
    fs::{self, OpenOptions},
    io::Write,
    net::TcpListener,
    ops::Range,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::Context;
pub use postgres::{Postgres, postgres_program};
pub use process::Process;
pub use redis::Redis;

/// Returns a loopback port that was free a moment ago, and that this process has not given out
/// lately. The port is below the kernel's ephemeral range, so no other socket lands on it while its
/// server restarts.
pub fn free_port() -> anyhow::Result<u16> {
    const PORTS: Range<u32> = 10_000..32_000;
    // The multiplier sets processes that start together, and so have close ids, far apart.
    static NEXT: LazyLock<AtomicU32> =
        LazyLock::new(|| AtomicU32::new(std::process::id().wrapping_mul(7_919)));
    let next_candidate = || {
        let offset = NEXT.fetch_add(1, Ordering::Relaxed) % (PORTS.end - PORTS.start);
        (PORTS.start + offset) as u16
    };
    std::iter::repeat_with(next_candidate)
        .take(PORTS.len())
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .context("no loopback port is free")
}

/// Replaces a file atomically, and lets only its owner read it.
pub fn write_private(path: &Path, text: &str) -> anyhow::Result<()> {
    let draft = path.with_extension("new");
    let write = || {
        let mut file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&draft, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Returns the secret in a file. If the file does not exist, it is first created with `generate`.
pub fn read_or_create_secret(
    path: &Path,
    generate: impl FnOnce() -> String,
) -> anyhow::Result<String> {
    if !path.exists() {
        write_private(path, &generate())?;
    }
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

fn find_on_path(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|dir| dir.join(program))
        .find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    #[test]
    fn free_ports_differ_and_are_not_ephemeral() {
        let ports: std::collections::BTreeSet<_> =
            (0..500).map(|_| super::free_port().unwrap()).collect();
        assert_eq!(ports.len(), 500);
        assert!(ports.iter().all(|port| *port < 32_768));
    }
}
