//! The one bounded file reader, and the kernel's small text files through it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::model::limits;

/// Fails with [`io::ErrorKind::FileTooLarge`] past its limit, where `Take` alone would pass for
/// the end of the file.
pub(super) struct Bounded<R> {
    reader: io::Take<R>,
    limit: u64,
}

impl<R: Read> Bounded<R> {
    pub fn new(reader: R, limit: u64) -> Bounded<R> {
        Bounded { reader: reader.take(limit + 1), limit }
    }

    /// Asks for no size, which the kernel's files do not know, and so saves a system call.
    pub fn into_bytes(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(512);
        self.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        if self.reader.limit() == 0 {
            let message = match self.limit >> 20 {
                0 => format!("it is larger than {} KiB", self.limit >> 10),
                mebibytes => format!("it is larger than {mebibytes} MiB"),
            };
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        Ok(length)
    }
}

/// For a file that is read more than once. A pipe could block for good, and be read only once.
pub(super) fn open_regular(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

/// Reads any kind of file, of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    Bounded::new(File::open(path)?, limit).into_bytes()
}

/// Like [`read`], but refuses a pipe or a device.
pub fn read_regular(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    Bounded::new(open_regular(path)?, limit).into_bytes()
}

/// For a file in a folder that others may write to. A link could publish any file that the exporter
/// may read, and a pipe could block for good.
pub fn read_untrusted(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = match rustix::fs::open(path, flags, Mode::empty()) {
        Err(Errno::LOOP) => return Err(io::Error::other("it is a symbolic link")),
        outcome => File::from(outcome?),
    };
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Bounded::new(file, limit).into_bytes()
}

/// A kernel file's text without the padding that kernels leave, NUL bytes among it.
pub fn text(path: &Path) -> io::Result<String> {
    let bytes = read(path, limits::KERNEL_FILE_BYTES)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_matches(|c: char| c.is_whitespace() || c == '\0').to_owned())
}

/// The sorted names in a folder.
pub fn names(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.extend(entry?.file_name().into_string());
    }
    names.sort();
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_the_limit_is_read_whole_and_one_byte_more_is_refused() {
        let read = |length| Bounded::new(io::repeat(b'x').take(length), 1 << 20).into_bytes();
        assert_eq!(read(1 << 20).unwrap().len(), 1 << 20);
        assert_eq!(read((1 << 20) + 1).unwrap_err().to_string(), "it is larger than 1 MiB");
    }
}
