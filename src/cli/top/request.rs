//! Asks the exporter for its summary.

use hyper::StatusCode;
use serde_json::Value;

use crate::cli::exporter::{self, Exporter};
use crate::model::text::escaped;
use crate::output::summary::Summary;
use crate::web::SUMMARY;

const ANSWER_BYTES: usize = 32 << 20;

pub(super) async fn summary(exporter: &Exporter) -> Result<Summary, String> {
    let outcome = match exporter.get(SUMMARY, ANSWER_BYTES).await {
        Ok((head, body)) => match head.status {
            StatusCode::OK => parse(&body).ok_or("its answer is no summary of a node".to_owned()),
            StatusCode::UNAUTHORIZED => Err(format!(
                "it answers {}; give a valid login with `--user` or `--basic-auth-file`",
                head.status
            )),
            StatusCode::NOT_FOUND => Err(format!(
                "{}, and update it if it is older than `top`",
                exporter::refusal(head.status)
            )),
            status => Err(exporter::refusal(status)),
        },
        Err(cause) => Err(cause),
    };
    outcome.map_err(|cause| format!("{}: {cause}", exporter.url()))
}

fn parse(body: &[u8]) -> Option<Summary> {
    let mut json: Value = serde_json::from_slice(body).ok()?;
    json.get("node").and(json.get("workloads"))?;
    make_text(&mut json);
    serde_json::from_value(json).ok()
}

/// Done to every string, so that no field can be forgotten.
fn make_text(json: &mut Value) {
    match json {
        Value::String(text) => *text = escaped(text),
        Value::Array(items) => items.iter_mut().for_each(make_text),
        Value::Object(fields) => fields.values_mut().for_each(make_text),
        _ => {}
    }
}
