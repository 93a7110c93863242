//! A query to the API server, and its answer or refusal.

use std::time::SystemTime;

use hyper::StatusCode;

use super::api::{self, ApiError, OBJECT_BYTES, Query};
use crate::host::http::{Access, Body, Client, retry_after};

/// Reads the files that the access names.
pub(super) fn client(access: Access) -> Result<Client, String> {
    if access.server.tls_name.is_some() && access.authority.is_none() {
        return Err("the cluster has no `certificate-authority`; for a public CA, name the \
                    system's bundle"
            .to_owned());
    }
    Client::new(access)
}

pub(super) async fn get(client: &Client, query: Query) -> Result<Body, ApiError> {
    let (head, body) = client.send(&query.target, &query.accept, client.authorization()).await?;
    if head.status == StatusCode::OK {
        return Ok(body);
    }
    let retry_after = retry_after(&head.headers, SystemTime::now()).map(|wait| wait.as_secs());
    let status = body.whole(OBJECT_BYTES).await.unwrap_or_default();
    Err(api::parse_refusal(head.status, &status, retry_after))
}
