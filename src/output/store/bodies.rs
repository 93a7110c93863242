//! The answers to requests. Each is encoded when it is first asked for, and kept until the next change.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use bytes::Bytes;

use super::{Store, Version};
use crate::host::process::{self, Usage};
use crate::model::text::escaped;
use crate::output::summary::Summary;
use crate::output::{Format, Page, Selection, compress, job_record};

#[derive(Default)]
pub(super) struct Encoded {
    usage: OnceLock<Usage>,
    pub bodies: Mutex<HashMap<BodyKey, Bytes>>,
    /// While the round is fresh, and once it is stale.
    job_records: [OnceLock<Bytes>; 2],
    /// Of a fresh round: without the observers' pass, and with it.
    summaries: [OnceLock<Bytes>; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct BodyKey {
    format: Format,
    gzip: bool,
    is_stale: bool,
    shows_observed: bool,
}

impl Store {
    /// A scrape's body. It is encoded on the first request for it, and shared from then on.
    pub fn body(&self, format: Format, gzip: bool, now: Instant) -> Bytes {
        let version = self.version();
        let page = self.scraped_page(&version, now);
        let (is_stale, shows_observed) = (page.stale, page.observed.is_some());
        let key = BodyKey { format, gzip: false, is_stale, shows_observed };
        let mut bodies = version.encoded.bodies.lock().unwrap_or_else(PoisonError::into_inner);
        let encode = || {
            let mut rendered = self.rendered.lock().unwrap_or_else(PoisonError::into_inner);
            page.encode_after(&mut rendered, format).into()
        };
        let plain = bodies.entry(key).or_insert_with(encode).clone();
        bodies.entry(BodyKey { gzip, ..key }).or_insert_with(|| compress::gzip(&plain)).clone()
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
        if gzip { compress::gzip(plain.as_bytes()) } else { plain.into() }
    }

    fn scraped_page(&self, version: &Version, now: Instant) -> Page {
        let usage = Some(*version.encoded.usage.get_or_init(process::usage));
        Page { usage, ..self.page_of(&version.content, now) }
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
        version.encoded.summaries[usize::from(facts.observed.is_some())].get_or_init(encode).clone()
    }

    /// All of them, as JSON. That of an ended job never goes stale.
    pub fn job_records(&self, now: Instant) -> Bytes {
        let version = self.version();
        let is_stale = self.fresh_in(&version.content, now).is_err();
        let all = version.content.sampled.iter().flat_map(|sampled| &sampled.snapshot.jobs);
        let shown = all.map(|record| &**record).filter(|record| record.has_ended || !is_stale);
        let body = &version.encoded.job_records[usize::from(is_stale)];
        body.get_or_init(|| job_record::encode_all(shown).into()).clone()
    }
}
