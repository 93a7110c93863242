//! The API server's requests and answers, as far as the names of pods need them.

use std::fmt;

use hyper::StatusCode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::pod::{Interest, Metadata, Object, Pod};

use crate::model::text::printable;

pub(super) const LIST_BYTES: usize = 32 << 20;
/// Of a pod, an event or a status. etcd stores no object above 1.5 MiB, unless told to.
pub(super) const OBJECT_BYTES: usize = 4 << 20;
/// A kubelet runs 110, unless told otherwise.
pub(super) const MOST_PODS: usize = 20_000;

pub(super) struct Query {
    pub target: String,
    pub accept: String,
}

pub(super) enum PodEvent {
    Present(Pod),
    Deleted(Pod),
    Bookmark,
}

pub(super) enum ApiError {
    /// The server no longer has the changes since our version. This is routine.
    Expired,
    /// The server asks to be left alone for a while.
    Busy {
        cause: String,
        seconds: u64,
    },
    /// The credentials are wrong, or lack the role.
    Refused(String),
    Other(String),
}

impl From<String> for ApiError {
    fn from(cause: String) -> ApiError {
        ApiError::Other(cause)
    }
}

/// It also keeps the name from meaning more than a name in a selector.
pub(super) fn check_node_name(node: &str) -> Result<(), String> {
    if node.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.')) {
        return Ok(());
    }
    Err(format!(
        "{node:?} cannot be a node's name, which has only `a-z`, `0-9`, `-` and `.`; \
         set `workloads.node_name` or `NODE_NAME`"
    ))
}

/// Version 0 is served from the server's cache, by its index of nodes, and never from etcd.
pub(super) fn list(node: &str, interest: &Interest) -> Query {
    query(node, "resourceVersion=0", "PartialObjectMetadataList", interest)
}

pub(super) fn watch(node: &str, version: &str, seconds: u64, interest: &Interest) -> Query {
    let version = escape(version);
    let parameters = format!(
        "watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={version}"
    );
    query(node, &parameters, "PartialObjectMetadata", interest)
}

fn query(node: &str, parameters: &str, kind: &str, interest: &Interest) -> Query {
    // Finished pods have no cgroup, and a node that runs batch jobs may have thousands.
    let selector = format!("spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed");
    let target = format!("/api/v1/pods?fieldSelector={}&{parameters}", escape(&selector));
    let mut accept = "application/json".to_owned();
    if !interest.containers {
        accept += &format!(";as={kind};g=meta.k8s.io;v=v1");
    }
    Query { target, accept }
}

fn escape(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}

/// Its parts stay text, so that each is measured before anything is built from it.
#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    items: Option<&'a RawValue>,
}

/// Why a request has failed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    message: String,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Reads a list's items one by one, and stops at the first that is refused.
struct Items<'a> {
    interest: &'a Interest,
    refusal: &'a mut Option<String>,
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = Vec<Pod>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of pods")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<Pod>, A::Error> {
        let mut pods = Vec::new();
        while let Some(item) = items.next_element()? {
            if let Err(cause) = add_pod(&mut pods, item, self.interest) {
                *self.refusal = Some(cause);
                return Err(de::Error::custom("refused"));
            }
        }
        Ok(pods)
    }
}

fn add_pod(pods: &mut Vec<Pod>, item: &RawValue, interest: &Interest) -> Result<(), String> {
    check_room(pods.len())?;
    pods.push(parse_part::<Object>(item)?.into_pod(interest)?);
    Ok(())
}

/// Whether one more pod may join so many.
pub(super) fn check_room(pods: usize) -> Result<(), String> {
    if pods >= MOST_PODS {
        return Err(format!("it has more than {MOST_PODS} pods on this node"));
    }
    Ok(())
}

fn parse_part<'a, T: Deserialize<'a>>(part: &'a RawValue) -> Result<T, String> {
    if part.get().len() > OBJECT_BYTES {
        return Err(format!("it sent an object larger than {} MiB", OBJECT_BYTES >> 20));
    }
    serde_json::from_str(part.get()).map_err(malformed)
}

/// serde's own message would quote a misplaced string whole, and escaped to six times its size.
fn check_start(json: &[u8], bracket: char) -> Result<(), String> {
    if !json.trim_ascii_start().starts_with(&[bracket as u8]) {
        return Err(format!("its answer is not the JSON of an API server: `{bracket}` is missing"));
    }
    Ok(())
}

fn malformed(error: serde_json::Error) -> String {
    format!("its answer is not the JSON of an API server: {}", excerpt(&error.to_string()))
}

/// The pods, and the version to watch from.
pub(super) fn parse_list(body: &[u8], interest: &Interest) -> Result<(Vec<Pod>, String), String> {
    check_start(body, '{')?;
    let list: List = serde_json::from_slice(body).map_err(malformed)?;
    let metadata: Option<Metadata> = list.metadata.map(parse_part).transpose()?;
    let version = metadata.unwrap_or_default().version()?;
    let Some(items) = list.items else { return Ok((Vec::new(), version)) };
    check_start(items.get().as_bytes(), '[')?;
    let mut refusal = None;
    match items.deserialize_seq(Items { interest, refusal: &mut refusal }) {
        Ok(pods) => Ok((pods, version)),
        Err(error) => Err(refusal.unwrap_or_else(|| malformed(error))),
    }
}

/// One line of a watch, and the version to resume from.
pub(super) fn parse_event(
    line: &[u8],
    interest: &Interest,
) -> Result<(PodEvent, String), ApiError> {
    let WatchEvent { kind, object } = serde_json::from_slice(line).map_err(malformed)?;
    if kind == "ERROR" {
        let Status { code, message } = parse_part(object)?;
        let status = StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        return Err(failure(status, &message, None));
    }
    let object: Object = parse_part(object)?;
    let version = object.metadata.version()?;
    let event = match kind.as_str() {
        "ADDED" | "MODIFIED" => PodEvent::Present(object.into_pod(interest)?),
        "DELETED" => PodEvent::Deleted(object.into_pod(interest)?),
        "BOOKMARK" => PodEvent::Bookmark,
        _ => return Err(format!("it sent an event of the type {:?}", excerpt(&kind)).into()),
    };
    Ok((event, version))
}

/// An answer other than 200. A gateway's body is no status, and is left out.
pub(super) fn parse_refusal(status: StatusCode, body: &[u8], retry_after: Option<u64>) -> ApiError {
    let object: Status = serde_json::from_slice(body).unwrap_or_default();
    failure(status, &object.message, retry_after)
}

fn failure(status: StatusCode, message: &str, retry_after: Option<u64>) -> ApiError {
    let remedy = match status {
        StatusCode::GONE => return ApiError::Expired,
        StatusCode::UNAUTHORIZED => "; the token or the client certificate is wrong or has expired",
        StatusCode::FORBIDDEN => "; a ClusterRole must grant `list` and `watch` on `pods`",
        _ => "",
    };
    let cause = if message.is_empty() || status.canonical_reason() == Some(message) {
        format!("it answers {status}{remedy}")
    } else {
        format!("it answers {status} ({}){remedy}", excerpt(message))
    };
    match retry_after {
        Some(seconds) => ApiError::Busy { cause, seconds },
        None if !remedy.is_empty() => ApiError::Refused(cause),
        None => ApiError::Other(cause),
    }
}

/// Another's text, fit for one line of the log.
fn excerpt(text: &str) -> String {
    printable(&text.chars().take(300).collect::<String>())
}
