//! What the integration tests and the benchmarks use of the private modules.

pub mod cli {

    pub mod doctor {
        pub use crate::cli::doctor::{Facts, Finding, OpenAttempt, PmuTest, Verdict, diagnose};
    }

    pub mod verify {
        pub use crate::cli::verify::kernels::{Loop, State, kernel};
    }
}

pub mod compat {
    pub use crate::compat::{group_folders, parse};
}

pub mod config {
    pub use crate::config::{Config, Definitions, Preset, Search};
}

pub mod daemon {

    pub mod memory {
        pub use crate::daemon::memory::estimate;
    }

    pub mod observers {
        pub use crate::daemon::observers::Observers;
    }

    pub mod sampler_thread {
        pub use crate::daemon::sampler_thread::{Channel, SamplerThread};
    }

    pub mod shared_workloads {
        pub use crate::daemon::shared_workloads::SharedWorkloads;
    }

    pub mod sources {
        pub use crate::daemon::sources::{observed, sampled};
    }
}

pub mod derive {
    pub use crate::derive::Deriver;
}

pub mod events {
    pub use crate::events::{Encoding, EventSpec, NameTable, NamedEvent, Resolver, key};

    pub mod catalog {
        pub use crate::events::catalog::{Wanted, load, load_into};
    }
}

pub mod host {
    pub use crate::host::{Clock, CpuModel, Machine, ModelTags, Roots, Topology};

    pub mod text_file {
        pub use crate::host::text_file::read_config;
    }
}

pub mod model {
    pub use crate::model::{
        Activity, Cgroup, CgroupId, ConfigText, Cpu, CpuList, JobFacts, JobRecord, Kind,
        LabelValue, Labels, Located, Metadata, Quantity, Readings, Scope, Severity, Snapshot,
        State, Status, Subject, Workload, Workloads, label_name,
    };

    pub mod limits {
        pub use crate::model::limits::{
            COUNTERS, EVENT_PARTS, EVENTS_PER_SET, JOB_RECORDS, METRICS, RECORD_METRICS,
            REPORTED_MISTAKES, SETS, SUGGESTIONS,
        };
    }
}

pub mod output {
    pub use crate::output::summary::Summary;
    pub use crate::output::{Format, Health, Naming, Page, Selection, Store};
}

pub mod plan {
    pub use crate::plan::{Forecast, Plan};
}

pub mod source {
    pub use crate::source::{Context, Source};

    pub mod bpf {
        pub use crate::source::bpf::{Hook, HookedGroup, Rows, Wiring};
    }

    pub mod perf {
        pub use crate::source::perf::{Errno, Group, Linux, Perf, Sample};
    }

    pub mod rdma {

        pub mod verbs {
            pub use crate::source::rdma::verbs::{Netlink, Parts};
        }
    }
}

pub mod web {
    pub use crate::web::{Limits, Server, WebConfig, router};

    pub mod status {
        pub use crate::web::status::render;
    }
}

pub mod workload {
    pub use crate::workload::{Scan, ScanError, ScanThread, Scanner};
}
