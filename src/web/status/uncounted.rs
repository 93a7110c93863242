//! The workloads that have no counts, from the series that say so.

use std::fmt::{self, Write};

use super::text::Escaped;
use crate::model::{Labels, Method, Snapshot, Uncounted, workload_title};
use crate::output::summary::table;

/// `hwperf_*_info` has them all.
const MOST_SHOWN: usize = 100;

pub(super) fn write(out: &mut String, snapshot: &Snapshot) -> fmt::Result {
    let mut families = snapshot.families.iter();
    let Some(reasons) = families.find(|it| it.metadata.base_name == "hwperf_workloads_uncounted")
    else {
        return Ok(());
    };
    out.push_str(
        "<h2>Uncounted workloads</h2>\n<p class=\"notice\">These have only what their cgroups say, \
         such as CPU time. The log and <code>doctor</code> name a limit that would do.</p>\n\
         <table><tr><th>Scope<th class=\"number\">Workloads<th>Reason\n",
    );
    for (labels, count) in reasons.series() {
        let (scope, reason) = (label(labels, "scope"), label(labels, "reason"));
        let cause = Uncounted::ALL.into_iter().find(|known| known.name() == reason).map(explain);
        writeln!(
            out,
            "<tr><td>{scope}<td class=\"number\">{count}<td class=\"long\"><code>{reason}</code>{}",
            cause.unwrap_or_default()
        )?;
    }
    out.push_str("</table>\n");
    write_names(out, snapshot)
}

fn write_names(out: &mut String, snapshot: &Snapshot) -> fmt::Result {
    let mut uncounted = table::running(&snapshot.families);
    uncounted.retain(|(_, labels)| label(labels, "method") == Method::name_of(None));
    if uncounted.is_empty() {
        return Ok(());
    }
    out.push_str("<table><tr><th>Scope<th>Workload\n");
    for (scope, labels) in uncounted.iter().take(MOST_SHOWN) {
        writeln!(out, "<tr><td>{scope}<td class=\"long\">{}", Escaped(&workload_title(labels)))?;
    }
    out.push_str("</table>\n");
    if let further @ 1.. = uncounted.len().saturating_sub(MOST_SHOWN) {
        writeln!(out, "<p class=\"quiet\">And {further} more.</p>")?;
    }
    Ok(())
}

fn label(labels: &Labels, name: &str) -> String {
    let found = labels.iter().find(|(own, _)| *own == name);
    found.map(|(_, value)| value.to_string()).unwrap_or_default()
}

fn explain(reason: Uncounted) -> &'static str {
    match reason {
        Uncounted::Max => "There are more than workloads.max.",
        Uncounted::Series => "The limit on series leaves no room for them.",
        Uncounted::MaxDescriptors => "Cgroup mode needs more than workloads.max_descriptors.",
        Uncounted::OpenFiles => "Cgroup mode needs a higher limit on open files.",
        Uncounted::NoMethod => "No method that the config allows can count them.",
        Uncounted::OutsideCgroup => "Their tasks run outside their cgroups.",
    }
}
