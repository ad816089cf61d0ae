//! Reads, writes and locks the files of a simulated device. Each is named `<device>.<part>`.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::PathBuf,
    time::{Duration, Instant},
};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Serialize, de::DeserializeOwned};
use trunkline_domain::id::DeviceName;

use super::{SimState, Simulator};

const LOCK_WAIT: Duration = Duration::from_secs(2);

impl Simulator {
    /// Locks the device until the returned file is closed. The kernel also releases the lock if its
    /// holder dies.
    pub(super) fn lock(&self, device: &DeviceName) -> io::Result<File> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.dir)?;
        let file = self.open(device, "lock", false)?;
        let deadline = Instant::now() + LOCK_WAIT;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                    return Err(io::Error::new(
                        io::ErrorKind::TimedOut,
                        "another process holds its lock",
                    ));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    /// Gives a renamed device the files of its old name, unless it has a state of its own.
    pub(super) fn take_over_files(&self, old: &DeviceName, new: &DeviceName) -> io::Result<()> {
        let _lock = self.lock(new)?;
        if !self.path(new, "state").exists() {
            for part in ["faults", "outages", "stops", "drains", "state"] {
                if_exists(fs::rename(self.path(old, part), self.path(new, part)))?;
            }
        }
        Ok(())
    }

    /// Reads one JSON file. A missing or empty file gives the default value.
    pub(super) fn load<T: DeserializeOwned + Default>(
        &self,
        device: &DeviceName,
        part: &str,
    ) -> io::Result<T> {
        let json = if_exists(fs::read_to_string(self.path(device, part)))?;
        self.parse(device, part, &json.unwrap_or_default())
    }

    /// Returns the state without its config, and a reader that is positioned at the config. There
    /// is no reader if the device was never written to.
    pub(super) fn state_header(
        &self,
        device: &DeviceName,
    ) -> io::Result<(SimState, Option<impl Read + use<>>)> {
        let mut file = if_exists(File::open(self.path(device, "state")))?.map(BufReader::new);
        let mut header = String::new();
        if let Some(file) = &mut file {
            file.read_line(&mut header)?;
        }
        Ok((self.parse(device, "state", &header)?, file))
    }

    fn parse<T: DeserializeOwned + Default>(
        &self,
        device: &DeviceName,
        part: &str,
        json: &str,
    ) -> io::Result<T> {
        // The parser's error is dropped, because it may quote the file, which holds BGP keys.
        let damaged = |_| {
            io::Error::other(format!(
                "{} is damaged; delete it",
                self.path(device, part).display()
            ))
        };
        if json.is_empty() {
            Ok(T::default())
        } else {
            serde_json::from_str(json).map_err(damaged)
        }
    }

    pub(super) fn store(
        &self,
        device: &DeviceName,
        part: &str,
        value: &impl Serialize,
    ) -> io::Result<()> {
        self.replace(device, part, &[&serde_json::to_string(value)?])
    }

    pub(super) fn store_state(&self, device: &DeviceName, state: &SimState) -> io::Result<()> {
        self.replace(
            device,
            "state",
            &[&(serde_json::to_string(state)? + "\n"), &state.config],
        )
    }

    /// Replaces a file atomically. The caller must hold the device's lock. Readers need no lock,
    /// because they see either the old file or the new one.
    fn replace(&self, device: &DeviceName, part: &str, texts: &[&str]) -> io::Result<()> {
        let new = self.path(device, "new");
        let path = self.path(device, part);
        // A temporary file that a killed process left behind is removed and not reused, because a
        // reader may still have it open.
        let _ = fs::remove_file(&new);
        let mut file = self.open(device, "new", true)?;
        texts
            .iter()
            .try_for_each(|text| file.write_all(text.as_bytes()))?;
        // The files are swapped where possible, because renaming over a file makes ext4 write the
        // new one to the disk at once.
        match renameat_with(CWD, &new, CWD, &path, RenameFlags::EXCHANGE) {
            Ok(()) => fs::remove_file(new),
            Err(_) => fs::rename(new, path),
        }
    }

    fn open(&self, device: &DeviceName, part: &str, is_new: bool) -> io::Result<File> {
        OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(false)
            .create_new(is_new)
            .mode(0o600)
            .open(self.path(device, part))
    }

    fn path(&self, device: &DeviceName, part: &str) -> PathBuf {
        self.dir.join(format!("{device}.{part}"))
    }
}

fn if_exists<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
