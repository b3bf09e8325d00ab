//! Writing a file so that a failure leaves the old one whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::error;
use crate::{Comm, Error, Result};

/// A file being written beside its destination, and removed unless it is finished.
pub(super) struct Output {
    path: PathBuf,
    writer: BufWriter<File>,
    /// The draft and what it replaces. Pipes and devices are written directly.
    replacement: Option<(TempPath, PathBuf)>,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        const BUFFER_BYTES: usize = 1 << 18;
        let (file, replacement) = open(path).map_err(|why| failure(path, why))?;
        Ok(Self {
            path: path.to_owned(),
            writer: BufWriter::with_capacity(BUFFER_BYTES, file),
            replacement,
        })
    }

    pub fn write(
        &mut self,
        contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        contents(&mut self.writer).map_err(|why| failure(&self.path, why))
    }

    pub fn finish(mut self) -> Result<()> {
        self.write(Write::flush)?;
        let Some((draft, destination)) = self.replacement else { return Ok(()) };
        draft.persist(destination).map_err(|why| failure(&self.path, why.error))
    }

    /// Creates, fills and finishes a file.
    pub fn whole(
        path: &Path,
        contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let mut output = Self::create(path)?;
        output.write(contents)?;
        output.finish()
    }
}

fn open(path: &Path) -> io::Result<(File, Option<(TempPath, PathBuf)>)> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return Ok((File::create(path)?, None));
    }
    // A link stays a link: it is the file behind it that is replaced.
    let destination =
        if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let folder = destination.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let draft = tempfile::Builder::new()
        .prefix(".sparsemble-")
        .make_in(folder, |path| File::create_new(path))?;
    let (file, draft) = draft.into_parts();
    if let Some(existing) = existing {
        if existing.permissions().readonly() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        file.set_permissions(existing.permissions())?;
    }
    Ok((file, Some((draft, destination))))
}

fn failure(path: &Path, why: io::Error) -> Error {
    error!(Io, "cannot write {}: {why}", path.display())
}

/// Checks that a file could be written, without changing it: worth knowing before a long
/// computation. Collective.
pub fn check_writable(comm: &Comm, path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    // Opening a pipe and closing it again would end its reader.
    let is_stream = || path.exists() && !path.is_file() && !path.is_dir();
    super::on_first_rank(comm, || if is_stream() { Ok(()) } else { Output::create(path).map(drop) })
}
