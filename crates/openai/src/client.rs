//! Requests over one kept-alive connection.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use hyper::header::{HeaderName, HeaderValue, LOCATION, RETRY_AFTER};
use hyper::http::response::Parts;
use serde::Deserialize;
use serde_json::Value;
use tokio::task::unconstrained;
use tokio::time::{sleep_until, timeout};

use crate::destination::Destination;
use crate::server::Endpoint;
use crate::wire::{Connection, Unanswered, Wire};
use crate::{Body, Cause, Failure, Reply, Server, Timeouts};

const BODY_LIMIT: usize = 64 << 20;
const ERROR_BODY_LIMIT: usize = 1 << 20;
const MOST_REDIRECTS: u32 = 5;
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
    /// The tokens of prompt and reply together that a request may have, if the server says.
    #[serde(skip)]
    pub context: Option<u32>,
}

impl Model {
    fn of_entry(entry: &Value) -> Result<Self, serde_json::Error> {
        // vLLM's and SGLang's, Dynamo's, and llama.cpp's.
        let places = ["/max_model_len", "/context_window", "/meta/n_ctx"];
        let mut contexts = places.iter().filter_map(|it| entry.pointer(it)?.as_u64());
        Ok(Self {
            context: contexts
                .find(|it| *it > 0)
                .and_then(|it| it.try_into().ok()),
            ..Self::deserialize(entry)?
        })
    }

    /// Whether `infersweep sim` serves it, so that nothing measured says anything of real hardware.
    pub fn is_simulated(&self) -> bool {
        self.owned_by.as_deref() == Some("infersweep-sim")
    }
}

/// Generated output that has just been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Heard {
    /// How long it waited for this process, if the kernel tells.
    pub lag: Option<Duration>,
    /// The time since the stream's last output, if it had any.
    pub gap: Option<Duration>,
}

/// One connection to a server, opened when first needed and kept alive.
///
/// If the server closes a kept connection without a byte of reply, the request is sent once more.
/// A redirect is followed and remembered, and a request's times count from where it ends.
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
        let destination = self.server.likely_destination();
        let (connection, _) = self.take_connection(&destination).await?;
        self.idle = Some(connection);
        Ok(())
    }

    /// Learns where `path` is redirected to, so that no timed request has to. It sends a GET, which
    /// generates nothing, and whatever the server then answers is no failure.
    pub async fn resolve_redirects(&mut self, path: &str) {
        let _ = self.get(path).await;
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
            data: Vec<Value>,
        }
        let list = serde_json::from_slice::<List>(&self.get("/v1/models").await?);
        let models = list.and_then(|list| list.data.iter().map(Model::of_entry).collect());
        models.map_err(|error| {
            let message = format!("/v1/models is not a list of models: {error}");
            Failure::new(Cause::Malformed, message)
        })
    }

    /// Posts a request for a stream and times it into `reply`, whose buffers are used again.
    ///
    /// `heard` is called whenever generated output is read. After a failure `reply` holds what had
    /// come by then.
    pub async fn stream(
        &mut self,
        path: &str,
        headers: &[(HeaderName, HeaderValue)],
        body: &Body,
        reply: &mut Reply,
        heard: impl FnMut(Heard),
    ) -> Result<(), Failure> {
        reply.clear();
        let limit = self.server.timeouts().request;
        let deadline = after(Instant::now(), limit);
        let mut attempts = Attempts::default();
        // Boxed, so that thousands of running streams don't each keep its state.
        let begin = Box::pin(async {
            let begin = self.begin(path, headers, Some(body), &mut attempts);
            let begun = timeout(limit, begin).await;
            let (connection, head) = begun.unwrap_or_else(|_| Err(too_slow(limit)))?;
            reply.first_byte = Some(connection.wire.arrived());
            reply.simulated = head.headers.contains_key("x-simulated");
            Ok(connection)
        });
        let begun = begin.await;
        reply.sent = attempts.sent;
        reply.retried = attempts.retried;
        let mut connection = begun.map_err(|failure| self.server.redact(failure))?;
        let timeouts = self.server.timeouts();
        let read = read_stream(&mut connection, timeouts, deadline, reply, heard).await;
        let result = read.and_then(|()| reply.finish(connection.wire.arrived()));
        self.idle = result.is_ok().then_some(connection);
        result.map_err(|failure| self.server.redact(failure))
    }

    async fn fetch(&mut self, path: &str, body: Option<&Body>) -> Result<Bytes, Failure> {
        let limit = self.server.timeouts().request;
        let whole = async {
            let (connection, _) = self
                .begin(path, &[], body, &mut Attempts::default())
                .await?;
            self.collect(connection, BODY_LIMIT).await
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
    ) -> Result<(Connection, Parts), Failure> {
        let mut endpoint = self.server.endpoint(path);
        let (mut redirects, mut was_found_elsewhere) = (0, false);
        let (connection, response) = loop {
            let (connection, response) = self.exchange(&endpoint, headers, body, attempts).await?;
            let status = response.status.as_u16();
            let location = response.headers.get(LOCATION);
            let location = location.and_then(|location| location.to_str().ok());
            let (301 | 302 | 307 | 308, Some(location)) = (status, location) else {
                break (connection, response);
            };
            redirects += 1;
            was_found_elsewhere |= status == 302;
            let next = match redirects > MOST_REDIRECTS {
                true => Err(format!("it redirects more than {MOST_REDIRECTS} times")),
                false => self.server.follow(&endpoint, location),
            };
            endpoint = next.map_err(|why| Failure::new(Cause::Status(status), why))?;
            // Only to keep the connection.
            let _ = timeout(LINGER, self.collect(connection, ERROR_BODY_LIMIT)).await;
            attempts.sent = None;
        };
        let status = response.status;
        // A gateway may send every GET to its login page, which says nothing of where a POST goes.
        let is_a_page = body.is_none() && was_found_elsewhere && status.is_success();
        if redirects > 0 && !is_a_page {
            self.server.remember(path, endpoint);
        }
        if status.is_success() {
            return Ok((connection, response));
        }
        let body = self.collect(connection, ERROR_BODY_LIMIT);
        let cause = Cause::Status(status.as_u16());
        let mut failure = match body.await {
            Ok(body) if !body.is_empty() => Failure::from_body(cause, &body),
            _ => Failure::new(cause, status.to_string()),
        };
        failure.retry_after = retry_after(&response);
        Err(failure)
    }

    /// Sends a request to one endpoint, and waits for the head of any reply.
    async fn exchange(
        &mut self,
        endpoint: &Endpoint,
        headers: &[(HeaderName, HeaderValue)],
        body: Option<&Body>,
        attempts: &mut Attempts,
    ) -> Result<(Connection, Parts), Failure> {
        loop {
            let request = self.server.request(endpoint, headers, body)?;
            let (mut connection, kept) = self.take_connection(&endpoint.destination).await?;
            // Stands in if the reply never comes, or the request never leaves.
            let first_try = attempts.sent.is_none();
            attempts.sent.get_or_insert_with(Instant::now);
            let response = connection.send(request).await;
            if first_try {
                attempts.sent = connection.wire.sent().or(attempts.sent);
            }
            match response {
                Ok(response) => return Ok((connection, response)),
                Err(Unanswered { silent: true, .. }) if kept => attempts.retried = true,
                Err(Unanswered { failure, .. }) => return Err(failure),
            }
        }
    }

    /// A connection, and whether it had been kept from before.
    async fn take_connection(
        &mut self,
        to: &Arc<Destination>,
    ) -> Result<(Connection, bool), Failure> {
        if let Some(mut connection) = self.idle.take()
            && connection.to.origin == to.origin
            && connection.is_idle()
        {
            return Ok((connection, true));
        }
        let limit = self.server.timeouts().connect;
        Ok((Box::pin(Connection::open(to, limit)).await?, false))
    }

    async fn collect(
        &mut self,
        mut connection: Connection,
        limit: usize,
    ) -> Result<Bytes, Failure> {
        let mut whole = Vec::new();
        let mut keep = |data: &[u8], _: &Wire| {
            whole.extend_from_slice(data);
            if whole.len() > limit {
                let message = format!("the reply is larger than {} MiB", limit >> 20);
                return Err(Failure::new(Cause::Malformed, message));
            }
            Ok(())
        };
        poll_fn(|cx| connection.poll_body(cx, &mut keep)).await?;
        self.idle = Some(connection);
        Ok(whole.into())
    }
}

/// Reads a body into `reply` until it ends or a limit passes. What follows `[DONE]` can't fail it.
async fn read_stream(
    connection: &mut Connection,
    timeouts: Timeouts,
    deadline: Instant,
    reply: &mut Reply,
    mut heard: impl FnMut(Heard),
) -> Result<(), Failure> {
    let expiry = move |reply: &Reply| match (reply.done_at(), reply.last_token) {
        (Some(done), _) => done + LINGER,
        (None, Some(last)) => deadline.min(after(last, timeouts.silence)),
        (None, None) => deadline,
    };
    // The timer is moved and polled only when it rings, which keeps it out of the cost of a token.
    let next_look = move |reply: &Reply| expiry(reply).min(after(Instant::now(), timeouts.silence));
    let mut timer = pin!(sleep_until(next_look(reply).into()));
    let mut timer_wakes = Waker::noop().clone();
    poll_fn(move |cx| {
        let body = connection.poll_body(cx, |data, wire| {
            let events = reply.events();
            reply.feed(data, wire.arrived())?;
            if reply.events() > events {
                heard(Heard {
                    lag: wire.lag(),
                    gap: reply.last_gap(),
                });
            }
            Ok(())
        });
        match (body, reply.done_at()) {
            (Poll::Ready(_), Some(_)) => return Poll::Ready(Ok(())),
            (Poll::Ready(result), None) => return Poll::Ready(result),
            (Poll::Pending, Some(_)) => timer.as_mut().reset(expiry(reply).into()),
            (Poll::Pending, None) if timer_wakes.will_wake(cx.waker()) && !timer.is_elapsed() => {
                return Poll::Pending;
            }
            (Poll::Pending, None) => {}
        }
        // Past a task's budget, tokio would return without giving the timer the waker.
        while pin!(unconstrained(timer.as_mut())).poll(cx).is_ready() {
            let now = Instant::now();
            if now < expiry(reply) {
                timer.as_mut().reset(next_look(reply).into());
            } else if reply.done_at().is_some() {
                return Poll::Ready(Ok(()));
            } else if now >= deadline {
                return Poll::Ready(Err(too_slow(timeouts.request)));
            } else {
                let message = format!("the stream fell silent for {:?}", timeouts.silence);
                return Poll::Ready(Err(Failure::new(Cause::Timeout, message)));
            }
        }
        timer_wakes.clone_from(cx.waker());
        Poll::Pending
    })
    .await
}

/// The wait that a reply asks for, in seconds or until a date.
fn retry_after(head: &Parts) -> Option<Duration> {
    let text = head.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => (httpdate::parse_http_date(text)
            .ok()?
            .duration_since(SystemTime::now()))
        .ok(),
    }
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
