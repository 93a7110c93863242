//! Holds the latest snapshots, announces each new one, and keeps what has been encoded of them.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::watch;

use super::push::Pusher;
use super::summary::rise::Totals;
use super::summary::{Facts, Summary};
use super::{About, Format, Page, Selection, job_record};
use crate::config::PushSettings;
use crate::host::process::{self, Usage};
use crate::host::{Machine, Topology, log};
use crate::model::Snapshot;
use crate::model::text::escaped;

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
}

/// The store's content between two changes, and what has been made of it.
#[derive(Default)]
struct Version {
    content: Latest,
    usage: OnceLock<Usage>,
    bodies: Mutex<HashMap<BodyKey, Bytes>>,
    /// While the round is fresh, and once it is stale.
    job_records: [OnceLock<Bytes>; 2],
    /// Of a fresh round: without the observers' pass, and with it.
    summaries: [OnceLock<Bytes>; 2],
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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BodyKey {
    format: Format,
    gzip: bool,
    is_stale: bool,
    shows_observed: bool,
}

impl Store {
    pub fn new(about: About) -> Store {
        Store { about: Arc::new(about), created: Instant::now(), latest: watch::Sender::default() }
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
            *version = Arc::new(Version { content, ..Version::default() });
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

    /// All of them, as JSON. That of an ended job never goes stale.
    pub fn job_records(&self, now: Instant) -> Bytes {
        let version = self.version();
        let is_stale = self.fresh_in(&version.content, now).is_err();
        let all = version.content.sampled.iter().flat_map(|sampled| &sampled.snapshot.jobs);
        let shown = all.map(|record| &**record).filter(|record| record.has_ended || !is_stale);
        let body = &version.job_records[usize::from(is_stale)];
        body.get_or_init(|| job_record::encode_all(shown).into()).clone()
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

    /// As JSON. `top` asks several times in a round.
    pub fn summary(&self, now: Instant) -> Bytes {
        let version = self.version();
        let facts = self.facts_in(&version.content, now);
        let encode = || {
            let json = serde_json::to_string(&Summary::of(&facts));
            Bytes::from(escaped(&json.expect("it has only text, numbers and lists")))
        };
        if facts.sampled.is_err() {
            return encode();
        }
        version.summaries[usize::from(facts.observed.is_some())].get_or_init(encode).clone()
    }

    pub fn has_snapshot(&self) -> bool {
        self.version().content.sampled.is_some()
    }

    pub fn health(&self, now: Instant) -> Health {
        self.fresh_snapshot(now).err().unwrap_or(Health::Fresh)
    }

    /// A scrape's body. It is encoded on the first request for it, and shared from then on.
    pub fn body(&self, format: Format, gzip: bool, now: Instant) -> Bytes {
        let version = self.version();
        let page = self.scraped_page(&version, now);
        let (is_stale, shows_observed) = (page.stale, page.observed.is_some());
        let key = BodyKey { format, gzip: false, is_stale, shows_observed };
        let mut bodies = version.bodies.lock().unwrap_or_else(PoisonError::into_inner);
        let plain = bodies.entry(key).or_insert_with(|| page.encode(format).into()).clone();
        bodies.entry(BodyKey { gzip, ..key }).or_insert_with(|| super::gzip(&plain)).clone()
    }

    /// The body of a scrape that selects. It is not kept, since there is no end of selections.
    pub fn selected_body(
        &self,
        selection: Selection,
        format: Format,
        gzip: bool,
        now: Instant,
    ) -> Bytes {
        let plain = Page { selection, ..self.scraped_page(&self.version(), now) }.encode(format);
        if gzip { super::gzip(plain.as_bytes()) } else { plain.into() }
    }

    fn scraped_page(&self, version: &Version, now: Instant) -> Page {
        let usage = Some(*version.usage.get_or_init(process::usage));
        Page { usage, ..self.page_of(&version.content, now) }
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
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};
    use std::time::SystemTime;

    use super::*;
    use crate::model::{Families, JobRecord, Kind, Metadata, Rounds};

    const HOUR: Duration = Duration::from_secs(3600);

    fn store() -> Store {
        Store::new(About {
            version: "1",
            model: Default::default(),
            started: SystemTime::UNIX_EPOCH,
            naming: Default::default(),
            hostname: String::new(),
            node_name: String::new(),
            kubernetes_node: None,
        })
    }

    fn snapshot(completed: u64) -> Snapshot {
        Snapshot {
            taken: SystemTime::UNIX_EPOCH,
            window: HOUR,
            lifetime: HOUR * 3,
            rounds: Rounds { completed, ..Rounds::default() },
            families: Families::default(),
            statuses: Vec::new(),
            jobs: Vec::new(),
        }
    }

    fn encoded(store: &Store) -> usize {
        store.version().bodies.lock().unwrap().len()
    }

    #[test]
    fn encodes_only_what_is_asked_for_and_only_once() {
        let (store, now) = (store(), Instant::now());
        store.publish(snapshot(1));
        assert_eq!(encoded(&store), 0);
        let plain = store.body(Format::Classic, false, now);
        assert_eq!(encoded(&store), 1);
        let gzip = store.body(Format::Classic, true, now);
        assert_eq!(encoded(&store), 2);
        assert_eq!(store.body(Format::Classic, false, now).as_ptr(), plain.as_ptr());
        assert_eq!(store.body(Format::Classic, true, now).as_ptr(), gzip.as_ptr());

        store.body(Format::LineProtocol, false, now);
        assert_eq!(encoded(&store), 3);

        store.publish(snapshot(2));
        assert_eq!(encoded(&store), 0);
        assert_ne!(store.body(Format::Classic, false, now), plain);
    }

    #[test]
    fn what_the_observers_found_goes_stale_by_itself() {
        let store = store();
        let mut families = Families::default();
        families.push(Metadata::new("observed", "Help.", Kind::Gauge), [(vec![], 1.0)]);
        let observed = Snapshot { families: families.clone(), lifetime: HOUR, ..snapshot(0) };
        store.publish_observed(Some(observed));
        let now = store.version().content.observed.as_ref().unwrap().stale_after;
        let body =
            |format, time| String::from_utf8(store.body(format, false, time).into()).unwrap();
        assert!(body(Format::LineProtocol, now).contains("observed"), "it needs no round");
        store.publish(snapshot(1));
        for format in [Format::Classic, Format::OpenMetrics, Format::LineProtocol] {
            assert!(body(format, now).contains("observed"));
            assert!(!body(format, now + Duration::from_nanos(1)).contains("observed"));
        }

        store.publish(Snapshot { families, ..snapshot(2) });
        assert_eq!(body(Format::Classic, now).matches("TYPE observed").count(), 1);
        assert_eq!(body(Format::LineProtocol, now).matches("observed").count(), 1);
    }

    #[test]
    fn only_the_records_of_ended_jobs_outlast_a_stale_round() {
        let store = store();
        let record = |has_ended| Arc::new(JobRecord { has_ended, ..JobRecord::default() });
        store.publish(Snapshot { jobs: vec![record(true), record(false)], ..snapshot(1) });
        let states = |now| {
            let all: Vec<serde_json::Value> =
                serde_json::from_slice(&store.job_records(now)).unwrap();
            all.iter().map(|record| record["state"].clone()).collect::<Vec<_>>()
        };
        assert_eq!(states(Instant::now()), ["ended", "running"]);
        assert_eq!(states(Instant::now() + HOUR * 4), ["ended"]);
    }

    #[test]
    fn announces_each_round_and_nothing_else() {
        let (store, context) = (store(), &mut Context::from_waker(Waker::noop()));
        let mut first = pin!(store.next_snapshot(None));
        assert!(first.as_mut().poll(context).is_pending());
        store.publish(snapshot(1));
        let Poll::Ready(first) = first.poll(context) else { panic!("it was not announced") };

        let mut second = pin!(store.next_snapshot(Some(&first)));
        store.publish_observed(Some(snapshot(0)));
        assert!(second.as_mut().poll(context).is_pending());
        store.publish(snapshot(2));
        assert_eq!(second.poll(context).map(|snapshot| snapshot.rounds.completed), Poll::Ready(2));
    }
}
