//! The observers' pipeline, and its thread. That waits for no read for long, and for the sampler
//! not at all, so it is never held up itself.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::pipeline::Pipeline;
use super::shared_workloads::SharedWorkloads;
use super::sources;
use crate::derive::Deriver;
use crate::host::{Clock, Roots, SystemClock};
use crate::model::{Snapshot, Workloads};
use crate::output::Store;
use crate::plan::Plan;
use crate::source::{self, Context, Source, rdma};
use crate::workload::{Scan, ScanError, Tracker};

/// For one read, and for a scan.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

pub struct Observers {
    pipeline: Pipeline,
    clock: SystemClock,
    plan: Arc<Plan>,
}

impl Observers {
    /// `None` if the plan enables none of the sources.
    pub fn new(sources: Vec<Box<dyn Source>>, plan: &Arc<Plan>) -> Option<Observers> {
        if !sources.iter().any(|source| source.is_enabled(plan)) {
            return None;
        }
        let mut pipeline = Pipeline::new(sources, Deriver::default());
        pipeline.set_plan(plan);
        Some(Observers { pipeline, clock: SystemClock::default(), plan: plan.clone() })
    }

    pub fn set_plan(&mut self, plan: Arc<Plan>) {
        self.pipeline.set_plan(&plan);
        self.plan = plan;
    }

    /// One pass over the sources. After `time_limit` it waits for no further read.
    pub fn observe(&mut self, workloads: &Workloads, time_limit: Duration) -> Snapshot {
        let plan = &*self.plan;
        let (clock, deadline) = (&self.clock, self.clock.now().saturating_add(time_limit));
        let context = Context { plan, workloads, clock, is_paused: false, deadline };
        self.pipeline.configure(context);
        self.pipeline.read(context);
        let snapshot = self.pipeline.derive(context, source::reading_lifetime(plan.interval));
        self.pipeline.log.note_statuses(&snapshot.statuses, clock.now());
        for line in self.pipeline.log.take() {
            line.write();
        }
        snapshot
    }
}

/// Has a thread only while an observer is on.
pub struct ObserverThread {
    roots: Roots,
    workloads: SharedWorkloads,
    store: Arc<Store>,
    running: Option<(Sender<Arc<Plan>>, thread::JoinHandle<()>)>,
}

impl ObserverThread {
    pub fn new(roots: Roots, workloads: SharedWorkloads, store: Arc<Store>) -> ObserverThread {
        ObserverThread { roots, workloads, store, running: None }
    }

    pub fn follow(&mut self, plan: &Arc<Plan>) -> io::Result<()> {
        let sources = sources::observed(&self.roots, Arc::new(rdma::Socket), LONGEST_WAIT);
        match (Observers::new(sources, plan), self.running.take()) {
            (Some(_), Some((plans, thread))) => {
                // It fails only if the thread has panicked, which it has then reported itself.
                let _ = plans.send(plan.clone());
                self.running = Some((plans, thread));
            }
            (Some(observers), None) => {
                let (plans, receiver) = mpsc::channel();
                let (workloads, store) = (WorkloadFeed::new(&self.workloads), self.store.clone());
                let thread = thread::Builder::new()
                    .name("observers".to_owned())
                    .spawn(move || run(observers, &receiver, workloads, &store))?;
                self.running = Some((plans, thread));
            }
            (None, Some((plans, thread))) => {
                drop(plans);
                // Waits, so that a last pass cannot bring back what is withdrawn.
                let _ = thread.join();
                self.store.publish_observed(None);
            }
            (None, None) => {}
        }
        Ok(())
    }
}

fn run(
    mut observers: Observers,
    plans: &Receiver<Arc<Plan>>,
    mut feed: WorkloadFeed,
    store: &Store,
) {
    let mut due = Instant::now();
    loop {
        let interval = observers.plan.interval;
        let workloads = feed.current(&observers.plan, observers.clock.now());
        store.publish_observed(Some(observers.observe(&workloads, interval / 2)));
        // On a grid, so that rates are smooth. After a long pass the firmware gets a break.
        due = (due + interval).max(Instant::now() + interval / 4);
        match plans.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Ok(plan) => {
                observers.set_plan(plan);
                due = Instant::now();
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

/// Gives the sampler's workloads, which spares a scan, and finds them itself while there are none.
struct WorkloadFeed {
    shared: SharedWorkloads,
    tracker: Tracker,
    awaited: Option<Receiver<Result<Scan, ScanError>>>,
}

impl WorkloadFeed {
    fn new(shared: &SharedWorkloads) -> WorkloadFeed {
        WorkloadFeed { shared: shared.clone(), tracker: Tracker::default(), awaited: None }
    }

    fn current(&mut self, plan: &Plan, now: Duration) -> Workloads {
        let Some(search) = plan.search() else { return Workloads::default() };
        if let Some(workloads) = self.shared.no_older_than(plan.interval * 2) {
            // An answer that came too late would be out of date by the next time.
            self.awaited.take_if(|awaited| awaited.try_recv().is_ok());
            return workloads;
        }
        let awaited = self.awaited.get_or_insert_with(|| {
            let (sender, receiver) = mpsc::channel();
            self.shared.scans.request_peek(search, move |scan| drop(sender.send(scan)));
            receiver
        });
        let answer = awaited.recv_timeout(LONGEST_WAIT.min(plan.interval / 4));
        self.awaited.take_if(|_| answer.is_ok());
        self.tracker.update(plan, answer.unwrap_or(Err(ScanError::Overdue)), now);
        self.tracker.workloads().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Readings, Scope};
    use crate::output::Format;
    use crate::testing::tree::Tree;
    use crate::testing::workloads::{selected, workload};
    use crate::testing::{rig, wait_for};

    /// Gives a series for each workload, as the RDMA source does.
    struct PerWorkload;

    impl Source for PerWorkload {
        fn read(&mut self, context: Context, readings: &mut Readings) {
            for workload in context.workloads.observed() {
                readings.labelled.gauge("hwperf_job_held", "Held.", workload.labels.to_vec(), 1.0);
            }
        }
    }

    #[test]
    fn series_for_each_job_go_on_and_stay_true_when_the_sampler_has_gone_stale() {
        let tree = Tree::server();
        tree.cgroup("system.slice/slurmstepd.scope/job_8", &[]);
        let plan = Arc::new(tree.plan("interval = '50ms'\n[workloads]\nslurm = true"));
        let (shared, store) = (SharedWorkloads::new(&tree.roots()), Store::new(rig::about(&tree)));
        let ended = workload(7, Scope::Job, "/job_7", ("slurm_job_id", "7"));
        let has_only = |job: &str| {
            let body = store.body(Format::Classic, false, Instant::now());
            let text = String::from_utf8_lossy(&body);
            let held: Vec<&str> = text.lines().filter(|it| it.starts_with("hwperf_job")).collect();
            matches!(held[..], [line] if line.contains(&format!("slurm_job_id=\"{job}\"")))
        };
        thread::scope(|scope| {
            let (_plans, receiver) = mpsc::channel();
            let observers = Observers::new(vec![Box::new(PerWorkload)], &plan).unwrap();
            let (feed, store) = (WorkloadFeed::new(&shared), &store);
            scope.spawn(move || run(observers, &receiver, feed, store));
            wait_for("the sampler's job", || {
                shared.set(&selected([ended.clone()]));
                has_only("7").then_some(())
            });
            wait_for("the job that there is now", || has_only("8").then_some(()));
        });
    }
}
