//! Plans again when CPUs or PMUs come or go.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Supervisor;
use crate::host::{Machine, Topology};
use crate::plan::Plan;

const HOTPLUG_PERIOD: Duration = Duration::from_secs(5);

impl Supervisor {
    pub(super) fn follow_machine(&mut self) {
        self.next_hotplug_check = Instant::now()
            + HOTPLUG_PERIOD.min(self.inputs.config.interval.max(Duration::from_secs(1)));
        let changed = self
            .hotplug_state
            .as_ref()
            .is_none_or(|hotplug_state| hotplug_state.is_outdated(&self.inputs.roots));
        if !std::mem::replace(&mut self.look_again, changed) && !changed {
            return;
        }
        match self.inputs.plan() {
            Ok((machine, _)) if machine.fingerprint() == self.planned_for => {
                if self.hotplug_state.replace(machine.hotplug_state()).is_none() {
                    tracing::info!("the plan fits the machine again");
                    self.store.set_machine(machine);
                }
            }
            Ok((machine, plan)) => {
                self.log_change(&machine, &plan);
                let plan = Arc::new(plan);
                if let Err(failure) = self.observe(&plan) {
                    tracing::error!("{}", failure.cause());
                }
                self.hand_over(machine, plan);
            }
            // Without a state it is tried again, but said only once.
            Err(failure) if self.hotplug_state.take().is_some() => {
                tracing::warn!("cannot plan for the changed machine: {}", failure.cause());
                if Topology::read_online(&self.inputs.roots.sysfs).is_err() {
                    self.store.set_unreadable_files(self.unreadable.errors().count() + 1);
                }
            }
            Err(_) => {}
        }
    }

    /// Each file that cannot be read is named once: here, or by the sampler with the sets it costs.
    fn log_change(&self, machine: &Machine, plan: &Plan) {
        tracing::info!("the machine has changed; its online CPUs are {}", plan.layout.online);
        for error in self.unreadable.errors() {
            if machine.unreadable.errors().all(|other| other.path != error.path) {
                tracing::info!("{} can be read again", error.path.display());
            }
        }
        for error in machine.unreadable.errors() {
            if self.unreadable.errors().all(|said| said != error) {
                let (cause, mut diagnostics) = (error.to_string(), plan.diagnostics.clone());
                diagnostics.retain(|diagnostic| diagnostic.message.ends_with(&cause));
                self.inputs.log(&diagnostics);
            }
        }
    }
}
