//! [`Perf`] on the running kernel.

use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;
use std::{io, thread};

use perf_event::events::Software;
use perf_event::{Builder, Counter, ReadFormat};

use super::{Errno, Group, Perf, Sample};
use crate::events::{Encoding, TYPE_TRACEPOINT};
use crate::model::Cpu;
use crate::source::bpf::{Hook, LinuxHook, Wiring};

/// A reading starts with the number of counts and the two times.
const HEADER_WORDS: usize = 3;

#[derive(Debug, Default)]
pub struct Linux;

#[derive(Debug)]
pub struct LinuxGroup {
    /// The leader, then the members.
    counters: Counters,
    closes_slowly: bool,
    cpu: Cpu,
    /// Held only while members can still be added.
    cgroup: Option<File>,
    buffer: Vec<[u8; 8]>,
}

#[derive(Debug, Default)]
struct Counters(Vec<Counter>);

/// Closes groups on a thread of its own, so that the sampler keeps its cadence.
static CLOSER: LazyLock<Sender<Retired>> = LazyLock::new(|| {
    let (sender, retired) = mpsc::channel();
    // Without the thread a send fails, and the group is closed where it is dropped.
    let _ = thread::Builder::new()
        .name("closer".to_owned())
        .spawn(|| retired.into_iter().for_each(drop));
    sender
});
static CLOSING: AtomicUsize = AtomicUsize::new(0);

impl Drop for Counters {
    /// The leader goes last: members that outlive it would go on as groups of their own.
    fn drop(&mut self) {
        self.0.drain(..).rev().for_each(drop);
    }
}

/// Counters on their way to the closer, which count as closing until they are dropped.
struct Retired(Counters);

impl Drop for Retired {
    fn drop(&mut self) {
        let count = self.0.0.len();
        drop(std::mem::take(&mut self.0));
        CLOSING.fetch_sub(count, Ordering::Relaxed);
    }
}

impl Drop for LinuxGroup {
    fn drop(&mut self) {
        if self.closes_slowly {
            CLOSING.fetch_add(self.counters.0.len(), Ordering::Relaxed);
            let _ = CLOSER.send(Retired(std::mem::take(&mut self.counters)));
        }
    }
}

impl LinuxGroup {
    fn leader(&mut self) -> &mut Counter {
        &mut self.counters.0[0]
    }
}

impl Perf for Linux {
    type Group = LinuxGroup;

    fn open_in(
        &mut self,
        cgroup: Option<&Path>,
        cpu: Cpu,
        leader: &Encoding,
    ) -> Result<LinuxGroup, Errno> {
        let cgroup = cgroup.map(File::open).transpose().map_err(errno)?;
        let counter =
            builder(cgroup.as_ref(), cpu, leader).enabled(false).build().map_err(errno)?;
        Ok(LinuxGroup {
            counters: Counters(vec![counter]),
            cgroup,
            // Closing the last descriptor of a tracepoint takes about 50 ms.
            closes_slowly: leader.type_id == TYPE_TRACEPOINT,
            cpu,
            buffer: vec![[0; 8]; HEADER_WORDS + 1],
        })
    }

    fn attach(&mut self, wiring: &Wiring) -> Result<Box<dyn Hook>, String> {
        Ok(Box::new(LinuxHook::attach(wiring)?))
    }

    fn descriptors_closing(&self) -> usize {
        CLOSING.load(Ordering::Relaxed)
    }
}

impl Group for LinuxGroup {
    fn add(&mut self, member: &Encoding) -> Result<(), Errno> {
        // Enabled members follow their leader, so a turn costs one interrupt and not one each.
        let mut builder = builder(self.cgroup.as_ref(), self.cpu, member);
        let member = builder.enabled(true).build_with_group(&mut self.counters.0[0]);
        // Cgroup mode has tens of thousands of small groups, so none keeps room to grow.
        self.counters.0.reserve_exact(1);
        self.buffer.reserve_exact(1);
        self.counters.0.push(member.map_err(errno)?);
        self.buffer.push([0; 8]);
        Ok(())
    }

    fn enable(&mut self) -> Result<(), Errno> {
        self.leader().enable().map_err(errno)
    }

    fn disable(&mut self) -> Result<(), Errno> {
        self.leader().disable().map_err(errno)
    }

    fn descriptor(&self, member: usize) -> RawFd {
        self.counters.0[member].as_raw_fd()
    }

    fn read(&mut self, sample: &mut Sample) -> Result<(), Errno> {
        self.cgroup = None;
        #[expect(unsafe_code, reason = "`Counter` offers only a raw descriptor")]
        // SAFETY: the leader owns the descriptor, and outlives this call.
        let descriptor = unsafe { BorrowedFd::borrow_raw(self.leader().as_raw_fd()) };
        let length = rustix::io::read(descriptor, self.buffer.as_flattened_mut())?;
        let [_, enabled, running, counts @ ..] = &self.buffer[..length / 8] else {
            return Err(Errno::NODATA);
        };
        sample.enabled = Duration::from_nanos(u64::from_ne_bytes(*enabled));
        sample.running = Duration::from_nanos(u64::from_ne_bytes(*running));
        sample.counts.clear();
        sample.counts.extend(counts.iter().copied().map(u64::from_ne_bytes));
        Ok(())
    }
}

fn builder<'a>(cgroup: Option<&'a File>, cpu: Cpu, encoding: &Encoding) -> Builder<'a> {
    let mut builder = Builder::new(Software::DUMMY);
    match cgroup {
        Some(folder) => builder.observe_cgroup(folder),
        None => builder.any_pid(),
    };
    builder
        .one_cpu(cpu.0 as usize)
        .exclude_user(encoding.modes.exclude_user)
        .exclude_kernel(encoding.modes.exclude_kernel)
        .exclude_hv(encoding.modes.exclude_hypervisor)
        .exclude_host(encoding.modes.exclude_host)
        .exclude_guest(encoding.modes.exclude_guest);
    let attributes = builder.attrs_mut();
    attributes.type_ = encoding.type_id;
    attributes.config = encoding.config[0];
    attributes.config1 = encoding.config[1];
    attributes.config2 = encoding.config[2];
    attributes.config3 = encoding.config[3];
    // `Builder::read_format` would add an id to every count.
    attributes.read_format =
        (ReadFormat::GROUP | ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING)
            .bits();
    builder
}

/// The only error that perf-event2 strips of its number is E2BIG.
fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::TOOBIG)
}
