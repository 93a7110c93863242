//! What a job was given and has used, and whose it is.

use std::time::{Duration, UNIX_EPOCH};

use crate::model::{
    JobFacts, Kind, LabelValue, LabelledReadings, Labels, Metadata, Quantity, Scope,
};
use crate::plan::CgroupMetric;
use crate::source::Context;

struct JobMetric {
    /// Without the scope and without a counter's `_total`.
    name: &'static str,
    kind: Kind,
    help: &'static str,
    value: Value,
}

enum Value {
    Number(fn(&JobFacts) -> Option<f64>),
    /// A series for each GPU.
    Gpus,
    /// It outlasts the job as the counters do, which are joined with it.
    Labels,
}

const fn number(
    name: &'static str,
    kind: Kind,
    help: &'static str,
    value: fn(&JobFacts) -> Option<f64>,
) -> JobMetric {
    JobMetric { name, kind, help, value: Value::Number(value) }
}

fn seconds(time: Option<Duration>) -> Option<f64> {
    Some(time?.as_secs_f64())
}

const JOB_METRICS: [JobMetric; CgroupMetric::OF_JOBS] = [
    number("cpus", Kind::Gauge, "Hwthreads that the job was given.", |job| Some(job.cpus? as f64)),
    number("cpu_user_seconds", Kind::Counter, "CPU time in user mode.", |job| seconds(job.user)),
    number("cpu_system_seconds", Kind::Counter, "CPU time in the kernel.", |job| {
        seconds(job.system)
    }),
    number("elapsed_seconds", Kind::Counter, "Time since the job's start on this node.", |job| {
        seconds(job.elapsed)
    }),
    number(
        "allocated_cpu_seconds",
        Kind::Counter,
        "The job's hwthreads times the time for which it was not suspended.",
        |job| seconds(job.allocated),
    ),
    number(
        "start_time_seconds",
        Kind::Gauge,
        "Unix time of the job's start on this node.",
        |job| seconds(job.start?.duration_since(UNIX_EPOCH).ok()),
    ),
    number("memory_bytes", Kind::Gauge, "Memory in use, with the page cache.", |job| {
        Some(job.memory_bytes? as f64)
    }),
    number("memory_peak_bytes", Kind::Gauge, "The most memory that was ever in use.", |job| {
        Some(job.memory_peak_bytes? as f64)
    }),
    number("memory_limit_bytes", Kind::Gauge, "The most memory that the job may use.", |job| {
        Some(job.memory_limit_bytes? as f64)
    }),
    number("oom_kills", Kind::Counter, "Processes that were killed for lack of memory.", |job| {
        Some(job.oom_kills? as f64)
    }),
    JobMetric {
        name: "gpu_info",
        kind: Kind::Gauge,
        help: "The index of a GPU that the job holds.",
        value: Value::Gpus,
    },
    JobMetric {
        name: "labels_info",
        kind: Kind::Gauge,
        help: "The job's owner, and the labels that its prolog wrote. They never change.",
        value: Value::Labels,
    },
];

pub(super) fn read(Context { plan, workloads, .. }: Context, labelled: &mut LabelledReadings) {
    if !plan.search().is_some_and(|search| search.slurm) {
        return;
    }
    for JobMetric { name, kind, help, value } in &JOB_METRICS {
        let metadata = Metadata::at_scope(Scope::Job, name, help, *kind);
        let column = labelled.column(metadata, Quantity::kept_by_the_kernel(*kind));
        let outlasts_the_job = *kind == Kind::Counter || matches!(value, Value::Labels);
        for tracked in workloads.of_scope(Scope::Job).filter(|it| !it.is_superseded) {
            let is_shown = outlasts_the_job || tracked.is_running();
            let Some(job) = tracked.workload.job.as_ref().filter(|_| is_shown) else { continue };
            let with = |further: &[_]| -> Labels { [&tracked.workload.labels, further].concat() };
            match value {
                Value::Number(number) => {
                    if let Some(number) = number(job) {
                        column.push(with(&[]), number);
                    }
                }
                Value::Gpus => {
                    for index in &job.gpus {
                        column.push(with(&[("gpu", LabelValue::Id(*index))]), 1.0);
                    }
                }
                Value::Labels => {
                    if let Some(labels) = &job.labels {
                        column.push(with(labels), 1.0);
                    }
                }
            }
        }
    }
}
