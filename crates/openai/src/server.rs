//! Where requests go, and what every one of them carries.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, USER_AGENT};
use hyper::header::{HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING};
use hyper::{Method, Request, Uri};
use serde::{Deserialize, Serialize};

use crate::wire::Route;
use crate::{Body, Cause, Failure};

/// One of the two generation APIs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Api {
    /// `/v1/completions`.
    #[default]
    Completions,
    /// `/v1/chat/completions`.
    Chat,
}

impl Api {
    /// Its usual path.
    pub fn path(self) -> &'static str {
        match self {
            Self::Completions => "/v1/completions",
            Self::Chat => "/v1/chat/completions",
        }
    }
}

/// How long a request may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timeouts {
    /// To open a connection, with its TLS handshake.
    pub connect: Duration,
    /// From sending a request to the end of its reply.
    pub request: Duration,
    /// Between two outputs of a stream. The wait for the first is bounded by `request` alone,
    /// because a queue in the server can rightly be long.
    pub silence: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            connect: Duration::from_secs(30),
            request: Duration::from_secs(6 * 3600),
            silence: Duration::from_secs(900),
        }
    }
}

/// A URL, key or header that can't be used. It never repeats a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadServer {
    /// The base URL.
    #[error("the server's URL {0}; write it as http://HOST:PORT or https://HOST")]
    Url(&'static str),
    /// The name of a header.
    #[error("a header name may hold only letters, digits and hyphens; write NAME=VALUE")]
    HeaderName,
    /// The value of the named header.
    #[error("the value of the header {0} holds a line break or another control character")]
    HeaderValue(String),
    /// A header that decides how the body is framed.
    #[error("the header {0} is set for each request and can't be given")]
    Framing(String),
}

/// An OpenAI-compatible server. Clones are cheap, and share the resolved address.
#[derive(Clone)]
pub struct Server(Arc<Settings>);

#[derive(Clone)]
struct Settings {
    url: String,
    /// What comes before `/v1` in every path.
    prefix: String,
    host: String,
    port: u16,
    tls: bool,
    headers: HeaderMap,
    timeouts: Timeouts,
    route: Arc<OnceLock<Route>>,
}

impl Server {
    /// The server at a base URL, with or without its `/v1`.
    pub fn new(base_url: &str) -> Result<Self, BadServer> {
        let uri: Uri = (base_url.trim().parse()).map_err(|_| BadServer::Url("is not a URL"))?;
        let (scheme, tls) = match uri.scheme_str() {
            Some("http") => ("http", false),
            Some("https") => ("https", true),
            _ => return Err(BadServer::Url("starts with neither http:// nor https://")),
        };
        let authority = uri.authority().filter(|found| !found.host().is_empty());
        let authority = authority.ok_or(BadServer::Url("names no host"))?;
        if authority.as_str().contains('@') {
            return Err(BadServer::Url(
                "holds a password, which belongs in a header",
            ));
        }
        if uri.query().is_some() {
            return Err(BadServer::Url("has a query, which belongs in the endpoint"));
        }
        let port = match authority.port_u16() {
            Some(port) => port,
            None if authority.as_str() != authority.host() => {
                return Err(BadServer::Url("has a port that is not from 0 to 65535"));
            }
            None if tls => 443,
            None => 80,
        };
        let path = uri.path().trim_end_matches('/');
        let prefix = path.strip_suffix("/v1").unwrap_or(path);
        let agent = concat!("infersweep/", env!("CARGO_PKG_VERSION"));
        let host = HeaderValue::from_str(authority.as_str());
        let headers = HeaderMap::from_iter([
            (HOST, host.map_err(|_| BadServer::Url("is not a URL"))?),
            (USER_AGENT, HeaderValue::from_static(agent)),
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        ]);
        Ok(Self(Arc::new(Settings {
            url: format!("{scheme}://{authority}{prefix}"),
            prefix: prefix.to_owned(),
            host: authority.host().trim_matches(['[', ']']).to_owned(),
            port,
            tls,
            headers,
            timeouts: Timeouts::default(),
            route: Arc::default(),
        })))
    }

    /// Sends `key` as a bearer token.
    pub fn with_api_key(self, key: &str) -> Result<Self, BadServer> {
        self.with_header(AUTHORIZATION.as_str(), &format!("Bearer {}", key.trim()))
    }

    /// Sends a header with every request, in place of any of that name.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self, BadServer> {
        let name = HeaderName::try_from(name.trim()).map_err(|_| BadServer::HeaderName)?;
        if name == CONTENT_LENGTH || name == TRANSFER_ENCODING {
            return Err(BadServer::Framing(name.to_string()));
        }
        let mut value = HeaderValue::from_str(value.trim())
            .map_err(|_| BadServer::HeaderValue(name.to_string()))?;
        value.set_sensitive(true);
        Arc::make_mut(&mut self.0).headers.insert(name, value);
        Ok(self)
    }

    /// Replaces the default limits.
    #[must_use]
    pub fn with_timeouts(mut self, timeouts: Timeouts) -> Self {
        Arc::make_mut(&mut self.0).timeouts = timeouts;
        self
    }

    /// The same server, with another limit on a whole request.
    #[must_use]
    pub fn within(&self, request: Duration) -> Self {
        self.clone().with_timeouts(Timeouts {
            request,
            ..self.timeouts()
        })
    }

    /// The base URL, without `/v1`.
    pub fn url(&self) -> &str {
        &self.0.url
    }

    /// The limits in force.
    pub fn timeouts(&self) -> Timeouts {
        self.0.timeouts
    }

    pub(crate) fn address(&self) -> (&str, u16) {
        (&self.0.host, self.0.port)
    }

    pub(crate) fn is_tls(&self) -> bool {
        self.0.tls
    }

    /// The way that the first connection took.
    pub(crate) fn route(&self) -> &OnceLock<Route> {
        &self.0.route
    }

    /// A POST of `body`, or a GET if there is none.
    pub(crate) fn request(
        &self,
        path: &str,
        headers: &[(HeaderName, HeaderValue)],
        body: Option<&Body>,
    ) -> Result<Request<Body>, Failure> {
        let mut request = Request::new(body.cloned().unwrap_or_default());
        if body.is_some() {
            *request.method_mut() = Method::POST;
        }
        let path = format!("{}/{}", self.0.prefix, path.trim_start_matches('/'));
        *request.uri_mut() = Uri::try_from(path)
            .map_err(|error| Failure::new(Cause::Connect, format!("bad path: {error}")))?;
        request.headers_mut().clone_from(&self.0.headers);
        request.headers_mut().extend(headers.iter().cloned());
        Ok(request)
    }

    /// Servers repeat a refused key in their errors, and those reach logs and results.
    pub(crate) fn redact(&self, mut failure: Failure) -> Failure {
        let secrets = self.0.headers.values().filter(|value| value.is_sensitive());
        for secret in secrets.filter_map(|value| value.to_str().ok()?.rsplit(' ').next()) {
            // A shorter value is no secret, and would match ordinary words.
            if secret.len() >= 6 {
                failure.message = failure.message.replace(secret, "[hidden]");
            }
        }
        failure
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.0.url).finish()
    }
}
