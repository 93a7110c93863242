//! The names known, by uid.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Instant;

use super::api::{self, PodEvent};
use super::pod::{Pod, PodName};

/// Many times what a kubelet can start and stop while a name lingers.
const MOST_DEPARTED: usize = 4096;

#[derive(Default)]
pub(super) struct Names {
    present: Pods,
    /// A cgroup outlives its pod.
    departed: Pods,
    /// When to forget each of the departed, the earliest first.
    expiries: VecDeque<(Arc<str>, Instant)>,
}

impl Names {
    /// Whoever can make a pod can annotate it, so an annotation never outranks a real uid.
    pub fn get(&self, uid: &str) -> Option<&PodName> {
        let (present, departed) = (&self.present, &self.departed);
        if let Some(pod) = present.by_uid.get(uid).or(departed.by_uid.get(uid)) {
            return Some(&pod.name);
        }
        Some(&present.mirror_of(uid).or(departed.mirror_of(uid))?.name)
    }

    pub fn count(&self) -> usize {
        self.present.by_uid.len()
    }

    /// The names of the pods that are missing from the list stay until `keep_until`.
    pub fn replace(&mut self, pods: Vec<Pod>, keep_until: Instant) {
        let before = mem::take(&mut self.present);
        for mut pod in pods {
            before.pass_on_containers(&mut pod);
            self.present.insert(pod);
        }
        for (uid, pod) in before.by_uid {
            if !self.present.by_uid.contains_key(&uid) {
                self.depart(pod, keep_until);
            }
        }
    }

    pub fn apply(&mut self, event: PodEvent, keep_until: Instant) -> Result<(), String> {
        match event {
            PodEvent::Present(mut pod) => {
                self.present.pass_on_containers(&mut pod);
                self.present.remove(&pod.uid);
                api::check_room(self.present.by_uid.len())?;
                self.present.insert(pod);
            }
            PodEvent::Deleted(mut pod) => {
                self.present.pass_on_containers(&mut pod);
                self.present.remove(&pod.uid);
                self.depart(pod, keep_until);
            }
            PodEvent::Bookmark => (),
        }
        Ok(())
    }

    pub fn forget_due(&mut self, now: Instant) {
        while self.expiries.front().is_some_and(|(_, keep_until)| *keep_until <= now) {
            self.forget_earliest();
        }
    }

    fn depart(&mut self, pod: Pod, keep_until: Instant) {
        if self.departed.by_uid.contains_key(&pod.uid) {
            self.expiries.retain(|(uid, _)| *uid != pod.uid);
        }
        if self.expiries.len() == MOST_DEPARTED {
            self.forget_earliest();
        }
        self.expiries.push_back((pod.uid.clone(), keep_until));
        self.departed.insert(pod);
    }

    fn forget_earliest(&mut self) {
        if let Some((uid, _)) = self.expiries.pop_front() {
            self.departed.remove(&uid);
        }
    }
}

#[derive(Default)]
struct Pods {
    by_uid: HashMap<Arc<str>, Pod>,
    /// By a static pod's uid, its mirror's. Several pods may claim one.
    mirrors: HashMap<Arc<str>, BTreeSet<Arc<str>>>,
}

impl Pods {
    fn insert(&mut self, pod: Pod) {
        self.remove(&pod.uid);
        if let Some(static_uid) = &pod.static_uid {
            self.mirrors.entry(static_uid.clone()).or_default().insert(pod.uid.clone());
        }
        self.by_uid.insert(pod.uid.clone(), pod);
    }

    fn remove(&mut self, uid: &str) {
        if let Some(Pod { uid, static_uid: Some(static_uid), .. }) = self.by_uid.remove(uid)
            && let Some(claims) = self.mirrors.get_mut(&static_uid)
        {
            claims.remove(&uid);
            if claims.is_empty() {
                self.mirrors.remove(&static_uid);
            }
        }
    }

    fn pass_on_containers(&self, later: &mut Pod) {
        if let Some(earlier) = self.by_uid.get(&later.uid) {
            later.name.keep_containers_of(&earlier.name);
        }
    }

    fn mirror_of(&self, static_uid: &str) -> Option<&Pod> {
        self.by_uid.get(self.mirrors.get(static_uid)?.first()?)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::workload::kube::pod::{Interest, Object};

    fn pod(uid: &str, static_uid: Option<&str>) -> Pod {
        let json =
            format!(r#"{{"metadata": {{"uid": "{uid}", "namespace": "a", "name": "{uid}"}}}}"#);
        let object: Object = serde_json::from_str(&json).unwrap();
        Pod {
            static_uid: static_uid.map(Arc::from),
            ..object.into_pod(&Interest::default()).unwrap()
        }
    }

    #[test]
    fn a_watch_cannot_add_more_pods_than_a_list_may_have() {
        let (mut names, now) = (Names::default(), Instant::now());
        let mut add = |uid: &str| names.apply(PodEvent::Present(pod(uid, None)), now);
        for number in 0..api::MOST_PODS {
            add(&number.to_string()).unwrap();
        }
        assert!(add("one more").unwrap_err().contains("more than 20000 pods"));
        assert_eq!(add("0"), Ok(()));
    }

    #[test]
    fn a_mirror_is_found_until_its_last_claim_is_forgotten() {
        let (mut names, now) = (Names::default(), Instant::now());
        let later = now + Duration::from_secs(1);
        let found = |names: &Names, uid| names.get(uid).map(|name| name.pod.to_string());
        names.replace(vec![pod("a", Some("hash")), pod("b", Some("hash"))], now);
        names.apply(PodEvent::Deleted(pod("a", Some("hash"))), now).unwrap();
        assert_eq!((found(&names, "hash"), found(&names, "has")), (Some("b".to_owned()), None));
        names.apply(PodEvent::Present(pod("b", None)), now).unwrap();
        names.apply(PodEvent::Deleted(pod("a", Some("hash"))), later).unwrap();
        names.forget_due(now);
        assert_eq!(found(&names, "hash"), Some("a".to_owned()));
        names.forget_due(later);
        assert_eq!(found(&names, "hash"), None);
        assert!(names.present.mirrors.is_empty() && names.departed.mirrors.is_empty());
    }
}
