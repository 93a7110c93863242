//! `job`: a job's record, from a running exporter.

mod bottleneck;
mod request;
mod text;

use std::time::Duration;

use serde_json::Value;

use super::args::CheckFormat;
use super::exporter::Connection;
use crate::daemon::Failure;
use crate::model::text::escaped;

const LONGEST_ID: usize = 64;
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The job's id, as in SLURM_JOB_ID
    #[arg(value_parser = parse_id)]
    id: String,
    /// How to print the record
    #[arg(long, default_value = "text")]
    format: CheckFormat,
    /// Wait up to this long, such as 15s, for the exporter to see the job's end
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_wait)]
    wait: Duration,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let record = request::record(options).map_err(Failure::new)?;
    match options.format {
        CheckFormat::Text => super::print(&text::render(&record)),
        CheckFormat::Json => super::print(&(escaped(&record.0.to_string()) + "\n")),
    }
}

/// As the exporter sent it.
struct Record(Value);

impl Record {
    fn has_ended(&self) -> bool {
        self.0["state"] == "ended"
    }

    fn total(&self, name: &str) -> Option<f64> {
        self.0["totals"][name].as_f64()
    }

    fn value(&self, name: &str) -> Option<f64> {
        self.0["values"][name].as_f64()
    }

    fn measured_seconds(&self) -> f64 {
        self.0["measured_seconds"].as_f64().unwrap_or(0.0)
    }

    fn elapsed_seconds(&self) -> Option<f64> {
        self.total("elapsed_seconds_total")
    }
}

fn parse_id(text: &str) -> Result<String, &'static str> {
    let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if is_word && (1..=LONGEST_ID).contains(&text.len()) {
        return Ok(text.to_owned());
    }
    Err("give the number in SLURM_JOB_ID; each task of an array has one of its own")
}

fn parse_wait(text: &str) -> Result<Duration, &'static str> {
    let wait = humantime::parse_duration(text).ok().filter(|wait| *wait <= LONGEST_WAIT);
    wait.ok_or("write a duration of at most a day, such as 15s")
}
