//! Requests as bytes: bounded, retried, and with the server's warnings kept.

use std::time::Duration;

use backon::{BackoffBuilder as _, ExponentialBuilder};
use bytes::Bytes;
use http::header::{DATE, RETRY_AFTER, WARNING};
use http::response::Parts;
use http::{HeaderMap, Request};
use http_body_util::BodyExt as _;
use jiff::Timestamp;
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tower::BoxError;
use trueup_core::{Fault, root_cause};

use super::{ApiError, Call, Status};

/// Each request in flight needs a connection of its own.
const IN_FLIGHT: usize = 24;
/// Just over the API server's own limit for a request.
const PATIENCE: Duration = Duration::from_secs(65);
const SHORT_PATIENCE: Duration = Duration::from_secs(8);
/// A larger one may take a slow link longer than that just to send.
const SMALL_BODY: usize = 64 * 1024;
/// How long a failing server is tried, and how long one that only asks us to slow down.
const RETRY_FOR: Duration = Duration::from_secs(4);
const THROTTLED_FOR: Duration = Duration::from_mins(1);

pub(crate) struct Api {
    pub(crate) client: kube::Client,
    /// `host:port`.
    pub(crate) server: String,
    slots: Semaphore,
}

pub(crate) struct Reply {
    pub(crate) body: Bytes,
    headers: HeaderMap,
}

/// `patience` is for the head of the reply.
async fn exchange(
    client: kube::Client,
    request: Request<Body>,
    patience: Duration,
) -> Result<(Parts, Bytes), BoxError> {
    let (head, body) = timeout(patience, client.send(request)).await??.into_parts();
    Ok((head, timeout(PATIENCE, whole(body)).await??))
}

/// Each piece is let go as it arrives, so that a long list is in memory once.
async fn whole(mut body: Body) -> Result<Bytes, kube::Error> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        frame?.data_ref().into_iter().for_each(|piece| bytes.extend_from_slice(piece));
    }
    Ok(bytes.into())
}

impl Api {
    pub(crate) fn new(client: kube::Client, server: String) -> Self {
        Self { client, server, slots: Semaphore::new(IN_FLIGHT) }
    }

    pub(crate) async fn send(&self, call: &Call<'_>) -> Result<Reply, ApiError> {
        let backoff =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(40)).with_max_delay(Duration::from_secs(1));
        let mut pauses = backoff.with_jitter().without_max_times().build();
        // Keeping the slot while pausing is what slows the whole run down when the server asks for that.
        let _slot = if call.urgent { None } else { self.slots.acquire().await.ok() };
        let started = Instant::now();
        loop {
            let answer = match call.guard {
                Some(run) => run.guard(self.once(call)).await?,
                None => self.once(call).await,
            };
            let error = match answer {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let limit = if error.code() == Some(429) { THROTTLED_FOR } else { RETRY_FOR };
            let asked = error.status().and_then(|status| status.retry_after).unwrap_or_default();
            let pause = pauses.next().unwrap_or_default().max(asked);
            if !error.is_transient() || started.elapsed() + pause > limit {
                return Err(error);
            }
            sleep(pause).await;
        }
    }

    async fn once(&self, call: &Call<'_>) -> Result<Reply, ApiError> {
        let request = call.request().map_err(|error| self.unreachable(&error))?;
        let patience = if call.urgent && call.size() < SMALL_BODY { SHORT_PATIENCE } else { PATIENCE };
        // As a task it runs beside its connection, and this thread is woken once and not for each step.
        let exchanged = AbortOnDropHandle::new(tokio::spawn(exchange(self.client.clone(), request, patience))).await;
        let (head, body) = exchanged.map_err(|_| Fault::panicked())?.map_err(|error| {
            if error.is::<Elapsed>() {
                ApiError::Transport(format!("the cluster at {} did not answer in time", self.server))
            } else {
                self.unreachable(&*error)
            }
        })?;
        if head.status.is_success() {
            return Ok(Reply { body, headers: head.headers });
        }
        let retry_after = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u16>().ok());
        Err(ApiError::Refused(Box::new(Status::new(
            head.status,
            &body,
            retry_after.map(|it| Duration::from_secs(it.into())),
        ))))
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> ApiError {
        ApiError::Transport(format!("cannot reach the cluster at {}: {}", self.server, root_cause(error)))
    }

    /// `None` only if the server says that this very object is not there.
    pub(crate) async fn find(&self, call: &Call<'_>) -> Result<Option<Reply>, ApiError> {
        match self.send(call).await {
            Err(error) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }

    /// The items of all pages, each still unparsed.
    pub(crate) async fn list(&self, call: Call<'_>) -> Result<Vec<Bytes>, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
            metadata: Value,
        }
        let (mut items, mut next) = (Vec::new(), call.clone());
        loop {
            let reply = self.send(&next).await?;
            let page: Page<'_> = reply.parse()?;
            items.extend(page.items.into_iter().flatten().map(|item| reply.body.slice_ref(item.get().as_bytes())));
            match page.metadata["continue"].as_str().filter(|token| !token.is_empty()) {
                Some(token) => next = call.clone().query("continue", token),
                None => return Ok(items),
            }
        }
    }

    pub(crate) async fn list_values(&self, call: Call<'_>) -> Result<Vec<Value>, ApiError> {
        self.list(call).await?.iter().map(|item| serde_json::from_slice(item).map_err(ApiError::from)).collect()
    }
}

impl Reply {
    pub(crate) fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        Ok(serde_json::from_slice(&self.body)?)
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = String> {
        self.headers.get_all(WARNING).iter().map(|value| {
            let header = String::from_utf8_lossy(value.as_bytes());
            let quoted = header.trim_prefix("299 - ");
            serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned())
        })
    }

    /// The server's clock.
    pub(crate) fn date(&self) -> Option<Timestamp> {
        jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(self.headers.get(DATE)?.as_bytes()).ok()
    }
}
