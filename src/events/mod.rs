//! From an event's spelling to its encoding on this machine.

#[allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "catalogs are files")]
pub mod catalog;
mod encode;
mod generic;
mod metrics;
mod modifiers;
mod old_kernels;
mod pmus;
mod resolve;
mod sensors;
mod spec;
mod table;
#[cfg(test)]
mod tests;
mod tracepoints;

pub use metrics::{Aliases, MetricTable, Notation, VendorMetric, first_sentence};
pub use modifiers::Modes;
pub use pmus::missing as missing_pmu;
pub use resolve::{Resolved, Resolver};
pub use sensors::find_sensor;
pub use spec::{EventSpec, EventSpecError, parse_value};
pub use table::{NameTable, NamedEvent, key, matches};

/// The kernel's fixed `PERF_TYPE_*`. Other PMUs get their numbers when they are registered.
pub const TYPE_HARDWARE: u32 = 0;
pub const TYPE_SOFTWARE: u32 = 1;
pub const TYPE_TRACEPOINT: u32 = 2;
pub const TYPE_HW_CACHE: u32 = 3;

/// The fields of `perf_event_attr` that say what to count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Encoding {
    pub type_id: u32,
    /// `config`, `config1`, `config2` and `config3`.
    pub config: [u64; 4],
    pub modes: Modes,
}

impl Encoding {
    pub fn new(type_id: u32, config: u64) -> Encoding {
        Encoding { type_id, config: [config, 0, 0, 0], modes: Modes::default() }
    }

    pub fn cpu_clock() -> Encoding {
        Encoding::new(TYPE_SOFTWARE, 0)
    }

    pub fn context_switches() -> Encoding {
        Encoding::new(TYPE_SOFTWARE, 3)
    }

    /// It counts nothing, but has times like any other.
    pub fn dummy() -> Encoding {
        Encoding::new(TYPE_SOFTWARE, 9)
    }

    /// Whether it is `cpu-clock` or `task-clock`.
    pub fn is_software_clock(&self) -> bool {
        self.type_id == TYPE_SOFTWARE && self.config[0] <= 1
    }
}
