//! Plain values that the other modules share.

mod cgroup_path;
mod config_text;
pub mod coverage;
mod cpulist;
mod diagnostic;
mod family;
mod fault;
mod id_map;
mod ids;
mod job;
mod job_record;
mod kept_rows;
mod kind;
mod labels;
pub mod limits;
mod log_once;
mod origin;
mod readings;
mod scope;
mod snapshot;
mod status;
pub mod suggest;
pub mod text;
mod workloads;

pub use config_text::{ConfigText, Located, Span};
pub use cpulist::{Cpu, CpuList};
pub use diagnostic::{Diagnostic, Severity};
pub use family::{Families, Family, LastingFamilies, Metadata};
pub use fault::{Fault, State};
pub use id_map::{IdMap, IdSet};
pub use ids::{
    CgroupGroupId, ColumnId, CounterId, EventId, FamilyId, GroupId, MetricId, PmuId, RotationId,
    SetId, SiteId, Slot, TurnId,
};
pub use job::JobFacts;
pub use job_record::{JobRecord, NamedValues};
pub use kept_rows::KeptRows;
pub use kind::Kind;
pub use labels::{LabelValue, Labels, known_labels, label_name, with_label, workload_title};
pub use log_once::LogOnce;
pub use origin::Origin;
pub use readings::{
    Counts, LabelledColumn, LabelledReadings, Preemptions, Quantity, Readings, WorkloadCounts,
};
pub use scope::Scope;
pub use snapshot::{Rounds, Snapshot};
pub use status::{Status, Subject};
pub use workloads::{
    Activity, Cgroup, CgroupId, CpuTimes, Method, Phase, TrackedWorkload, Uncounted, Workload,
    WorkloadId, Workloads,
};
