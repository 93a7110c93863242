//! Sources to readings to a snapshot. The sampler has one pipeline, and the observers another.

use std::time::Duration;

use typed_index_collections::TiSlice;

use super::status_log::StatusLog;
use crate::derive::Deriver;
use crate::host::Clock;
use crate::model::{Readings, RotationId, Rounds, Snapshot, TurnId};
use crate::plan::{Plan, Rotation};
use crate::source::{Context, Source};

pub struct Pipeline {
    sources: Vec<Box<dyn Source>>,
    readings: Readings,
    /// When the sources were last read, by the clock.
    read_at: Duration,
    deriver: Deriver,
    pub log: StatusLog,
}

impl Pipeline {
    pub fn new(sources: Vec<Box<dyn Source>>, deriver: Deriver) -> Pipeline {
        Pipeline {
            sources,
            readings: Readings::default(),
            read_at: Duration::ZERO,
            deriver,
            log: StatusLog::default(),
        }
    }

    /// Comes before anything else is done under a plan.
    pub fn set_plan(&mut self, plan: &Plan) {
        self.deriver.set_plan(plan);
        for source in &mut self.sources {
            source.forget_plan();
        }
    }

    /// One that the plan has just turned off is asked too, so that it can close what it holds.
    pub fn configure(&mut self, context: Context) {
        for source in &mut self.sources {
            source.configure(context);
        }
    }

    pub fn admit_jobs(&mut self, context: Context) {
        for source in &mut self.sources {
            source.admit_jobs(context);
        }
    }

    pub fn hook_failure(&self) -> Option<&str> {
        self.sources.iter().find_map(|source| source.hook_failure())
    }

    pub fn start(&mut self, context: Context) {
        self.read_at = context.clock.now();
        for source in &mut self.sources {
            source.start(context);
        }
    }

    pub fn rotations(&self) -> &TiSlice<RotationId, Rotation> {
        let mut all = self.sources.iter().map(|source| source.rotations());
        all.find(|rotations| !rotations.is_empty()).unwrap_or_default()
    }

    pub fn turn_to(&mut self, rotation: RotationId, turn: Option<TurnId>, clock: &dyn Clock) {
        for source in &mut self.sources {
            source.turn_to(rotation, turn, clock);
        }
    }

    pub fn stop(&mut self, clock: &dyn Clock) {
        for source in &mut self.sources {
            source.stop(clock);
        }
    }

    pub fn close(&mut self) {
        for source in &mut self.sources {
            source.close();
        }
    }

    pub fn read_ahead(&mut self, context: Context) {
        for source in &mut self.sources {
            source.read_ahead(context);
        }
    }

    /// Ends the window that began with the last read. Each read is followed by one `derive`.
    pub fn read(&mut self, context: Context) -> &mut Readings {
        // Reading a group that is disabled interrupts no CPU.
        for rotation in 0..self.rotations().len() {
            self.turn_to(rotation.into(), None, context.clock);
        }
        let now = context.clock.now();
        let window = now - std::mem::replace(&mut self.read_at, now);
        self.read_over(window, context)
    }

    /// The same without ending a window, and so without reading any counter.
    pub fn read_without_counts(&mut self, context: Context) {
        self.read_over(Duration::ZERO, Context { is_paused: true, ..context });
    }

    fn read_over(&mut self, window: Duration, context: Context) -> &mut Readings {
        self.readings.clear(window);
        for source in self.sources.iter_mut().filter(|source| source.is_enabled(context.plan)) {
            self.readings.labelled.origin = source.origin();
            source.read(context, &mut self.readings);
        }
        &mut self.readings
    }

    /// A round's snapshot as it is pushed: its gauges cover the time since the last call.
    pub fn end_push_window(&mut self, plan: &Plan, round: &Snapshot) -> Option<Snapshot> {
        let families = self.deriver.end_push_window(plan, &round.families)?;
        Some(Snapshot { families, statuses: Vec::new(), jobs: Vec::new(), ..*round })
    }

    pub fn derive(&mut self, context: Context, lifetime: Duration) -> Snapshot {
        self.readings.problems.extend(self.deriver.problems());
        self.log.note_problems(std::mem::take(&mut self.readings.problems), context.clock.now());
        let families = self.deriver.derive(context.plan, context.workloads, &mut self.readings);
        for record in self.deriver.take_ended_jobs() {
            self.log.note_ended_job(&record);
        }
        Snapshot {
            families,
            taken: context.clock.wall(),
            window: self.readings.window,
            lifetime,
            rounds: Rounds::default(),
            jobs: self.deriver.job_records(context.workloads),
            statuses: std::mem::take(&mut self.readings.statuses),
        }
    }
}
