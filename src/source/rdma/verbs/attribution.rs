//! What each pod, job and cgroup holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Resource;
use super::holders::{Held, Holders};
use super::process::Process;
use crate::model::{LabelledReadings, Workload, WorkloadId, Workloads, with_label};

/// A workload has series for a device from when it first holds something there. So one that lets go
/// falls to 0, and the many that never use RDMA cost nothing.
#[derive(Default)]
pub struct Attribution {
    used: BTreeMap<WorkloadId, BTreeSet<String>>,
}

#[derive(Default)]
struct Holdings<'a> {
    by_device: BTreeMap<&'a str, Held>,
    /// By pid, since several threads of one process may hold something.
    processes: BTreeMap<u32, &'a Process>,
}

impl Attribution {
    /// A device is without a list while its read is overdue.
    pub fn write(
        &mut self,
        workloads: &Workloads,
        holder_lists: &[(&str, Option<Arc<Holders>>)],
        readings: &mut LabelledReadings,
    ) {
        let taken = || holder_lists.iter().filter_map(|(name, it)| Some((*name, it.as_deref()?)));
        let mut all: BTreeMap<WorkloadId, Holdings> = BTreeMap::new();
        for (device, holders) in taken() {
            for (process, held) in holders.by_thread.values() {
                for workload in
                    workloads.observed().filter(|it| it.holds_process(&process.membership))
                {
                    let holdings = all.entry(workload.id).or_default();
                    holdings.by_device.entry(device).or_default().add(held);
                    holdings.processes.insert(process.id, process);
                }
            }
        }
        // Every holder has a context, so these lists name them all.
        let has_all_holders =
            taken().filter(|(_, it)| it.knows_holders(Resource::Ctx)).count() == holder_lists.len();
        let existing: BTreeSet<WorkloadId> =
            workloads.all.iter().map(|it| it.workload.id).collect();
        self.used.retain(|id, _| existing.contains(id));
        for workload in workloads.observed() {
            let holdings = all.remove(&workload.id).unwrap_or_default();
            let used = self.used.entry(workload.id).or_default();
            used.extend(holdings.by_device.keys().map(|device| (*device).to_owned()));
            for (device, holders) in taken().filter(|(device, _)| used.contains(*device)) {
                let held = holdings.by_device.get(device).copied().unwrap_or_default();
                write_held(workload, device, holders, &held, readings);
            }
            if has_all_holders && !holdings.processes.is_empty() {
                write_memory(workload, &holdings.processes, readings);
            }
        }
    }
}

fn base_name(workload: &Workload, name: &str) -> String {
    workload.scope.base_name(&format!("rdma_{name}"))
}

fn write_held(
    workload: &Workload,
    device: &str,
    holders: &Holders,
    held: &Held,
    readings: &mut LabelledReadings,
) {
    let labels = with_label(&workload.labels, "device", device);
    for resource in holders.traced.iter().filter(|resource| holders.knows_holders(**resource)) {
        readings.gauge(
            &base_name(workload, "resources"),
            "Verbs resources that the workload holds.",
            with_label(&labels, "resource", resource.name()),
            held.counts[*resource as usize] as f64,
        );
    }
    if holders.knows_holders(Resource::Mr) && holders.registered_bytes.is_some() {
        let help = "The lengths of the workload's memory regions, added up.";
        let bytes = held.registered_bytes as f64;
        readings.gauge(&base_name(workload, "registered_bytes"), help, labels, bytes);
    }
}

fn write_memory(
    workload: &Workload,
    processes: &BTreeMap<u32, &Process>,
    readings: &mut LabelledReadings,
) {
    let pinned = processes.values().map(|process| process.pinned_bytes.map(|bytes| bytes as f64));
    if let Some(bytes) = pinned.sum() {
        let help = "Memory pinned by the workload's processes that hold verbs resources.";
        readings.gauge(&base_name(workload, "pinned_bytes"), help, workload.labels.to_vec(), bytes);
    }
    // An unknown limit is the least of all, and so leaves the lowest unknown.
    let lowest = processes.values().map(|process| process.memlock_limit).min().flatten();
    if let Some(bytes) = lowest.filter(|limit| *limit != u64::MAX) {
        let help = "The lowest RLIMIT_MEMLOCK of those processes. Absent if they have no limit.";
        let labels = workload.labels.to_vec();
        readings.gauge(&base_name(workload, "memlock_limit_bytes"), help, labels, bytes as f64);
    }
}
