//! Writing a file so that a failure or a signal leaves the old one whole, and nothing beside it.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::kind::{FileKind, is_gzip};
use crate::error::error;
use crate::{Comm, Error, Result};

/// A file being written.
pub(super) struct Output {
    path: PathBuf,
    writer: BufWriter<Encoder>,
    /// The name that a draft gets when it is complete. Streams are written directly.
    replaces: Option<PathBuf>,
}

impl Output {
    pub fn create(path: &Path, kind: FileKind) -> Result<Self> {
        const BUFFER_BYTES: usize = 1 << 18;
        kind.check_name(path)?;
        let (file, replaces) = match Destination::of(path).map_err(|why| failure(path, why))? {
            Destination::Descriptor(file) => (Ok(file), None),
            Destination::Stream => (File::create(path), None),
            Destination::File(target) => {
                kind.check_name(&target)?;
                (open_draft(&target), Some(target))
            }
        };
        let file = file.map_err(|why| failure(path, why))?;
        let encoder = if is_gzip(path) {
            Encoder::Gzip(Box::new(GzEncoder::new(file, Compression::default())))
        } else {
            Encoder::Plain(file)
        };
        let writer = BufWriter::with_capacity(BUFFER_BYTES, encoder);
        Ok(Self { path: path.to_owned(), writer, replaces })
    }

    pub fn write(
        &mut self,
        contents: impl FnOnce(&mut BufWriter<Encoder>) -> io::Result<()>,
    ) -> Result<()> {
        contents(&mut self.writer).map_err(|why| failure(&self.path, why))
    }

    pub fn finish(self) -> Result<()> {
        let finish = || {
            let file = match self.writer.into_inner()? {
                Encoder::Plain(file) => file,
                Encoder::Gzip(encoder) => encoder.finish()?,
            };
            let replace = || self.replaces.map_or(Ok(()), |target| publish(&file, &target));
            #[cfg(unix)]
            let replace = || super::signals::without_interruption(replace);
            replace()
        };
        finish().map_err(|why| failure(&self.path, why))
    }

    /// Creates, fills and finishes a file.
    pub fn whole(
        path: &Path,
        kind: FileKind,
        contents: impl FnOnce(&mut BufWriter<Encoder>) -> io::Result<()>,
    ) -> Result<()> {
        let mut output = Self::create(path, kind)?;
        output.write(contents)?;
        output.finish()
    }
}

pub(super) enum Encoder {
    Plain(File),
    Gzip(Box<GzEncoder<File>>),
}

impl Encoder {
    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(file) => file,
            Self::Gzip(encoder) => encoder,
        }
    }
}

impl Write for Encoder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

/// What a path leads to, after any symbolic links.
enum Destination {
    /// A file that the process has open, such as `/dev/stdout`. Opening it again by name would
    /// start at its beginning, and lose what `>>` is meant to keep.
    Descriptor(File),
    /// A named pipe or a device.
    Stream,
    /// A regular file, which need not exist yet.
    File(PathBuf),
}

impl Destination {
    fn of(path: &Path) -> io::Result<Self> {
        // This also finds a loop of links.
        let is_stream = match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) => !found.is_file(),
            Err(why) if why.kind() == io::ErrorKind::NotFound => false,
            Err(why) => return Err(why),
        };
        let mut path = std::path::absolute(path)?;
        loop {
            #[cfg(unix)]
            if let Some(file) = duplicate_descriptor(&path) {
                return file.map(Self::Descriptor);
            }
            match fs::read_link(&path) {
                Ok(target) => path = folder_of(&path)?.join(target),
                Err(_) => return Ok(if is_stream { Self::Stream } else { Self::File(path) }),
            }
        }
    }
}

/// A copy of the descriptor that `path` names, if it is an entry of `/dev/fd`.
#[cfg(unix)]
fn duplicate_descriptor(path: &Path) -> Option<io::Result<File>> {
    let number: u16 = path.file_name()?.to_str()?.parse().ok()?;
    let is_open = path.parent()?.canonicalize().ok()? == fs::canonicalize("/dev/fd").ok()?
        && path.symlink_metadata().is_ok();
    is_open.then(|| {
        // What the program has printed so far comes first.
        io::stdout().flush()?;
        // SAFETY: the descriptor was just seen to be open, and is borrowed only to copy it.
        let descriptor = unsafe { std::os::fd::BorrowedFd::borrow_raw(number.into()) };
        Ok(descriptor.try_clone_to_owned()?.into())
    })
}

fn folder_of(path: &Path) -> io::Result<&Path> {
    Ok(path.parent().ok_or(io::ErrorKind::InvalidInput)?)
}

/// A file without a name, in the folder of `target`. The system removes it however the process
/// ends.
fn open_draft(target: &Path) -> io::Result<File> {
    if fs::metadata(target).is_ok_and(|old| old.permissions().readonly()) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    // Keep only the kind: tempfile's message names a temporary file that the user does not know.
    tempfile::tempfile_in(folder_of(target)?).map_err(|why| why.kind().into())
}

/// Puts a complete draft in the place of `target`, with the old file's permissions. Only a rename
/// replaces a file in one step, so the draft first gets a hidden name.
fn publish(mut draft: &File, target: &Path) -> io::Result<()> {
    let permissions = fs::metadata(target).ok().map(|old| old.permissions());
    let permit = |file: &File| permissions.clone().map_or(Ok(()), |old| file.set_permissions(old));
    let (mut hidden, folder) = (tempfile::Builder::new(), folder_of(target)?);
    hidden.prefix(".sparsemble-");
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsRawFd;

        use rustix::fs::{AtFlags, CWD, linkat};
        let unnamed = format!("/proc/self/fd/{}", draft.as_raw_fd());
        let link = |name: &Path| Ok(linkat(CWD, &unnamed, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        if let Ok(named) = permit(draft).and_then(|()| hidden.make_in(folder, link)) {
            return Ok(named.persist(target)?);
        }
    }
    // Some file systems, such as NFS, cannot give a name to a file that has none.
    let mut copy = hidden.make_in(folder, |name| File::create_new(name))?;
    permit(copy.as_file())?;
    draft.rewind()?;
    io::copy(&mut draft, copy.as_file_mut())?;
    // A network file system may report a full disk only now.
    copy.as_file().sync_data()?;
    Ok(copy.persist(target).map(drop)?)
}

fn failure(path: &Path, why: io::Error) -> Error {
    error!(Io, "cannot write {}: {why}", path.display())
}

/// Checks that a file could be written, without changing it: worth knowing before a long
/// computation. Collective.
pub fn check_writable(comm: &Comm, path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let check = || match Destination::of(path)? {
        Destination::File(target) => open_draft(&target).map(drop),
        // Opening a pipe and closing it again would end its reader.
        Destination::Descriptor(_) | Destination::Stream => Ok(()),
    };
    super::on_first_rank(comm, || check().map_err(|why| failure(path, why)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file whose name was removed cannot be linked, just as a draft on NFS.
    #[test]
    fn a_draft_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("a.mtx");
        fs::write(&target, "old").unwrap();
        let mut draft = tempfile::NamedTempFile::new_in(&folder).unwrap().into_file();
        draft.write_all(b"new").unwrap();
        publish(&draft, &target).unwrap();
        assert_eq!(fs::read_to_string(&target).unwrap(), "new");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
