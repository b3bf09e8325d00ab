//! What a file's name says about its contents.

use std::path::Path;

use crate::Result;
use crate::error::ensure;

/// The kinds of files that are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// A matrix or a vector, `.mtx`.
    MatrixMarket,
    /// A mesh with fields, `.vtu`.
    Vtu,
    /// A picture, `.png`.
    Png,
}

/// Extensions from which a reader would expect a certain format. Any other name promises nothing.
const KNOWN_EXTENSIONS: &str = "mtx vtu png \
    msh msh2 msh4 geo pos inp unv med mesh bdf exo cgns stl obj ply step stp iges igs brep \
    vtk vtp vti vts vtr vtm pvtu pvd vtkhdf xdmf xmf h5 hdf5 npy npz mat rb csv json xlsx \
    jpg jpeg gif bmp tif tiff svg pdf eps \
    bz2 xz zst lz4 zip 7z tar tgz";

impl FileKind {
    /// Refuses a name that promises another format, such as `mesh.msh` for VTU. Every write checks
    /// this; call it yourself to find out before a long computation.
    ///
    /// ```
    /// use sparsemble::io::FileKind;
    ///
    /// assert!(FileKind::MatrixMarket.check_name("A.mtx.gz").is_ok());
    /// assert!(FileKind::Vtu.check_name("bracket.msh").is_err());
    /// ```
    pub fn check_name(self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let (format, own) = match self {
            Self::MatrixMarket => ("Matrix Market", "mtx"),
            Self::Vtu => ("VTU", "vtu"),
            Self::Png => ("PNG", "png"),
        };
        let found = format_extension(path);
        ensure!(
            found == own || !KNOWN_EXTENSIONS.split(' ').any(|known| known == found),
            "cannot write {}: the output is {format}, but `.{found}` names another format; \
             end the name in `.{own}` or `.{own}.gz`",
            path.display()
        );
        Ok(())
    }
}

pub(super) fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// The extension in lower case, or the one before `.gz`.
pub(super) fn format_extension(path: &Path) -> String {
    let plain = if is_gzip(path) { &path.with_extension("") } else { path };
    plain.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
