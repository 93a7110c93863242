//! A workload as it was last read, which each scan replaces without allocating.

use std::sync::Arc;

use crate::model::Workload;

/// The sampler holds a scan's workloads until it has the next. So the one before the last is free
/// again, and takes the new reading.
#[derive(Default)]
pub(super) struct Latest {
    pub workload: Option<Arc<Workload>>,
    earlier: Option<Arc<Workload>>,
}

impl Latest {
    pub fn set(&mut self, workload: Workload) -> &Arc<Workload> {
        let next = match self.earlier.take() {
            Some(mut earlier) => {
                *Arc::make_mut(&mut earlier) = workload;
                earlier
            }
            None => Arc::new(workload),
        };
        self.earlier = self.workload.take();
        self.workload.insert(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Scope;
    use crate::testing::workloads::workload;

    #[test]
    fn a_reading_that_is_still_held_is_never_overwritten() {
        let mut latest = Latest::default();
        let mut set = |id| latest.set(workload(id, Scope::Pod, "/pod", ("pod_uid", "a"))).clone();
        let (held, released) = (set(1), Arc::as_ptr(&set(2)));
        let (third, fourth) = (set(3), set(4));
        assert_eq!([held.id.0, third.id.0, fourth.id.0], [1, 3, 4]);
        assert_eq!(Arc::as_ptr(&fourth), released);
    }
}
