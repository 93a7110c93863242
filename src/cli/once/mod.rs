//! `once`: one round, printed.

mod narrow;
mod table;

use std::sync::Arc;
use std::time::Duration;

use super::args::OnceFormat;
use super::print;
use crate::config::Config;
use crate::daemon::inputs::Inputs;
use crate::daemon::once::{self, Measurement};
use crate::daemon::{Failure, Flags, inputs};
use crate::model::{Family, Located, Snapshot};
use crate::output::summary::rise;
use crate::output::{Format, Page};

const ROUND: Duration = Duration::from_secs(1);

pub fn run(flags: &Flags, format: OnceFormat, workload: Option<&str>) -> Result<(), Failure> {
    let mut inputs = Inputs::load(flags)?;
    let config = &mut inputs.config;
    config.interval = flags.interval.unwrap_or(ROUND);
    if format == OnceFormat::Table {
        // Hundreds of rows per hwthread are shown only to those who ask for them.
        config.scopes.get_or_insert(Located { value: Config::DEFAULT_SCOPES.to_vec(), span: 0..0 });
    }
    let (machine, plan) = inputs.plan()?;
    inputs.log_diagnostics(&plan);

    let push = plan.push.clone();
    let Measurement { mut sampled, mut observed, totals_before } =
        once::measure(&inputs, plan, |line| {
            // The table has a reason for each set, which is enough where nothing is amiss.
            if line.is_warning || format != OnceFormat::Table {
                line.write();
            }
        });
    if format == OnceFormat::Table {
        for before in &totals_before {
            let (metadata, rows, values) =
                (&before.metadata, &before.rows().into(), &before.values);
            rise::subtract(Family { metadata, rows, values }, &mut sampled.families);
        }
    }
    if let Some(name) = workload {
        let chosen = narrow::choose(&sampled.families, name).map_err(Failure::new)?;
        for snapshot in observed.iter_mut().chain([&mut sampled]) {
            snapshot.families = narrow::keep(&snapshot.families, &chosen);
        }
    }
    let has_readings =
        sampled.has_readings() || observed.as_ref().is_some_and(Snapshot::has_readings);
    let sampled = Arc::new(sampled);
    let page = Page {
        sampled: Some(sampled.clone()),
        observed: observed.map(Arc::new),
        push,
        ..Page::new(Arc::new(inputs::about(flags, &machine)))
    };
    print(&match format {
        OnceFormat::Table => table::render(&sampled, &page, workload.is_some()),
        OnceFormat::Prometheus => page.encode(Format::Classic),
        OnceFormat::LineProtocol => page.encode(Format::LineProtocol),
    })?;
    if has_readings { Ok(()) } else { Err(Failure::new("nothing could be measured")) }
}
