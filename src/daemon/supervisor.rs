//! A thread that keeps the sampler's plan in step with the config file and the machine.
//!
//! Reading and planning happen here, so a slow file system or a large catalog delays no round.

mod hotplug;

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::config_file::{ConfigFile, ConfigOrCause};
use super::inputs::Inputs;
use super::lock::{Lock, LockWatcher};
use super::observers::ObserverThread;
use super::sampler_thread::Handle;
use super::{Failure, Flags, memory, sources};
use crate::config::{Config, Preset};
use crate::host::watch::Change;
use crate::host::{HotplugState, Machine, MemoryLimit, Unreadable};
use crate::model::ConfigText;
use crate::output::Store;
use crate::plan::Plan;

/// A write may have overlapped our read, and its event takes a moment to arrive.
const WAIT_FOR_WRITE_EVENT: Duration = Duration::from_millis(5);

pub enum Wake {
    File(Change),
    Hangup,
    Hotplug,
}

pub struct Supervisor {
    flags: Flags,
    inputs: Inputs,
    sampler: Handle,
    observers: ObserverThread,
    store: Arc<Store>,
    wakes: Receiver<Wake>,
    file: Option<ConfigFile>,
    lock: Option<(Lock, LockWatcher)>,
    /// The machine's fingerprint when it was last planned for.
    planned_for: u64,
    /// The running plan's estimate, in bytes.
    memory: u64,
    hotplug_state: Option<HotplugState>,
    /// The files that the plan had to do without.
    unreadable: Unreadable,
    next_hotplug_check: Instant,
    /// A PMU's files appear one by one, so after a change the machine is read once more.
    look_again: bool,
    refused: bool,
}

impl Supervisor {
    /// Takes the lock, so the sampler knows from its start whether it may count.
    pub fn new(
        flags: &Flags,
        inputs: Inputs,
        machine: Machine,
        sampler: Handle,
        observers: ObserverThread,
        store: Arc<Store>,
    ) -> Result<(Supervisor, Sender<Wake>), Failure> {
        let (wake, wakes) = mpsc::channel();
        let on_change = wake.clone();
        let file = flags.config_file.as_deref().and_then(|path| {
            ConfigFile::watch(path, inputs.source.clone(), move |change| {
                drop(on_change.send(Wake::File(change)))
            })
        });
        let lock = inputs.lock.clone();
        let mut supervisor = Supervisor {
            flags: flags.clone(),
            observers,
            inputs,
            sampler,
            store,
            wakes,
            file,
            lock: None,
            planned_for: machine.fingerprint(),
            memory: 0,
            hotplug_state: Some(machine.hotplug_state()),
            unreadable: machine.unreadable.clone(),
            next_hotplug_check: Instant::now(),
            look_again: false,
            refused: false,
        };
        supervisor.store.set_machine(machine);
        supervisor.watch_lock(lock)?;
        Ok((supervisor, wake))
    }

    /// Comes once, with the plan that the sampler starts with.
    pub fn begin(&mut self, plan: &Arc<Plan>) -> Result<(), Failure> {
        self.memory = memory::estimate(plan);
        if let Err(warning) = memory::check_plan(self.memory, MemoryLimit::read()) {
            tracing::warn!("{warning}");
        }
        self.configure_outputs(&self.inputs.config, plan)?;
        self.observe(plan)
    }

    /// The thread holds nothing that needs an orderly end, and ends with the process.
    pub fn spawn(mut self) -> io::Result<()> {
        thread::Builder::new().name("supervisor".to_owned()).spawn(move || self.run()).map(drop)
    }

    fn run(&mut self) {
        loop {
            let now = Instant::now();
            if self.next_hotplug_check <= now {
                self.follow_machine();
                self.follow_owner();
            }
            if self.file.as_ref().is_some_and(|file| file.next_look <= now) {
                self.follow_file();
            }
            let due = self.file.as_ref().map_or(self.next_hotplug_check, |file| {
                file.next_look.min(self.next_hotplug_check)
            });
            match self.wakes.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(wake) => self.take(wake),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn take(&mut self, wake: Wake) {
        match (wake, &mut self.file) {
            (Wake::Hotplug, _) => self.next_hotplug_check = Instant::now(),
            (Wake::File(change), Some(file)) => file.note(change),
            (Wake::Hangup, Some(file)) => {
                let content = file.read_as_whole();
                self.consider(content);
            }
            (_, None) => tracing::info!("there is no config file to reload"),
        }
    }

    fn follow_file(&mut self) {
        let Some(content) = self.file.as_mut().and_then(ConfigFile::read_if_changed) else {
            return;
        };
        match self.wakes.recv_timeout(WAIT_FOR_WRITE_EVENT) {
            Ok(wake) => {
                if let Some(file) = &mut self.file {
                    file.note(Change::Attributes);
                }
                self.take(wake);
            }
            Err(_) => self.consider(content),
        }
    }

    fn consider(&mut self, content: ConfigOrCause) {
        let outcome = match content.clone().and_then(|source| self.parse(source)) {
            Ok(_) if self.file.as_mut().is_some_and(ConfigFile::hold_back) => return,
            Ok(inputs) if inputs.source == self.inputs.source => {
                if self.refused {
                    tracing::info!("{} is the running config again", inputs.source.name());
                }
                Ok(())
            }
            Ok(inputs) => self.switch_to(inputs).map_err(|failure| failure.cause().to_owned()),
            Err(cause) => Err(cause),
        };
        if let Err(cause) = &outcome {
            tracing::error!("the config is not reloaded, and the old one goes on: {cause}");
        }
        self.refused = outcome.is_err();
        self.store.set_reload_successful(!self.refused);
        if let Some(file) = &mut self.file {
            file.settle(content);
        }
    }

    fn parse(&self, source: ConfigText) -> Result<Inputs, String> {
        memory::check_read(source.text(), self.memory, MemoryLimit::read())?;
        Inputs::parse(&self.flags, source.clone()).map_err(|mistakes| {
            let shown = mistakes.iter().take(crate::model::limits::REPORTED_MISTAKES);
            shown.map(|mistake| mistake.summary(&source)).collect::<Vec<_>>().join(" | ")
        })
    }

    fn switch_to(&mut self, inputs: Inputs) -> Result<(), Failure> {
        let (machine, plan) = inputs.plan()?;
        let needed = memory::estimate(&plan);
        // One that was started past the limit may still be cut down.
        if needed > self.memory {
            memory::check_plan(needed, MemoryLimit::read()).map_err(Failure::new)?;
        }
        let plan = Arc::new(plan);
        self.watch_lock(inputs.lock.clone())?;
        self.observe(&plan)?;
        self.configure_outputs(&inputs.config, &plan)?;
        tracing::info!("reloaded {}", inputs.source.name());
        inputs.log_diagnostics(&plan);
        self.inputs = inputs;
        self.hand_over(machine, plan);
        Ok(())
    }

    fn watch_lock(&mut self, lock: Option<Lock>) -> Result<(), Failure> {
        if lock.as_ref() == self.lock.as_ref().map(|(kept, _)| kept) {
            return Ok(());
        }
        self.lock = None;
        let Some(lock) = lock else {
            self.sampler.set_paused(false);
            return Ok(());
        };
        let sampler = self.sampler.clone();
        let watcher = LockWatcher::start(lock.clone(), move |paused| sampler.set_paused(paused));
        self.lock = Some((
            lock,
            watcher.map_err(|error| Failure::new(format!("cannot follow the lock: {error}")))?,
        ));
        Ok(())
    }

    fn observe(&mut self, plan: &Arc<Plan>) -> Result<(), Failure> {
        let outcome = self.observers.follow(plan);
        outcome.map_err(|error| Failure::new(format!("cannot start the observers: {error}")))
    }

    fn configure_outputs(&self, config: &Config, plan: &Plan) -> Result<(), Failure> {
        // Also those that are off here, so that one scrape config serves unlike nodes.
        let built_in = Preset::names().chain(sources::NAMES.iter().copied());
        let mut names: Vec<String> = built_in.map(str::to_owned).collect();
        names.extend(config.declared.eventsets.iter().map(|set| set.name.value.clone()));
        names.sort_unstable();
        names.dedup();
        let outcome = self.store.set_config(names, plan.push.clone());
        outcome.map_err(|error| Failure::new(format!("cannot start pushing: {error}")))
    }

    fn follow_owner(&mut self) {
        let lock = self.lock.as_ref().map(|(lock, _)| lock.clone().with_owner_looked_up());
        if let Err(failure) = self.watch_lock(lock) {
            tracing::error!("{}", failure.cause());
        }
    }

    fn hand_over(&mut self, machine: Machine, plan: Arc<Plan>) {
        (self.planned_for, self.hotplug_state) =
            (machine.fingerprint(), Some(machine.hotplug_state()));
        self.unreadable = machine.unreadable.clone();
        self.store.set_machine(machine);
        self.memory = memory::estimate(&plan);
        self.sampler.replan(plan);
    }
}
