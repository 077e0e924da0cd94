//! Which proxy a connection goes through, and the tunnel through it.

use std::io;

use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::url::{Origin, Url};

const MOST_HEAD_BYTES: usize = 16 << 10;

/// The proxies of `HTTPS_PROXY`, `HTTP_PROXY` and `ALL_PROXY`, and the hosts of `NO_PROXY`.
#[derive(Debug)]
pub struct Proxies {
    matcher: Matcher,
    no_proxy: String,
}

/// An HTTP proxy.
#[derive(Clone)]
pub(crate) struct Proxy {
    pub origin: Origin,
    pub authorization: Option<HeaderValue>,
}

impl Proxies {
    /// From this process's variables, in upper or lower case.
    pub fn from_env() -> Self {
        let no_proxy = std::env::var("NO_PROXY").or_else(|_| std::env::var("no_proxy"));
        Self {
            matcher: Matcher::from_env(),
            no_proxy: no_proxy.unwrap_or_default(),
        }
    }

    /// One proxy for every host but those in `no_proxy`, a list as in `NO_PROXY`.
    pub fn all(proxy: &str, no_proxy: &str) -> Self {
        Self {
            matcher: Matcher::builder().all(proxy).no(no_proxy).build(),
            no_proxy: no_proxy.to_owned(),
        }
    }

    /// The matcher knows no ports, and takes `*` to stand for names alone.
    fn is_exempt(&self, origin: &Origin) -> bool {
        let address = origin.address();
        let mut entries = self.no_proxy.split(',').map(str::trim);
        entries.any(|entry| entry == "*" || entry.eq_ignore_ascii_case(&address))
    }

    /// An error is the scheme of a proxy that can't be used.
    pub(crate) fn to_reach(&self, origin: &Origin) -> Result<Option<Proxy>, String> {
        let uri = origin.to_string().parse().ok();
        let found = uri.and_then(|uri| self.matcher.intercept(&uri));
        let Some(found) = found.filter(|_| !origin.is_loopback() && !self.is_exempt(origin)) else {
            return Ok(None);
        };
        match Url::parse(&found.uri().to_string()) {
            Ok(Url { origin, .. }) if !origin.tls => Ok(Some(Proxy {
                origin,
                authorization: found.basic_auth().cloned(),
            })),
            _ => Err(found.uri().scheme_str().unwrap_or_default().to_owned()),
        }
    }
}

impl Proxy {
    /// Makes a fresh connection to the proxy lead to `to`.
    pub(crate) async fn tunnel(&self, stream: &mut TcpStream, to: &Origin) -> io::Result<()> {
        let address = to.address();
        let mut request = format!("CONNECT {address} HTTP/1.1\r\nhost: {address}\r\n");
        if let Some(login) = self.authorization.as_ref().and_then(|it| it.to_str().ok()) {
            request += &format!("proxy-authorization: {login}\r\n");
        }
        stream.write_all((request + "\r\n").as_bytes()).await?;

        // In TLS the client speaks first, so nothing follows the head.
        let mut head = Vec::new();
        while head.len() < MOST_HEAD_BYTES && stream.read_buf(&mut head).await? > 0 {
            let mut headers = [httparse::EMPTY_HEADER; 100];
            let mut reply = httparse::Response::new(&mut headers);
            if reply.parse(&head).map_err(io::Error::other)?.is_complete() {
                return match reply.code.unwrap_or_default() {
                    200..300 => Ok(()),
                    status => Err(io::Error::other(format!(
                        "it answered with status {status}"
                    ))),
                };
            }
        }
        Err(io::Error::other("it gave no answer"))
    }
}
