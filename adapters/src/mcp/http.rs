//! Streamable HTTP, on the client that models are reached with, and with a key on each call.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::stream::BoxStream;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, GetMeta, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use sse_stream::{Error as SseError, Sse};
use turnkeep_ports::{FailureReason, ProviderError};

use crate::shared::http::{ConfigError, Server, client};

/// The field of a call's `_meta` that has its key.
pub(super) const CALL_KEY: &str = "turnkeep/call_key";
/// How often a broken stream is taken up again, before its answer counts as lost.
const RECONNECTS: usize = 3;

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

pub(super) fn transport(
    url: &str,
    headers: &BTreeMap<String, String>,
    message_bytes: usize,
) -> Result<StreamableHttpClientTransport<Keyed>, ProviderError> {
    let unusable =
        |error: ConfigError| ProviderError::new(FailureReason::BadRequest, error.to_string());
    let server = Server::new(url, &[]).and_then(|server| {
        headers.iter().try_fold(server, |server, (name, value)| server.header(name, value))
    });
    let server = server.map_err(unusable)?;
    let headers = server.request_headers();
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.trim())
        .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
        .max_sse_event_size(message_bytes)
        .max_json_response_size(message_bytes)
        // That would send a call a second time.
        .reinit_on_expired_session(false);
    let mut backoff = ExponentialBackoff::default();
    backoff.max_times = Some(RECONNECTS);
    config.retry_config = Arc::new(backoff);
    let client = client::build(&server.base).map_err(|failure| failure.error)?;
    Ok(StreamableHttpClientTransport::with_client(Keyed(client), config))
}

/// Repeats a call's key in `Idempotency-Key`, where a service's own middleware looks for it.
#[derive(Clone)]
pub(super) struct Keyed(reqwest::Client);

fn key_of(message: &ClientJsonRpcMessage) -> Option<(HeaderName, HeaderValue)> {
    let JsonRpcMessage::Request(sent) = message else { return None };
    let ClientRequest::CallToolRequest(call) = &sent.request else { return None };
    let key =
        call.params.meta.iter().chain([sent.request.get_meta()]).find_map(|it| it.get(CALL_KEY))?;
    Some((HeaderName::from_static("idempotency-key"), key.as_str()?.try_into().ok()?))
}

impl StreamableHttpClient for Keyed {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        let limits = StreamableHttpResponseLimits::default();
        self.post_message_with_response_limits(uri, message, session, auth, headers, limits).await
    }

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        mut headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> Outcome<StreamableHttpPostResponse> {
        headers.extend(key_of(&message));
        self.0.post_message_with_response_limits(uri, message, session, auth, headers, limits).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.0.delete_session(uri, session, auth, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Outcome<Events> {
        self.0.get_stream(uri, session, last_event, auth, headers).await
    }

    async fn get_stream_with_max_sse_event_size(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
        limit: usize,
    ) -> Outcome<Events> {
        self.0
            .get_stream_with_max_sse_event_size(uri, session, last_event, auth, headers, limit)
            .await
    }
}
