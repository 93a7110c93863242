//! This process itself: its privilege, its descriptors and what it uses.
//!
//! These read the real `/proc`, wherever `--path.procfs` points.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use rustix::time::{ClockId, clock_gettime};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub cpu: Duration,
    pub resident_bytes: Option<u64>,
    pub virtual_bytes: Option<u64>,
    pub open_descriptors: Option<u64>,
    pub descriptor_limit: Option<u64>,
}

pub fn usage() -> Usage {
    let [virtual_bytes, resident_bytes, _] = memory_bytes();
    Usage {
        cpu: clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default(),
        resident_bytes,
        virtual_bytes,
        open_descriptors: open_descriptors(),
        descriptor_limit: getrlimit(Resource::Nofile).current,
    }
}

/// How much is mapped, how much of that is resident, and how much is data.
pub(super) fn memory_bytes() -> [Option<u64>; 3] {
    let statm = super::files::text(Path::new("/proc/self/statm")).unwrap_or_default();
    let page = rustix::param::page_size() as u64;
    [0, 1, 5].map(|field| Some(statm.split(' ').nth(field)?.parse::<u64>().ok()? * page))
}

fn open_descriptors() -> Option<u64> {
    // Since Linux 6.2 the folder's size is the count, which spares listing thousands of entries.
    match fs::metadata("/proc/self/fd").ok()?.len() {
        // The listing holds a descriptor itself.
        0 => Some((fs::read_dir("/proc/self/fd").ok()?.count() as u64).saturating_sub(1)),
        count => Some(count),
    }
}

/// Raises the soft limit on open files to the hard one, and returns the limit that then stands.
pub fn raise_descriptor_limit() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // If it fails, the budget follows the limit that stands.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| usize::try_from(limit).ok());
    limit.unwrap_or(usize::MAX)
}

/// For the remedy in a message.
pub fn program_path() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| env!("CARGO_PKG_NAME").into())
}

/// Makes a permitted `CAP_PERFMON` and `CAP_BPF` effective. A binary marked `cap_perfmon=p` thus
/// works where the capability is granted, and still starts where it is not. Capabilities are per
/// thread, so this comes before any other thread starts.
pub fn raise_capabilities() {
    let Ok(mut sets) = capabilities(None) else { return };
    let dormant = (sets.permitted - sets.effective) & (CapabilitySet::PERFMON | CapabilitySet::BPF);
    if !dormant.is_empty() {
        sets.effective |= dormant;
        // If it fails, opening a counter fails too, and that is reported with its remedy.
        let _ = set_capabilities(None, sets);
    }
}

/// Looks up host names in `/etc/hosts` and DNS only. A static glibc would load the other modules of
/// `nsswitch.conf` from the machine, and with them a second glibc of another version, which can crash.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
#[expect(unsafe_code, reason = "the crate libc does not declare this function")]
pub fn use_builtin_resolver() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    // SAFETY: both strings end in NUL, and no other thread has started that could be in a lookup.
    unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
}
