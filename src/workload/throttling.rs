//! A pod's throttled time, which is added up from its own and its containers'.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::containers::Containers;

#[derive(Default)]
pub(super) struct Throttling {
    pub total: Option<Duration>,
    /// The last readings.
    own: Option<Duration>,
    of_containers: Vec<(Arc<Path>, Duration)>,
}

impl Throttling {
    /// A cgroup's throttled time leaves out that of its children, and a pod's limits are mostly
    /// its containers'. Where both have one they bite at once, so the larger increase counts.
    /// Returns whether any of them has a throttled time now.
    pub fn advance(&mut self, own: Option<Duration>, containers: &Containers) -> bool {
        let mut of_containers = None;
        for (path, now) in containers.throttled_times() {
            let before = self.of_containers.iter().find(|(other, _)| other == path);
            let added = increase(now, before.map(|(_, time)| *time));
            of_containers = Some(added.saturating_add(of_containers.unwrap_or_default()));
        }
        let larger = own.map(|now| increase(now, self.own)).max(of_containers);
        if let Some(larger) = larger {
            self.total = Some(self.total.unwrap_or_default().saturating_add(larger));
        }
        self.own = own;
        self.of_containers.clear();
        let readings = containers.throttled_times().map(|(path, now)| (path.clone(), now));
        self.of_containers.extend(readings);
        larger.is_some()
    }
}

fn increase(now: Duration, before: Option<Duration>) -> Duration {
    now.checked_sub(before.unwrap_or_default()).unwrap_or(now)
}
