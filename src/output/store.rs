//! Holds the latest snapshots, and announces each new one.

mod bodies;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bodies::Encoded;
use tokio::sync::watch;

use super::exposition::Rendered;
use super::push::Pusher;
use super::summary::Facts;
use super::summary::rise::Totals;
use super::{About, Page, Selection};
use crate::config::PushSettings;
use crate::host::{Machine, Topology, log};
use crate::model::Snapshot;

/// Opening thousands of counters may take longer than three short intervals.
const TIME_TO_START: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Starting,
    Fresh,
    /// The sampler is overdue.
    Stale,
}

pub struct Store {
    about: Arc<About>,
    created: Instant,
    latest: watch::Sender<Arc<Version>>,
    rendered: Mutex<Rendered>,
}

/// The store's content between two changes, and what has been made of it.
#[derive(Default)]
struct Version {
    content: Latest,
    encoded: Encoded,
}

#[derive(Clone, Default)]
struct Latest {
    /// Each goes stale by itself, whatever becomes of the other.
    sampled: Option<Published>,
    observed: Option<Published>,
    /// `sampled` is not of the start or end of a pause, which have the totals of an earlier scan.
    ends_round: bool,
    /// Of the round before `sampled`.
    totals_before: Option<Arc<Totals>>,
    topology: Option<Arc<Topology>>,
    lacks_pmu: bool,
    /// With the CPU's model as it was last read, which it may not have been at the start.
    about: Option<Arc<About>>,
    unreadable_files: usize,
    is_config_refused: bool,
    selectable: Arc<[String]>,
    pusher: Option<Arc<Pusher>>,
}

#[derive(Clone)]
struct Published {
    snapshot: Arc<Snapshot>,
    stale_after: Instant,
}

impl Store {
    pub fn new(about: About) -> Store {
        let (latest, rendered) = Default::default();
        Store { about: Arc::new(about), created: Instant::now(), latest, rendered }
    }

    /// Takes the sampler's latest round.
    pub fn publish(&self, snapshot: Snapshot) {
        self.change(|content| {
            let completed = snapshot.rounds.completed;
            let before = content.sampled.replace(Published::now(snapshot)).map(|it| it.snapshot);
            let ends_round = completed > before.as_ref().map_or(0, |it| it.rounds.completed);
            let follows_round = std::mem::replace(&mut content.ends_round, ends_round);
            let before = before.filter(|_| follows_round && ends_round);
            content.totals_before = before.and_then(|it| Totals::of(&it)).map(Arc::new);
        });
    }

    /// Takes the observers' latest pass, or with `None` withdraws it. While the sampler is overdue,
    /// and so makes no pushes, passes are pushed by themselves.
    pub fn publish_observed(&self, snapshot: Option<Snapshot>) {
        self.change(|content| content.observed = snapshot.map(Published::now));
        let (content, now) = (&self.version().content, Instant::now());
        if let (Some(pusher), Some(observed)) = (&content.pusher, &content.observed)
            && self.fresh_in(content, now).err() == Some(Health::Stale)
            && pusher.is_due(now + observed.snapshot.window / 2)
        {
            pusher.offer(self.page_of(content, now));
        }
    }

    /// Hands a snapshot, with the observers' latest pass, to the thread that pushes.
    pub fn push(&self, snapshot: Snapshot) {
        let content = &self.version().content;
        if let Some(pusher) = &content.pusher {
            let sampled = Some(Arc::new(snapshot));
            pusher.offer(Page { sampled, stale: false, ..self.page_of(content, Instant::now()) });
        }
    }

    /// Takes the names that a scrape can select, and starts, changes or ends the pushes.
    pub fn set_config(
        &self,
        selectable: Vec<String>,
        push: Option<Arc<PushSettings>>,
    ) -> io::Result<()> {
        let pusher = match (push, self.version().content.pusher.clone()) {
            (Some(settings), Some(running)) => {
                running.set_settings(settings);
                Some(running)
            }
            (Some(settings), None) => Some(Arc::new(Pusher::start(settings)?)),
            (None, _) => None,
        };
        self.change(|content| (content.selectable, content.pusher) = (selectable.into(), pusher));
        Ok(())
    }

    pub fn selectable(&self) -> Arc<[String]> {
        self.version().content.selectable.clone()
    }

    pub fn set_reload_successful(&self, successful: bool) {
        if self.version().content.is_config_refused == successful {
            self.change(|content| content.is_config_refused = !successful);
        }
    }

    /// The status page needs the topology: a snapshot has the labels of only the published scopes.
    pub fn set_machine(&self, machine: Machine) {
        // A PMU whose files cannot be read is not a missing one.
        let lacks_pmu =
            machine.core_pmus().next().is_none() && machine.unreadable.errors().next().is_none();
        let Machine { topology, model, unreadable, .. } = machine;
        self.change(|content| {
            content.lacks_pmu = lacks_pmu;
            content.topology = Some(Arc::new(topology));
            content.about = Some(Arc::new(About { model, ..About::clone(&self.about) }));
            content.unreadable_files = unreadable.errors().count();
        });
    }

    pub fn set_unreadable_files(&self, count: usize) {
        self.change(|content| content.unreadable_files = count);
    }

    fn change(&self, change: impl FnOnce(&mut Latest)) {
        self.latest.send_modify(|version| {
            let mut content = version.content.clone();
            change(&mut content);
            *version = Arc::new(Version { content, encoded: Encoded::default() });
        });
    }

    fn version(&self) -> Arc<Version> {
        self.latest.borrow().clone()
    }

    /// Waits for a round of the sampler that is later than `seen`, or with `None` for the first.
    pub async fn next_snapshot(&self, seen: Option<&Arc<Snapshot>>) -> Arc<Snapshot> {
        let mut versions = self.latest.subscribe();
        loop {
            if let Some(Published { snapshot, .. }) = &versions.borrow_and_update().content.sampled
                && seen.is_none_or(|seen| !Arc::ptr_eq(seen, snapshot))
            {
                return snapshot.clone();
            }
            versions.changed().await.expect("the store has the sender");
        }
    }

    pub fn about(&self) -> &About {
        &self.about
    }

    /// The sampler's latest round if it is fresh, and else why there is none.
    pub fn fresh_snapshot(&self, now: Instant) -> Result<Arc<Snapshot>, Health> {
        self.fresh_in(&self.version().content, now)
    }

    fn fresh_in(&self, content: &Latest, now: Instant) -> Result<Arc<Snapshot>, Health> {
        match &content.sampled {
            Some(sampled) => sampled.if_fresh(now).ok_or(Health::Stale),
            None if now > self.created + TIME_TO_START => Err(Health::Stale),
            None => Err(Health::Starting),
        }
    }

    /// The sampler's latest round, however old.
    pub fn last_snapshot(&self) -> Option<Arc<Snapshot>> {
        Some(self.version().content.sampled.as_ref()?.snapshot.clone())
    }

    pub fn facts(&self, now: Instant) -> Facts {
        self.facts_in(&self.version().content, now)
    }

    fn facts_in(&self, content: &Latest, now: Instant) -> Facts {
        Facts {
            about: content.about.as_ref().unwrap_or(&self.about).clone(),
            sampled: self.fresh_in(content, now),
            observed: content.observed.as_ref().and_then(|observed| observed.if_fresh(now)),
            totals_before: content.totals_before.clone(),
            topology: content.topology.clone(),
            lacks_pmu: content.lacks_pmu,
            is_config_refused: content.is_config_refused,
        }
    }

    pub fn has_snapshot(&self) -> bool {
        self.version().content.sampled.is_some()
    }

    pub fn health(&self, now: Instant) -> Health {
        self.fresh_snapshot(now).err().unwrap_or(Health::Fresh)
    }

    fn page_of(&self, content: &Latest, now: Instant) -> Page {
        Page {
            about: content.about.as_ref().unwrap_or(&self.about).clone(),
            unreadable_files: content.unreadable_files,
            usage: None,
            sampled: content.sampled.as_ref().map(|sampled| sampled.snapshot.clone()),
            stale: self.fresh_in(content, now).err() == Some(Health::Stale),
            observed: content.observed.as_ref().and_then(|observed| observed.if_fresh(now)),
            reload_successful: !content.is_config_refused,
            dropped_log_lines: log::dropped_lines(),
            push: content.pusher.as_ref().map(|pusher| pusher.settings()),
            push_counts: content.pusher.as_ref().map(|pusher| pusher.counts()),
            selection: Selection::All,
        }
    }
}

impl Published {
    fn now(snapshot: Snapshot) -> Published {
        Published { stale_after: Instant::now() + snapshot.lifetime, snapshot: Arc::new(snapshot) }
    }

    fn if_fresh(&self, now: Instant) -> Option<Arc<Snapshot>> {
        (now <= self.stale_after).then(|| self.snapshot.clone())
    }
}

#[cfg(test)]
mod tests;
