//! The one layer through which jobs open, read, write and rename files.
//!
//! Every error leaves here with its path, and tests can make any single operation fail.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use crate::{Error, Result};

/// Called with the action and the path before each operation, which fails if this does.
#[cfg(test)]
pub(crate) type Fault = std::sync::Arc<dyn Fn(&str, &Path) -> io::Result<()> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Disk {
    #[cfg(test)]
    pub fault: Option<Fault>,
}

impl Disk {
    fn attempt<T>(&self, action: &'static str, path: &Path, operation: impl FnOnce() -> io::Result<T>) -> Result<T> {
        #[cfg(test)]
        if let Some(fault) = &self.fault {
            fault(action, path).map_err(Error::io(action, path))?;
        }
        operation().map_err(Error::io(action, path))
    }

    pub fn open(&self, path: &Path, offset: u64) -> Result<Reader> {
        let mut file = self.attempt("open", path, || File::open(path))?;
        if offset > 0 {
            self.attempt("read", path, || file.seek(SeekFrom::Start(offset)))?;
        }
        Ok(Reader { file, path: path.to_owned(), disk: self.clone() })
    }

    /// Fills `buffer` from a file of our own, and closes it again: a merge of any width then needs
    /// one descriptor, and an open costs little beside a read of many kilobytes.
    pub fn read_at(&self, path: &Path, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let file = self.attempt("open", path, || File::open(path))?;
        #[cfg(unix)]
        let read = || std::os::unix::fs::FileExt::read_exact_at(&file, buffer, offset);
        #[cfg(not(unix))]
        let read = || (&file).seek(SeekFrom::Start(offset)).and_then(|_| (&file).read_exact(buffer));
        self.attempt("read", path, read).map_err(|error| match error {
            Error::Io { path, cause, .. } if cause.kind() == io::ErrorKind::UnexpectedEof => {
                Error::Corrupt { path, offset, problem: "the file is shorter than what was written" }
            }
            other => other,
        })
    }

    /// Opens `path` to write from `offset` on, in writes of exactly `buffer` bytes. At 0 the file starts afresh.
    pub fn writer(&self, path: &Path, offset: u64, buffer: usize) -> Result<Writer> {
        let fresh = offset == 0;
        let open = || OpenOptions::new().write(true).create(fresh).truncate(fresh).open(path);
        let mut file = self.attempt("open", path, open)?;
        if !fresh {
            self.attempt("write", path, || file.seek(SeekFrom::Start(offset)))?;
        }
        let (path, disk) = (path.to_owned(), self.clone());
        Ok(Writer { file, path, disk, pending: Vec::new(), write_size: buffer, position: offset, calls: 0 })
    }

    pub fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.attempt("move into place", to, || fs::rename(from, to))
    }
}

/// An input file. Its errors wrap an [`Error`], so that they can pass through a decompressor.
pub(crate) struct Reader {
    file: File,
    path: PathBuf,
    disk: Disk,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.disk.attempt("read", &self.path, || self.file.read(buffer)).map_err(io::Error::other)
    }
}

/// A buffered file. Unlike `BufWriter` it fills every write, counts them, and writes nothing on drop.
pub(crate) struct Writer {
    file: File,
    path: PathBuf,
    disk: Disk,
    pending: Vec<u8>,
    write_size: usize,
    position: u64,
    calls: u64,
}

impl Writer {
    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        while self.pending.len() + bytes.len() >= self.write_size {
            let (filling, rest) = bytes.split_at(self.write_size - self.pending.len());
            self.hold(filling);
            self.write_pending("write")?;
            bytes = rest;
        }
        self.hold(bytes);
        Ok(())
    }

    /// The offset in the file of the next byte.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Writes what is left, and returns the number of write calls.
    pub fn finish(mut self) -> Result<u64> {
        self.write_pending("flush")?;
        Ok(self.calls)
    }

    /// As `finish`, for a file that must outlive a crash.
    pub fn finish_durably(mut self) -> Result<()> {
        self.write_pending("flush")?;
        self.disk.attempt("flush", &self.path, || self.file.sync_data())
    }

    fn hold(&mut self, bytes: &[u8]) {
        // A small file should not pay for a large buffer, nor a large one for a buffer that doubles past its size.
        if self.pending.capacity() - self.pending.len() < bytes.len() {
            self.pending
                .reserve_exact(self.write_size.min(4 * (self.pending.len() + bytes.len())) - self.pending.len());
        }
        self.pending.extend_from_slice(bytes);
    }

    fn write_pending(&mut self, action: &'static str) -> Result<()> {
        if !self.pending.is_empty() {
            self.disk.attempt(action, &self.path, || self.file.write_all(&self.pending))?;
            self.calls += 1;
            self.pending.clear();
        }
        Ok(())
    }
}

/// A context's private folder.
pub(crate) struct Scratch {
    folder: tempfile::TempDir,
    next_suffix: AtomicU64,
}

impl Scratch {
    pub fn create(parent: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("spillbench-");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.tempdir_in(parent).map_err(Error::io("make a scratch folder in", parent))?;
        Ok(Scratch { folder, next_suffix: AtomicU64::new(0) })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Names a file that nobody else uses, without creating it.
    pub fn unique_file(&self, stem: &str) -> ScratchFile {
        ScratchFile::new(self.path().join(format!("{stem}.{}", self.next_suffix.fetch_add(1, Ordering::Relaxed))))
    }
}

/// Removes its file when dropped, so that success, error and panic all clean up.
pub(crate) struct ScratchFile {
    path: PathBuf,
    is_ours: bool,
}

impl ScratchFile {
    pub fn new(path: PathBuf) -> Self {
        ScratchFile { path, is_ours: true }
    }

    /// A file that another owner removes.
    pub fn borrowed(path: PathBuf) -> Self {
        ScratchFile { path, is_ours: false }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn rename(mut self, disk: &Disk, to: PathBuf) -> Result<ScratchFile> {
        disk.rename(&self.path, &to)?;
        self.path = to;
        Ok(self)
    }

    /// Leaves the file to another owner.
    pub fn keep(mut self) {
        self.is_ours = false;
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        // The file may never have been created, and the folder's own removal is a second chance.
        if self.is_ours {
            let _ = fs::remove_file(&self.path);
        }
    }
}
