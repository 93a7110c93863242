//! A cgroup's CPU time, throttling and pressure, which are read in every scan.
//!
//! Most of a read's cost is in looking up the path. So a file that is missing is not asked for
//! again, and those that are read again can be kept open.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};

use super::cgroup_files::{CgroupFiles, KEYED, fields};
use super::continuous::{self, Alternatives};
use super::hierarchy::Hierarchies;
use crate::model::CpuTimes;

/// Each also holds a page of the kernel's memory.
const MOST_KEPT_OPEN: u64 = 2048;
/// The longest of these files has about 300 bytes.
const BUFFER_BYTES: usize = 1024;

/// How many files may be kept open.
#[derive(Default)]
pub(super) struct OpenFileLimit {
    most: usize,
    /// Each file that is kept open holds a clone.
    holders: Arc<()>,
}

impl OpenFileLimit {
    /// Counters come first: none is kept once half of the process's descriptors are taken. The
    /// kernel hands out the lowest free number, so the one in the middle tells.
    pub fn review(&mut self) {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let is_crowded = fs::symlink_metadata(format!("/proc/self/fd/{}", limit / 2)).is_ok();
        self.most = if is_crowded { 0 } else { (limit / 4).min(MOST_KEPT_OPEN) as usize };
    }

    pub fn is_exceeded(&self) -> bool {
        Arc::strong_count(&self.holders) - 1 > self.most
    }

    fn admit(&self) -> Option<Arc<()>> {
        (Arc::strong_count(&self.holders) <= self.most).then(|| self.holders.clone())
    }
}

pub(super) struct TimeFiles {
    stat: TimeFile,
    pressure: TimeFile,
    local_stat: TimeFile,
    v1_usage: TimeFile,
    v1_stat: TimeFile,
}

/// What changes when a cgroup runs, or waits to. `used` and `throttled` are `None` if a read of
/// them failed.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Usage {
    pub used: Option<Alternatives>,
    pub waiting: Option<Duration>,
    throttled: Option<Option<Duration>>,
}

impl Usage {
    pub fn best_used(&self) -> Option<Duration> {
        Some(continuous::best(self.used?)?.1)
    }
}

impl TimeFiles {
    pub fn of(hierarchies: &Hierarchies, path: &Path) -> TimeFiles {
        let file = |root: &Option<PathBuf>, name| TimeFile {
            path: root.as_ref().map(|root| root.join(path).join(name)),
            open: None,
        };
        TimeFiles {
            stat: file(&hierarchies.unified, "cpu.stat"),
            pressure: file(&hierarchies.unified, "cpu.pressure"),
            local_stat: file(&hierarchies.unified, "cpu.stat.local"),
            v1_usage: file(&hierarchies.v1_cpuacct, "cpuacct.usage"),
            v1_stat: file(&hierarchies.v1_cpu, "cpu.stat"),
        }
    }

    /// With a limit, the files are kept open as far as that goes.
    pub fn usage(&mut self, files: &CgroupFiles, keep: Option<&OpenFileLimit>) -> Usage {
        let waiting = self.pressure.parsed(files, keep, "a total", pressure_total);
        Usage { waiting, ..self.cpu_time(files, keep) }
    }

    /// Whether its CPU time is still that of `earlier`.
    pub fn has_not_run(
        &mut self,
        files: &CgroupFiles,
        keep: Option<&OpenFileLimit>,
        earlier: &Usage,
    ) -> bool {
        Usage { waiting: earlier.waiting, ..self.cpu_time(files, keep) } == *earlier
    }

    /// The time held back by any limit, and by the cgroup's own. `None` if a read failed.
    pub fn throttled(
        &mut self,
        files: &CgroupFiles,
        keep: Option<&OpenFileLimit>,
        usage: &Usage,
    ) -> Option<Alternatives> {
        let mark = files.mark();
        // From Linux 6.6 on. Unlike `cpu.stat`, it covers the limits of the cgroups above, and is
        // empty without the `cpu` controller.
        let local =
            self.local_stat.parsed(files, keep, KEYED, |text| fields(text, ["throttled_usec"]));
        if local == Some([None]) {
            self.local_stat = TimeFile { path: None, open: None };
        }
        let local = local.and_then(|[micros]| micros).map(Duration::from_micros);
        let own = self.own_throttled(files, keep, usage)?;
        (!files.has_failed_since(mark)).then_some([local, own])
    }

    /// The CPU time, and the time held back by the cgroup's own limit.
    pub fn own_times(&mut self, files: &CgroupFiles, keep: Option<&OpenFileLimit>) -> CpuTimes {
        let usage = self.cpu_time(files, keep);
        CpuTimes {
            used: usage.best_used(),
            throttled: self.own_throttled(files, keep, &usage).flatten(),
            waiting: None,
        }
    }

    fn cpu_time(&mut self, files: &CgroupFiles, keep: Option<&OpenFileLimit>) -> Usage {
        let mark = files.mark();
        let v2 = self.stat.fields(files, keep, ["usage_usec", "throttled_usec"]);
        let [v2_used, throttled] = v2.map(|micros| micros.map(Duration::from_micros));
        if files.has_failed_since(mark) {
            return Usage { used: None, waiting: None, throttled: None };
        }
        let parse = |text: &str| text.parse().ok().map(Duration::from_nanos);
        let v1_used = self.v1_usage.parsed(files, keep, "a number", parse);
        let used = (!files.has_failed_since(mark)).then_some([v1_used, v2_used]);
        Usage { used, waiting: None, throttled: Some(throttled) }
    }

    /// The `cpu` controller is in only one of the hierarchies. `None` if a read failed.
    fn own_throttled(
        &mut self,
        files: &CgroupFiles,
        keep: Option<&OpenFileLimit>,
        usage: &Usage,
    ) -> Option<Option<Duration>> {
        if let Some(time) = usage.throttled? {
            return Some(Some(time));
        }
        let mark = files.mark();
        let [nanos] = self.v1_stat.fields(files, keep, ["throttled_time"]);
        (!files.has_failed_since(mark)).then_some(nanos.map(Duration::from_nanos))
    }
}

/// For how long some task has waited, from the text of a `cpu.pressure`.
pub(super) fn pressure_total(text: &str) -> Option<Duration> {
    let some = text.lines().find(|line| line.starts_with("some "))?;
    let micros = some.split_ascii_whitespace().find_map(|field| field.strip_prefix("total="))?;
    micros.parse().ok().map(Duration::from_micros)
}

struct TimeFile {
    /// `None` if it is missing.
    path: Option<PathBuf>,
    open: Option<(File, Arc<()>)>,
}

impl TimeFile {
    fn fields<const N: usize>(
        &mut self,
        files: &CgroupFiles,
        keep: Option<&OpenFileLimit>,
        keys: [&str; N],
    ) -> [Option<u64>; N] {
        let parse = |text: &str| fields(text, keys).filter(|_| !text.is_empty());
        self.parsed(files, keep, KEYED, parse).unwrap_or([None; N])
    }

    fn parsed<T>(
        &mut self,
        files: &CgroupFiles,
        keep: Option<&OpenFileLimit>,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let path = self.path.as_ref()?;
        let (mark, mut buffer) = (files.mark(), [0; BUFFER_BYTES]);
        let value = match files.checked(path, read(path, &mut self.open, keep, &mut buffer)) {
            Some(length) => match str::from_utf8(&buffer[..length]) {
                Ok(text) if length < BUFFER_BYTES => {
                    files.parse(path, text.trim(), expected, parse)
                }
                _ => files.parsed(path, expected, parse),
            },
            None => None,
        };
        if value.is_none() {
            self.open = None;
            self.path.take_if(|_| !files.has_failed_since(mark));
        }
        value
    }
}

/// The kernel makes the whole text anew for each read from the start.
fn read(
    path: &Path,
    open: &mut Option<(File, Arc<()>)>,
    keep: Option<&OpenFileLimit>,
    buffer: &mut [u8],
) -> io::Result<usize> {
    if let Some((file, _)) = open {
        return file.read_at(buffer, 0);
    }
    let file = File::open(path)?;
    let length = file.read_at(buffer, 0)?;
    *open = keep.and_then(OpenFileLimit::admit).map(|holder| (file, holder));
    Ok(length)
}
