//! Reading a file whole and once, so that it may be a pipe.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;
use rayon::prelude::*;

use crate::Result;
use crate::error::{ensure, error};

/// A file's contents, decompressed if they are gzip, and without a byte-order mark.
pub(super) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let failure = |why| error!(Io, "cannot read {}: {why}", path.display());
    let bytes = read_bytes(path).and_then(decompress).map(transcode).map_err(failure)?;
    ensure!(!bytes.is_empty(), "{} is empty; did the program that wrote it fail?", path.display());
    Ok(bytes)
}

/// The threads of the current pool share the reading of a large file.
fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    const PART_BYTES: usize = 4 << 20;
    let length = fs::metadata(path)?.len() as usize;
    if length <= PART_BYTES {
        return fs::read(path);
    }
    let mut bytes = bytemuck::try_zeroed_vec(length).or(Err(io::ErrorKind::OutOfMemory))?;
    bytes.par_chunks_mut(PART_BYTES).enumerate().try_for_each(|(number, part)| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start((number * PART_BYTES) as u64))?;
        file.read_exact(part)
    })?;
    Ok(bytes)
}

fn decompress(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    let (mut decoder, mut plain) = (MultiGzDecoder::new(&bytes[..]), Vec::new());
    if decoder.header().is_none() {
        return Ok(bytes);
    }
    match decoder.read_to_end(&mut plain) {
        Ok(_) => Ok(plain),
        Err(why) if why.kind() == io::ErrorKind::OutOfMemory => Err(why),
        Err(why) => {
            Err(io::Error::other(format!("its gzip data are damaged or cut short ({why})")))
        }
    }
}

/// Windows programs put a byte-order mark before their text, which may be UTF-16.
fn transcode(bytes: Vec<u8>) -> Vec<u8> {
    match Encoding::for_bom(&bytes) {
        None => bytes,
        Some((encoding, mark)) if encoding == UTF_8 => bytes[mark..].to_vec(),
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into_bytes(),
    }
}
