//! The loop: ask the exporter, take the keys, draw.

use std::time::Duration;

use super::input::{Event, Input, Interruption};
use super::keys::Key;
use super::terminal::Terminal;
use super::view::{Outcome, View};
use super::{frame, request};
use crate::cli::exporter::Exporter;
use crate::model::text::escaped;
use crate::output::summary::Summary;

const PAUSE_BETWEEN_REQUESTS: Duration = Duration::from_secs(1);

pub(super) async fn run(
    exporter: &Exporter,
    mut summary: Summary,
    mut view: View,
    input: &mut Input,
) -> Result<(), Interruption> {
    let mut terminal = Terminal::open()?;
    input.read_keys()?;
    // It outlives a key, so that typing neither delays nor repeats a request.
    let mut answer = Box::pin(ask_later(exporter));
    loop {
        if !input.has_more() {
            terminal.draw(&frame::screen(&summary, &mut view, terminal.size()))?;
        }
        tokio::select! {
            outcome = &mut answer => {
                summary = outcome.unwrap_or_else(|cause| without_numbers(&summary, &cause));
                answer.set(ask_later(exporter));
            }
            event = input.next() => match event? {
                Event::Key(Key::Control('c')) | Event::Closed => return Ok(()),
                Event::Key(Key::Control('z')) => terminal.suspend()?,
                Event::Key(Key::Control('l')) | Event::ScreenChanged => terminal.start_afresh()?,
                Event::Key(key) => {
                    if view.press(key, &summary) == Outcome::Quit {
                        return Ok(());
                    }
                }
            }
        }
    }
}

async fn ask_later(exporter: &Exporter) -> Result<Summary, String> {
    tokio::time::sleep(PAUSE_BETWEEN_REQUESTS).await;
    request::summary(exporter).await
}

/// The last numbers would pass for the present ones.
fn without_numbers(last: &Summary, cause: &str) -> Summary {
    Summary {
        node: last.node.clone(),
        machine: last.machine.clone(),
        notices: vec![format!("{}. Trying again each second.", escaped(cause))],
        ..Summary::default()
    }
}
