//! Words and numbers from a file's bytes, with errors that say where.

use std::fmt::Display;
use std::path::Path;

use crate::error::error;
use crate::{Error, Result};

pub(super) fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|why| error!(Io, "cannot read {}: {why}", path.display()))
}

/// A position in a file.
pub(super) struct Scanner<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    position: usize,
    /// Where the last thing that was read began.
    last: usize,
    /// Whether places are better given as bytes than as lines.
    pub is_binary: bool,
}

#[inline]
fn ends_line(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// Also true of control characters, such as the mark that ends a DOS file.
#[inline]
fn is_space(byte: u8) -> bool {
    byte <= b' '
}

impl<'a> Scanner<'a> {
    pub fn new(path: &'a Path, bytes: &'a [u8]) -> Self {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        Self { path, bytes, position: 0, last: 0, is_binary: false }
    }

    /// An error at the last thing that was read.
    #[cold]
    pub fn error(&self, cause: impl Display) -> Error {
        let path = self.path.display();
        if self.is_binary {
            return error!(InvalidInput, "{path}, byte {}: {cause}", self.last);
        }
        let before = &self.bytes[..self.last.min(self.bytes.trim_ascii_end().len())];
        let count = |end: u8| before.iter().filter(|&&byte| byte == end).count();
        error!(InvalidInput, "{path}, line {}: {cause}", 1 + count(b'\n').max(count(b'\r')))
    }

    /// An error that says what stands where `wanted` should.
    #[cold]
    pub fn expected(&self, wanted: impl Display) -> Error {
        const LONGEST_QUOTE: usize = 40;
        let rest = &self.bytes[self.last..];
        let word = rest.split(|&byte| is_space(byte)).next().unwrap_or_default();
        let word = String::from_utf8_lossy(&word[..word.len().min(LONGEST_QUOTE)]);
        match rest.trim_ascii_start() {
            [] => {
                self.error(format_args!("the file ends where {wanted} should be; is it cut short?"))
            }
            _ if word.is_empty() => {
                self.error(format_args!("the line ends where {wanted} should be"))
            }
            _ => self.error(format_args!("expected {wanted}, found {word:?}")),
        }
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    #[inline]
    fn skip_while(&mut self, skip: impl Fn(u8) -> bool) {
        while self.bytes.get(self.position).is_some_and(|&byte| skip(byte)) {
            self.position += 1;
        }
    }

    /// Moves to the next word on any line, and returns its first byte.
    #[inline]
    pub fn next_word(&mut self) -> Option<u8> {
        self.skip_while(is_space);
        self.last = self.position;
        self.rest().first().copied()
    }

    /// Moves to the next word on this line, and returns its first byte.
    #[inline]
    pub fn next_word_on_line(&mut self) -> Option<u8> {
        self.skip_while(|byte| is_space(byte) && !ends_line(byte));
        self.last = self.position;
        self.rest().first().copied().filter(|&byte| !ends_line(byte))
    }

    /// Takes the word here.
    pub fn word(&mut self) -> &'a [u8] {
        let start = self.position;
        self.skip_while(|byte| !is_space(byte));
        &self.bytes[start..self.position]
    }

    /// Takes the rest of the line, but not its end.
    pub fn line(&mut self) -> &'a [u8] {
        let start = self.position;
        self.skip_while(|byte| !ends_line(byte));
        &self.bytes[start..self.position]
    }

    /// Takes the rest of the line and its end, and no more, since binary data may follow.
    pub fn finish_line(&mut self) {
        self.skip_while(|byte| byte != b'\n');
        self.position = (self.position + 1).min(self.bytes.len());
    }

    /// Moves past the next occurrence of `marker` in any letter case, if there is one. It must not
    /// start with a letter.
    pub fn skip_past(&mut self, marker: &[u8]) -> bool {
        let rest = self.rest();
        let is_marker = |&at: &usize| {
            rest[at..].get(..marker.len()).is_some_and(|found| found.eq_ignore_ascii_case(marker))
        };
        memchr::memchr_iter(marker[0], rest)
            .find(is_marker)
            .map(|at| self.position += at + marker.len())
            .is_some()
    }

    /// Takes raw bytes.
    #[inline]
    pub fn take<const N: usize>(&mut self, wanted: &str) -> Result<[u8; N]> {
        self.last = self.position;
        let Some(&bytes) = self.rest().first_chunk() else {
            self.last = self.bytes.len();
            return Err(self.expected(wanted));
        };
        self.position += N;
        Ok(bytes)
    }

    /// Takes the word here as a whole number.
    #[inline]
    pub fn integer<T: TryFrom<i64>>(&mut self, wanted: &str) -> Result<T> {
        const SAFE_DIGITS: usize = 18;
        let rest = self.rest();
        let (mut value, mut length) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = rest.get(length).filter(|_| length < SAFE_DIGITS) {
            (value, length) = (10 * value + i64::from(digit - b'0'), length + 1);
        }
        let value = if length > 0 && rest.get(length).is_none_or(|&byte| is_space(byte)) {
            self.position += length;
            Some(value)
        } else {
            self.unusual_integer()
        };
        value.and_then(|value| value.try_into().ok()).ok_or_else(|| self.expected(wanted))
    }

    /// One with a sign, with many digits, or written as a real.
    fn unusual_integer(&mut self) -> Option<i64> {
        const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        let word = self.word();
        let as_real = || {
            unusual_real(word)
                .filter(|x| x.fract() == 0.0 && x.abs() < LARGEST_EXACT)
                .map(|x| x as i64)
        };
        str::from_utf8(word).ok()?.parse().ok().or_else(as_real)
    }

    /// Takes the word here as a real number, which may be infinite or NaN.
    #[inline]
    pub fn real(&mut self, wanted: &str) -> Result<f64> {
        let rest = self.rest();
        match fast_float2::parse_partial(rest) {
            Ok((value, length)) if rest.get(length).is_none_or(|&byte| is_space(byte)) => {
                self.position += length;
                Ok(value)
            }
            _ => unusual_real(self.word()).ok_or_else(|| self.expected(wanted)),
        }
    }
}

/// Also one with Fortran's `D` before the exponent.
fn unusual_real(word: &[u8]) -> Option<f64> {
    str::from_utf8(word).ok()?.replace(['D', 'd'], "e").parse().ok()
}
