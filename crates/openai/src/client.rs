//! Requests over one kept-alive connection.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::Response;
use hyper::body::{Body as _, Incoming};
use hyper::header::{HeaderName, HeaderValue};
use serde::Deserialize;
use tokio::time::{sleep_until, timeout};

use crate::wire::Connection;
use crate::{Body, Cause, Failure, Reply, Server};

const BODY_LIMIT: usize = 256 << 20;
const ERROR_BODY_LIMIT: usize = 1 << 20;
/// How long the end of the body is awaited after `[DONE]`, to keep the connection.
const LINGER: Duration = Duration::from_millis(200);

/// An entry of `/v1/models`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Model {
    /// The name that requests use.
    pub id: String,
    /// The folder or hub name that vLLM and SGLang loaded it from.
    pub root: Option<String>,
    /// Most engines put their own name here.
    pub owned_by: Option<String>,
}

/// One connection to a server, opened when first needed and kept alive.
///
/// If the server closes a kept connection without a byte of reply, the request is sent once more.
pub struct Client {
    server: Server,
    /// Absent during a request, so that an abandoned one closes its connection.
    idle: Option<Connection>,
}

/// What sending a request took, whether or not it was answered.
#[derive(Default)]
struct Attempts {
    sent: Option<Instant>,
    retried: bool,
}

impl Client {
    /// A client that has not connected yet.
    pub fn new(server: Server) -> Self {
        Self { server, idle: None }
    }

    /// Opens the connection now, unless it is open and the server has not closed it.
    pub async fn connect(&mut self) -> Result<(), Failure> {
        let (connection, _) = self.take_connection().await?;
        self.idle = Some(connection);
        Ok(())
    }

    /// The body of the reply to a GET. A status outside 200 to 299 is a failure.
    pub async fn get(&mut self, path: &str) -> Result<Bytes, Failure> {
        self.fetch(path, None).await
    }

    /// The body of the reply to a POST of JSON. A status outside 200 to 299 is a failure.
    pub async fn post(&mut self, path: &str, body: impl Into<Body>) -> Result<Bytes, Failure> {
        self.fetch(path, Some(&body.into())).await
    }

    /// The models that the server lists.
    pub async fn models(&mut self) -> Result<Vec<Model>, Failure> {
        #[derive(Deserialize)]
        struct List {
            data: Vec<Model>,
        }
        match serde_json::from_slice::<List>(&self.get("/v1/models").await?) {
            Ok(list) => Ok(list.data),
            Err(error) => Err(Failure::new(
                Cause::Malformed,
                format!("/v1/models is not a list of models: {error}"),
            )),
        }
    }

    /// Posts a request for a stream and times it into `reply`, whose buffers are used again.
    ///
    /// `heard` is called for every read with generated output, with the time that it waited for
    /// this process if the kernel tells. After a failure `reply` holds what had come by then.
    pub async fn stream(
        &mut self,
        path: &str,
        headers: &[(HeaderName, HeaderValue)],
        body: &Body,
        reply: &mut Reply,
        heard: impl FnMut(Option<Duration>),
    ) -> Result<(), Failure> {
        reply.clear();
        let limit = self.server.timeouts().request;
        let deadline = after(Instant::now(), limit);
        let mut attempts = Attempts::default();
        // Boxed, so that thousands of running streams don't each keep its state.
        let begun = Box::pin(timeout(
            limit,
            self.begin(path, headers, Some(body), &mut attempts),
        ));
        let begun = begun.await.unwrap_or_else(|_| Err(too_slow(limit)));
        reply.sent = attempts.sent;
        reply.retried = attempts.retried;
        let result = match begun {
            Ok((connection, response)) => {
                reply.simulated = response.headers().contains_key("x-simulated");
                let body = response.into_body();
                reply.first_byte = Some(connection.wire.arrived());
                self.read_stream(connection, body, deadline, reply, heard)
                    .await
            }
            Err(failure) => Err(failure),
        };
        result.map_err(|failure| self.server.redact(failure))
    }

    async fn read_stream(
        &mut self,
        mut connection: Connection,
        mut body: Incoming,
        deadline: Instant,
        reply: &mut Reply,
        mut heard: impl FnMut(Option<Duration>),
    ) -> Result<(), Failure> {
        let timeouts = self.server.timeouts();
        let expiry = |reply: &Reply| match (reply.done_at(), reply.last_token) {
            (Some(done), _) => done + LINGER,
            (None, Some(last)) => deadline.min(after(last, timeouts.silence)),
            (None, None) => deadline,
        };
        // The timer is moved only when it rings, which keeps it out of the cost of a token.
        let next_look = |reply: &Reply| expiry(reply).min(after(Instant::now(), timeouts.silence));
        let mut timer = pin!(sleep_until(next_look(reply).into()));
        let ended_cleanly = poll_fn(|cx| {
            while let Poll::Ready(next) = poll_data(&mut connection, &mut body, cx) {
                let data = match next {
                    Ok(Some(data)) => data,
                    Ok(None) => return Poll::Ready(Ok(true)),
                    Err(_) if reply.done_at().is_some() => return Poll::Ready(Ok(false)),
                    Err(failure) => return Poll::Ready(Err(failure)),
                };
                let events = reply.events();
                reply.feed(&data, connection.wire.arrived())?;
                if reply.events() > events {
                    heard(connection.wire.lag());
                }
                if reply.done_at().is_some() {
                    timer.as_mut().reset(expiry(reply).into());
                }
            }
            while timer.as_mut().poll(cx).is_ready() {
                let now = Instant::now();
                if now < expiry(reply) {
                    timer.as_mut().reset(next_look(reply).into());
                } else if reply.done_at().is_some() {
                    return Poll::Ready(Ok(false));
                } else if now >= deadline {
                    return Poll::Ready(Err(too_slow(timeouts.request)));
                } else {
                    let message = format!("the stream fell silent for {:?}", timeouts.silence);
                    return Poll::Ready(Err(Failure::new(Cause::Timeout, message)));
                }
            }
            Poll::Pending
        })
        .await?;
        let at = connection.wire.arrived();
        self.idle = ended_cleanly.then_some(connection);
        reply.finish(at)
    }

    async fn fetch(&mut self, path: &str, body: Option<&Body>) -> Result<Bytes, Failure> {
        let limit = self.server.timeouts().request;
        let whole = async {
            let (connection, response) = self
                .begin(path, &[], body, &mut Attempts::default())
                .await?;
            self.collect(connection, response.into_body(), BODY_LIMIT)
                .await
        };
        let result = timeout(limit, whole)
            .await
            .unwrap_or_else(|_| Err(too_slow(limit)));
        result.map_err(|failure| self.server.redact(failure))
    }

    /// Sends a request, and waits for the head of a successful reply.
    async fn begin(
        &mut self,
        path: &str,
        headers: &[(HeaderName, HeaderValue)],
        body: Option<&Body>,
        attempts: &mut Attempts,
    ) -> Result<(Connection, Response<Incoming>), Failure> {
        let (connection, response) = loop {
            let request = self.server.request(path, headers, body)?;
            let (mut connection, kept) = self.take_connection().await?;
            // Stands in if the reply never comes, or the request never leaves.
            let first_try = attempts.sent.is_none();
            attempts.sent.get_or_insert_with(Instant::now);
            let response = connection.send(request).await;
            if first_try {
                attempts.sent = connection.wire.sent().or(attempts.sent);
            }
            match response {
                Ok(response) => break (connection, response),
                Err(_) if kept && !connection.wire.answered() => attempts.retried = true,
                Err(error) if error.is_parse() => {
                    return Err(Failure::from_error(Cause::Malformed, &error));
                }
                Err(error) => return Err(Failure::from_error(Cause::Disconnected, &error)),
            }
        };
        let status = response.status();
        if status.is_success() {
            return Ok((connection, response));
        }
        let body = self.collect(connection, response.into_body(), ERROR_BODY_LIMIT);
        let cause = Cause::Status(status.as_u16());
        Err(match body.await {
            Ok(body) if !body.is_empty() => Failure::from_body(cause, &body),
            _ => Failure::new(cause, status.to_string()),
        })
    }

    /// A connection, and whether it had been kept from before.
    async fn take_connection(&mut self) -> Result<(Connection, bool), Failure> {
        if let Some(mut connection) = self.idle.take()
            && connection.is_idle().await
        {
            return Ok((connection, true));
        }
        Ok((Box::pin(Connection::open(&self.server)).await?, false))
    }

    async fn collect(
        &mut self,
        mut connection: Connection,
        mut body: Incoming,
        limit: usize,
    ) -> Result<Bytes, Failure> {
        let mut whole = Vec::new();
        while let Some(data) = poll_fn(|cx| poll_data(&mut connection, &mut body, cx)).await? {
            whole.extend_from_slice(&data);
            if whole.len() > limit {
                let message = format!("the reply is larger than {} MiB", limit >> 20);
                return Err(Failure::new(Cause::Malformed, message));
            }
        }
        self.idle = Some(connection);
        Ok(whole.into())
    }
}

/// The next bytes of a body, or none at its end. Trailers come as no bytes.
fn poll_data(
    connection: &mut Connection,
    body: &mut Incoming,
    cx: &mut Context<'_>,
) -> Poll<Result<Option<Bytes>, Failure>> {
    let frame = connection.drive(cx, |cx| Pin::new(&mut *body).poll_frame(cx));
    frame.map(|frame| match frame {
        Some(Ok(frame)) => Ok(Some(frame.into_data().unwrap_or_default())),
        Some(Err(error)) => Err(Failure::from_error(Cause::CutShort, &error)),
        None => Ok(None),
    })
}

/// `start + limit`, where any limit beyond a year means never.
fn after(start: Instant, limit: Duration) -> Instant {
    start + limit.min(Duration::from_secs(365 * 24 * 3600))
}

fn too_slow(limit: Duration) -> Failure {
    Failure::new(Cause::Timeout, format!("no complete reply in {limit:?}"))
}

/// Runs one future on a runtime of its own, for callers that have none.
pub fn blocking<T>(future: impl Future<Output = T>) -> io::Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    Ok(builder.enable_all().build()?.block_on(future))
}
