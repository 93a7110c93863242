//! Why a counter has no reading, and what to tell the user of it.

use std::io;

use super::Errno;
use crate::model::{Fault, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CounterError {
    Refused(Errno),
    /// Enabling, disabling or reading failed.
    Broken(Errno),
    /// The kernel stopped it for good, as it does when a CPU goes offline.
    Lost,
    WentBackwards,
    Starved,
    /// It rose by more than the hardware can count.
    Jumped,
    /// It counted 0 while its hardware must have been working.
    StoodStill,
    /// It counted far less than another counter shows there was.
    FellShort,
    /// It has never counted anything, in a guest whose hypervisor may filter it.
    Unproven,
    /// Not even a cgroup's clock could be opened.
    NoCgroupMode(Errno),
}

impl CounterError {
    pub fn is_unsupported(self) -> bool {
        use Errno as E;
        matches!(
            self,
            CounterError::Refused(E::NOENT | E::OPNOTSUPP | E::INVAL | E::NOSYS | E::TOOBIG)
        )
    }

    pub fn is_implausible(self) -> bool {
        use CounterError as E;
        matches!(self, E::Jumped | E::StoodStill | E::FellShort | E::Unproven)
    }

    /// Whether opening the counter again seldom helps if it has not helped the first few times.
    pub fn tends_to_last(self) -> bool {
        self.is_unsupported() || (self.is_implausible() && self != CounterError::Jumped)
    }

    /// Whether its group's size or its other members may be the cause, or may suffer from it.
    pub fn may_come_from_sharing(self) -> bool {
        use CounterError as E;
        match self {
            // A CPU has gone offline, or a pause has been asked for.
            E::Lost | E::Refused(Errno::NODEV | Errno::CANCELED) | E::Broken(Errno::CANCELED) => {
                false
            }
            // Unless the kernel kept it off the PMU, it has missed its turn in a round cut short.
            E::Starved => false,
            // Its event has yet to count, in whatever group.
            E::Unproven => false,
            _ => true,
        }
    }

    pub fn explain(self, paranoid: Option<i32>, program: &str) -> Fault {
        let failed = |reason: String| Fault::new(State::Failed, reason);
        match self {
            CounterError::Refused(errno @ (Errno::ACCESS | Errno::PERM))
            | CounterError::NoCgroupMode(errno @ (Errno::ACCESS | Errno::PERM)) => {
                Fault::new(State::Denied, denial(errno, paranoid, program))
            }
            CounterError::NoCgroupMode(errno @ (Errno::NOENT | Errno::INVAL | Errno::BADF)) => {
                Fault::unsupported(format!(
                    "the kernel cannot count by cgroup: {}; that takes CONFIG_CGROUP_PERF, and \
                     cgroups under --path.cgroupfs that have the perf_event controller",
                    io::Error::from(errno)
                ))
            }
            CounterError::NoCgroupMode(errno) => {
                failed(format!("cannot open a cgroup's counters: {}", io::Error::from(errno)))
            }
            CounterError::Refused(Errno::NOSYS) => {
                Fault::unsupported("this kernel or sandbox has no perf_event_open")
            }
            CounterError::Refused(errno) if self.is_unsupported() => Fault::unsupported(format!(
                "the kernel cannot count this here: {}; `perf list` shows what it can",
                io::Error::from(errno)
            )),
            CounterError::Refused(errno) => {
                failed(format!("cannot open a counter: {}", io::Error::from(errno)))
            }
            CounterError::Broken(errno) => {
                failed(format!("cannot use a counter: {}", io::Error::from(errno)))
            }
            CounterError::Lost => failed(
                "the kernel stopped a counter, as it does when a CPU goes offline".to_owned(),
            ),
            CounterError::WentBackwards => failed("a count went backwards".to_owned()),
            CounterError::Jumped => {
                failed("a count rose by more than the hardware can count".to_owned())
            }
            CounterError::StoodStill => failed(
                "a count stood still while its hardware was at work; a hypervisor may filter the \
                 event, or its driver may have stopped it"
                    .to_owned(),
            ),
            CounterError::FellShort => {
                failed("a counter saw far less work than another shows there was".to_owned())
            }
            CounterError::Unproven => Fault::unsupported(
                "it has counted nothing so far, and a hypervisor's filter would look the same; \
                 it is published from its first count on",
            ),
            CounterError::Starved => Fault::new(
                State::Starved,
                "the PMU had no room; pinned events of other programs or the NMI watchdog \
                 (`sysctl kernel.nmi_watchdog=0`) hold its counters",
            ),
        }
    }
}

fn denial(errno: Errno, paranoid: Option<i32>, program: &str) -> String {
    let grant = format!("grant CAP_PERFMON with `sudo setcap cap_perfmon=p {program}`");
    match paranoid {
        _ if errno == Errno::PERM => {
            "perf_event_open is blocked, usually by a seccomp filter; give the container \
             the PERFMON capability, or use a profile that allows the call"
                .to_owned()
        }
        // A patch in Debian's and Ubuntu's kernels adds these levels.
        Some(level @ 3..) => format!(
            "no permission: at perf_event_paranoid {level} even CAP_PERFMON is not enough; run as root, \
             or run `sudo sysctl kernel.perf_event_paranoid=2` and {grant}"
        ),
        _ => format!("no permission to count system-wide; run as root, or {grant}"),
    }
}
