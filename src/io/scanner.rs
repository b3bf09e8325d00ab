//! Words and numbers from a file's bytes, with errors that say where.

use std::fmt::Display;
use std::path::Path;

use crate::error::error;
use crate::{Error, Result};

/// A position in a file.
#[derive(Clone)]
pub(super) struct Scanner<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    /// Where lines are counted from.
    first: usize,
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
        Self { path, bytes, first: 0, position: 0, last: 0, is_binary: false }
    }

    /// Cuts the text ahead into stretches of whole lines for threads to read. Returns a scanner
    /// for each, with its number of lines. Together they have fewer than `lines` lines.
    pub fn stretches(&self, mut lines: u64) -> Vec<(Self, u64)> {
        // A fuzzer's files are small.
        const STRETCH_BYTES: usize = if cfg!(fuzzing) { 48 } else { 1 << 18 };
        const FEWEST_LINES: u64 = STRETCH_BYTES as u64 / 64;
        if lines < FEWEST_LINES {
            return Vec::new();
        }
        let (mut stretches, mut first) = (Vec::new(), self.position);
        while let Some(ahead) = self.bytes.get(first..first + STRETCH_BYTES) {
            let count = memchr::memchr_iter(b'\n', ahead).count() as u64;
            let Some(length) = memchr::memrchr(b'\n', ahead).filter(|_| count < lines) else {
                break;
            };
            let bytes = &self.bytes[..first + length + 1];
            stretches.push((Self { bytes, first, position: first, last: first, ..*self }, count));
            (first, lines) = (bytes.len(), lines - count);
        }
        stretches
    }

    /// Moves to where the scanner of a stretch is.
    pub fn catch_up(&mut self, stretch: &Self) {
        self.position = stretch.position;
    }

    /// Where the last thing that was read began.
    pub fn place(&self) -> usize {
        self.last
    }

    /// An error at the last thing that was read.
    #[cold]
    pub fn error(&self, cause: impl Display) -> Error {
        self.error_at(self.last, cause)
    }

    /// An error at an earlier [`place`](Self::place).
    #[cold]
    pub fn error_at(&self, place: usize, cause: impl Display) -> Error {
        let path = self.path.display();
        if self.is_binary {
            return error!(InvalidInput, "{path}, byte {place}: {cause}");
        }
        let text = self.bytes[self.first..].trim_ascii_end();
        let before = &text[..text.len().min(place - self.first)];
        let count = |end: u8| memchr::memchr_iter(end, before).count();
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

    /// Moves past the next line that starts with the word `marker` in any letter case, if there is
    /// one. The word must not start with a letter. Binary data need not end their line.
    pub fn skip_past(&mut self, marker: &[u8]) -> bool {
        let rest = self.rest();
        let is_marker = |&at: &usize| {
            let mut before = self.bytes[..self.position + at].iter().rev();
            let starts_line = before
                .find(|&&byte| ends_line(byte) || !is_space(byte))
                .is_some_and(|&byte| ends_line(byte));
            (starts_line || self.is_binary)
                && rest[at..]
                    .get(..marker.len())
                    .is_some_and(|word| word.eq_ignore_ascii_case(marker))
                && rest.get(at + marker.len()).is_none_or(|&byte| is_space(byte))
        };
        let found = memchr::memchr_iter(marker[0], rest).find(is_marker);
        found.map(|at| self.position += at + marker.len()).is_some()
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
    #[inline(always)]
    pub fn integer<T: TryFrom<i64>>(&mut self, wanted: &str) -> Result<T> {
        let value = match self.rest().first_chunk().and_then(short_integer) {
            Some((value, length)) => {
                self.position += length;
                Some(value)
            }
            None => self.any_integer(),
        };
        value.and_then(|value| value.try_into().ok()).ok_or_else(|| self.expected(wanted))
    }

    /// The slow path, for an integer with a sign, with many digits, or written as a real.
    #[inline(never)]
    fn any_integer(&mut self) -> Option<i64> {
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

/// The value and length of a word of up to eight digits, found for all of its bytes at once: a loop
/// over them would be mispredicted at most words.
#[inline(always)]
fn short_integer(bytes: &[u8; 9]) -> Option<(i64, usize)> {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    let [digits @ .., _] = *bytes;
    let digits = u64::from_le_bytes(digits) ^ (EACH_BYTE * u64::from(b'0'));
    let above_nine = (digits | digits.wrapping_add(EACH_BYTE * 6)) & (EACH_BYTE * 0xf0);
    let length = above_nine.trailing_zeros() as usize / 8;
    if length == 0 || !is_space(bytes[length]) {
        return None;
    }
    // With zeros shifted in before them, neighbours join into groups of two, four and eight digits.
    let ones = digits << (64 - 8 * length);
    let twos = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours.wrapping_mul(10_000) + (fours >> 32)) as u32 as i64, length))
}

/// The slow path, for a real that may have Fortran's `D` before the exponent.
fn unusual_real(word: &[u8]) -> Option<f64> {
    str::from_utf8(word).ok()?.replace(['D', 'd'], "e").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_integers_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let mut bytes = [0; 9].map(|_| *random.choice(b"01234567899999 ").unwrap());
            bytes[random.usize(..9)] = random.u8(..);
            let word = bytes.split(|&byte| is_space(byte)).next().unwrap();
            let expected = (word.len() < 9 && word.iter().all(u8::is_ascii_digit))
                .then(|| Some((str::from_utf8(word).ok()?.parse().ok()?, word.len())));
            assert_eq!(short_integer(&bytes), expected.flatten(), "{bytes:?}");
        }
    }
}
