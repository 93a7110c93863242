//! The log on standard error: one line for each event, and in a daemon no thread waits for it.

mod queue;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{panic, thread};

use queue::Queue;
use tracing::Level;

use crate::model::text::escaped;

const QUEUE_BYTES: usize = 1 << 20;
/// How long an exit waits for the queue.
const FLUSH: Duration = Duration::from_millis(250);

static QUEUE: Queue = Queue::new(QUEUE_BYTES);
static IS_QUEUED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    Json,
}

/// Each line is written at once, until [`start_queue`] is called.
pub fn start(level: Level, format: Format) {
    let logger = tracing_subscriber::fmt()
        .with_writer(|| EventWriter)
        .with_max_level(level)
        .with_target(false);
    match format {
        Format::Text => logger.init(),
        Format::Json => logger.json().flatten_event(true).init(),
    }
}

/// From here on one thread does the writing, and lines that it cannot keep up with are dropped.
pub fn start_queue() -> io::Result<()> {
    thread::Builder::new().name("log".to_owned()).spawn(|| {
        loop {
            let dropped = QUEUE.write_all_to(&mut io::stderr());
            if dropped > 0 {
                tracing::warn!("log lines dropped while standard error was full: {dropped}");
            }
        }
    })?;
    IS_QUEUED.store(true, Ordering::Relaxed);
    // The default hook writes by itself, so a thread that died would never get to abort.
    panic::set_hook(Box::new(|panic| {
        tracing::error!("the thread `{}` {panic}", thread::current().name().unwrap_or("?"));
        let backtrace = Backtrace::capture();
        if backtrace.status() == BacktraceStatus::Captured {
            tracing::error!("{backtrace}");
        }
        flush();
    }));
    Ok(())
}

/// Writes text as it is, after the lines logged so far.
pub fn write_verbatim(text: String) {
    if IS_QUEUED.load(Ordering::Relaxed) {
        QUEUE.push(text);
    } else {
        // There is nowhere left to report a failure of this.
        let _ = io::stderr().write_all(text.as_bytes());
    }
}

/// Gives the queue a short time to be written. Call it before the process exits.
pub fn flush() {
    QUEUE.wait_until_empty(FLUSH);
}

/// Lines that found the queue full, or that standard error refused.
pub fn dropped_lines() -> u64 {
    QUEUE.dropped()
}

/// The subscriber hands over each event in one write.
struct EventWriter;

impl Write for EventWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        write_verbatim(escaped(text.strip_suffix('\n').unwrap_or(&text)) + "\n");
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
