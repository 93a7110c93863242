//! What the API server says of pods.

use crate::model::{
    KeptRows, Kind, LabelValue, LabelledReadings, Labels, Metadata, Quantity, Scope,
};
use crate::source::Context;

pub const OWNER_INFO: &str = "hwperf_pod_owner_info";

pub(super) fn read(
    Context { workloads, .. }: Context,
    kept: &mut KeptRows,
    labelled: &mut LabelledReadings,
) {
    if let Some(count) = workloads.unnamed_pods {
        let help = "Pods for which the API server has given no name in over a minute.";
        labelled.gauge("hwperf_pods_unnamed", help, Labels::new(), count as f64);
    }
    let pods = workloads.of_scope(Scope::Pod).map(|tracked| &tracked.workload);
    let owned = pods.filter_map(|pod| Some((pod, pod.owner.as_ref()?)));
    let rows = kept.written(owned, |(pod, owner), labels| {
        labels.extend(pod.labels.iter().chain(owner.iter()).cloned());
        labels.push(("qos", LabelValue::constant(qos(&pod.path))));
    });
    if !rows.is_empty() {
        let help = "The Deployment, StatefulSet or the like that a pod belongs to.";
        let (metadata, ones) =
            (Metadata::new(OWNER_INFO, help, Kind::Gauge), vec![1.0; rows.len()]);
        labelled.column(metadata, Quantity::Level).fill(rows, ones);
    }
}

/// The kubelet keeps guaranteed pods at its top, and the others in a cgroup for their class.
fn qos(path: &str) -> &'static str {
    let parent = path.rsplit('/').nth(1).unwrap_or_default();
    match parent.trim_end_matches(".slice").rsplit('-').next() {
        Some("besteffort") => "BestEffort",
        Some("burstable") => "Burstable",
        _ => "Guaranteed",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_class_is_that_of_the_cgroup_above_under_either_driver() {
        for (path, class) in [
            ("/kubepods/besteffort/pod1", "BestEffort"),
            ("/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1.slice", "Burstable"),
            ("/kubepods.slice/kubepods-pod1.slice", "Guaranteed"),
            ("/burstable/kubepods/pod1", "Guaranteed"),
        ] {
            assert_eq!(qos(path), class);
        }
    }
}
