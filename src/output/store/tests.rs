use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::SystemTime;

use super::*;
use crate::model::{Families, JobRecord, Kind, Metadata, Rounds};
use crate::output::Format;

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
    store.version().encoded.bodies.lock().unwrap().len()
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
    let body = |format, time| String::from_utf8(store.body(format, false, time).into()).unwrap();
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
        let all: Vec<serde_json::Value> = serde_json::from_slice(&store.job_records(now)).unwrap();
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
