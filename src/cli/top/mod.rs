//! `top`: a live view of a running exporter. It opens no counter.
//!
//! `view` takes the keys and `frame` draws it, and both are pure. The rest is their input and output.

mod frame;
mod input;
mod keys;
mod live;
mod password;
mod request;
mod terminal;
mod view;

use std::io::{self, IsTerminal};

use clap::builder::PossibleValuesParser;
use input::{Input, Interruption};
use view::View;

use super::exporter::{Connection, Exporter};
use crate::daemon::Failure;
use crate::model::text::escaped;
use crate::output::summary::table;

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    connection: Connection,
    /// Log in as this user. The password is asked for, or read from standard input
    #[arg(long, value_name = "NAME", conflicts_with = "basic_auth_file")]
    user: Option<String>,
    /// The column to sort the workloads by
    #[arg(long, value_name = "COLUMN", default_value = table::BY_CPU)]
    #[arg(value_parser = PossibleValuesParser::new(table::keys()))]
    sort: String,
    /// Show only the workloads that have all these words in their names or labels
    #[arg(long, value_name = "WORDS")]
    filter: Option<String>,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::new(format!("cannot start: {error}")))?;
    match runtime.block_on(show(options)) {
        Ok(()) => Ok(()),
        Err(Interruption::Failure(cause)) => Err(Failure::new(escaped(&cause))),
        // As a shell reports it. The terminal has been put back by now.
        Err(Interruption::Signal(number)) => std::process::exit(128 + number),
    }
}

async fn show(options: &Options) -> Result<(), Interruption> {
    let mut exporter = Exporter::new(&options.connection)?;
    let mut input = Input::new()?;
    if let Some(user) = &options.user {
        exporter.log_in(user, &password::read(user, &mut input).await?)?;
    }
    // An exporter that cannot be reached is an error, and not an empty screen.
    let summary = input.unless_signalled(request::summary(&exporter)).await??;
    let view = View::new(&options.sort, options.filter.as_deref().unwrap_or_default());
    if is_interactive() {
        return live::run(&exporter, summary, view, &mut input).await;
    }
    if summary.round.is_none() {
        return Err(format!("{}: {}", exporter.url(), summary.notices.join(" ")).into());
    }
    super::print(&frame::plain(&summary, &view)).map_err(|Failure(cause)| cause.into())
}

/// Without keys, nothing could end the live view.
fn is_interactive() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    io::stdout().is_terminal() && io::stdin().is_terminal() && !is_dumb
}
