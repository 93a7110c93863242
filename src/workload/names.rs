//! Adds what the API server knows to pods and containers, and chooses them by namespace.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::latest::Latest;
use super::{Scan, method};
use crate::config::Search;
use crate::model::{Activity, IdMap, LabelValue, Labels, Scope, Workload, WorkloadId};
use crate::workload::kube::{PodName, PodNames, Target};

/// A name may come a little after its cgroup, and an API server may restart.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Namer {
    /// How long a new watch is waited for.
    timeout: Duration,
    watch: Option<(Target, PodNames)>,
    unnamed_since: HashMap<WorkloadId, Instant>,
    named: NamedCopies,
}

/// They are kept from scan to scan, so that naming a workload again takes no allocation.
#[derive(Default)]
struct NamedCopies {
    /// Each with whether the scan that is being named has it.
    by_id: IdMap<WorkloadId, (Latest, bool)>,
    labels: Labels,
}

impl Namer {
    pub fn new(timeout: Duration) -> Namer {
        Namer { timeout, watch: None, unnamed_since: HashMap::new(), named: NamedCopies::default() }
    }

    pub fn stop(&mut self) {
        *self = Namer::new(self.timeout);
    }

    pub fn pod_names(&self) -> Option<&PodNames> {
        self.watch.as_ref().map(|(_, names)| names)
    }

    pub fn name(&mut self, search: &Search, scan: &mut Scan) {
        if !search.kubernetes {
            return self.stop();
        }
        let target = Target::of(search);
        let names = match self.watch.take() {
            Some((watched, names)) if watched == target => names,
            earlier => {
                let names = PodNames::watch(&target, earlier.map(|(_, names)| names));
                names.wait_for_first_attempt(self.timeout);
                names
            }
        };
        if names.are_asked_for() {
            for workload in scan.found.iter_mut().chain(&mut scan.ended) {
                if let Some(name) = label(workload, "pod_uid").and_then(|uid| names.get(uid)) {
                    *workload = self.named.of(workload, name);
                }
            }
            self.named.forget_the_others();
            scan.unnamed_pods = Some(self.count_unnamed(&scan.found, Instant::now()));
        } else if search.chooses_namespaces() {
            scan.problem.get_or_insert(
                "no pod's namespace is known, so `workloads.namespaces` leaves out every pod and \
                 `workloads.exclude_namespaces` none; set `workloads.kubeconfig`"
                    .to_owned(),
            );
        }
        if search.chooses_namespaces() {
            choose_by_namespace(search, scan);
        }
        self.watch = Some((target, names));
    }

    /// An empty cgroup that a kubelet has left behind belongs to no pod any more.
    fn count_unnamed(&mut self, found: &[Arc<Workload>], now: Instant) -> usize {
        let earlier = std::mem::take(&mut self.unnamed_since);
        for pod in found {
            if pod.scope == Scope::Pod && pod.activity != Activity::Empty && pod.owner.is_none() {
                self.unnamed_since.insert(pod.id, earlier.get(&pod.id).copied().unwrap_or(now));
            }
        }
        self.unnamed_since.values().filter(|since| now - **since > PATIENCE).count()
    }
}

impl NamedCopies {
    /// The API server never lists a pod's sandbox, which so has no `container`.
    fn of(&mut self, workload: &Workload, name: PodName) -> Arc<Workload> {
        let container = label(workload, "container_id").and_then(|id| name.container(id));
        self.labels.clone_from(&workload.labels);
        self.labels.push(("namespace", LabelValue::Text(name.namespace)));
        self.labels.push(("pod", LabelValue::Text(name.pod)));
        self.labels.extend(container.map(|name| ("container", LabelValue::Text(name))));

        let (copy, is_current) = self.by_id.entry(workload.id).or_default();
        *is_current = true;
        let labels = match &copy.workload {
            Some(last) if *last.labels == self.labels => last.labels.clone(),
            _ => Arc::new(self.labels.clone()),
        };
        let owner = (workload.scope == Scope::Pod).then_some(name.owner);
        copy.set(Workload { labels, owner, ..workload.clone() }).clone()
    }

    fn forget_the_others(&mut self) {
        self.by_id.retain(|_, (_, is_current)| std::mem::take(is_current));
    }
}

fn label<'a>(workload: &'a Workload, name: &str) -> Option<&'a str> {
    match workload.labels.iter().find(|(own, _)| *own == name)? {
        (_, LabelValue::Text(text)) => Some(text),
        (_, LabelValue::Id(_)) => None,
    }
}

fn choose_by_namespace(search: &Search, scan: &mut Scan) {
    let is_chosen = |workload: &Arc<Workload>| {
        !matches!(workload.scope, Scope::Pod | Scope::Container)
            || search.admits_namespace(label(workload, "namespace"))
    };
    scan.ended.retain(is_chosen);
    let left_out: Vec<_> = scan.found.extract_if(.., |workload| !is_chosen(workload)).collect();
    for other in &left_out {
        scan.unlisted.push(other.id);
        // It runs all the same, and its work must not be taken for a pinned neighbour's.
        for workload in &scan.found {
            if method::competes(other, workload) && may_meet(workload, other) {
                scan.may_share_cpus.insert(workload.id);
            }
        }
    }
}

fn may_meet(one: &Workload, other: &Workload) -> bool {
    match (&one.cpus, &other.cpus) {
        (Some(one), Some(other)) => one.overlaps(other),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::workloads::workload;

    #[test]
    fn a_pod_counts_as_unnamed_after_a_minute_unless_it_is_empty() {
        let pod = |id| workload(id, Scope::Pod, "/kubepods/pod", ("pod_uid", "uid"));
        let mut found = vec![
            Arc::new(pod(1)),
            Arc::new(Workload { activity: Activity::Empty, ..pod(2) }),
            Arc::new(Workload { owner: Some(Arc::default()), ..pod(3) }),
            Arc::new(Workload { scope: Scope::Container, ..pod(4) }),
        ];
        let (mut namer, start) = (Namer::new(Duration::ZERO), Instant::now());
        let mut count_at = |seconds, found: &[Arc<Workload>]| {
            namer.count_unnamed(found, start + Duration::from_secs(seconds))
        };
        assert_eq!(count_at(0, &found), 0);
        found.push(Arc::new(pod(5)));
        assert_eq!([30, 61, 91].map(|seconds| count_at(seconds, &found)), [0, 1, 2]);
        assert_eq!(count_at(92, &found[1..]), 1);
    }
}
