//! Everything that one scrape shows, and the formats that it comes in.

use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashSet;

use super::exposition::Rendered;
use super::push::PushCounts;
use super::{About, Selection, line_protocol, prometheus};
use crate::config::PushSettings;
use crate::host::process::Usage;
use crate::model::{Family, Snapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Classic,
    OpenMetrics,
    LineProtocol,
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Format::Classic => "text/plain; version=0.0.4; charset=utf-8",
            Format::OpenMetrics => "application/openmetrics-text; version=1.0.0; charset=utf-8",
            Format::LineProtocol => "text/plain; charset=utf-8",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Page {
    pub about: Arc<About>,
    /// `None` leaves out `process_*`, for output that another exporter passes on.
    pub usage: Option<Usage>,
    /// The sampler's last round.
    pub sampled: Option<Arc<Snapshot>>,
    /// Of a stale round, only when it was taken is shown.
    pub stale: bool,
    /// The observers' last pass.
    pub observed: Option<Arc<Snapshot>>,
    pub reload_successful: bool,
    pub dropped_log_lines: u64,
    /// Of those that describe the machine.
    pub unreadable_files: usize,
    /// Its tags are on all line protocol, pushed or not.
    pub push: Option<Arc<PushSettings>>,
    pub push_counts: Option<PushCounts>,
    /// The formats apply it after they have named the families, so that it changes no name.
    pub selection: Selection,
}

impl Page {
    /// One that shows no measurement and nothing of the process.
    pub fn new(about: Arc<About>) -> Page {
        Page {
            about,
            usage: None,
            sampled: None,
            stale: false,
            observed: None,
            reload_successful: true,
            dropped_log_lines: 0,
            unreadable_files: 0,
            push: None,
            push_counts: None,
            selection: Selection::All,
        }
    }

    pub fn encode(&self, format: Format) -> String {
        self.encode_after(&mut Rendered::default(), format)
    }

    /// The same, sparing the work that an `earlier` page has done.
    pub(super) fn encode_after(&self, earlier: &mut Rendered, format: Format) -> String {
        let mut text = match format {
            Format::Classic | Format::OpenMetrics => prometheus::write(self, format, earlier),
            Format::LineProtocol => {
                let mut text = String::new();
                line_protocol::write(self, &mut text).expect("writing to a string cannot fail");
                text
            }
        };
        // It is cached, and spare capacity counts against a limit on the process's data.
        text.shrink_to_fit();
        text
    }

    /// What was measured, each family with its time. A user's metric may have an observer's name,
    /// and a name given twice spoils a scrape, so the sampler's stands.
    pub fn families(&self) -> Vec<(Family<'_>, SystemTime)> {
        let mut families = Vec::new();
        if let Some(sampled) = self.fresh_sampled() {
            families.extend(sampled.families.iter().map(|family| (family, sampled.taken)));
        }
        if let Some(observed) = &self.observed {
            let taken: HashSet<&str> =
                families.iter().map(|(it, _)| it.metadata.base_name.as_str()).collect();
            let own =
                observed.families.iter().filter(|it| !taken.contains(&*it.metadata.base_name));
            families.extend(own.map(|family| (family, observed.taken)));
        }
        families
    }

    pub(super) fn fresh_sampled(&self) -> Option<&Snapshot> {
        self.sampled.as_deref().filter(|_| !self.stale)
    }
}
