//! One file from a URL, checked and renamed into place.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use sha2::{Digest, Sha256};
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

const REDIRECTS: usize = 10;

/// Why a file could not be had.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A repository, revision or file name that can't be one.
    #[error("{name:?} is not a {what}")]
    Name {
        /// The name as given.
        name: String,
        /// What it should have been.
        what: &'static str,
    },
    /// Downloads are off, and the file at this URL is not cached.
    #[error("{0} is not in the cache, and HF_HUB_OFFLINE forbids downloading it")]
    Offline(String),
    /// The server has nothing at this URL.
    #[error("{0} does not exist; check the name and the revision")]
    NotFound(String),
    /// The server refused this URL. The hub does so for unknown repositories too.
    #[error(
        "access to {0} was refused; check the name, and if it is gated or private, accept its \
         terms and set HF_TOKEN"
    )]
    Denied(String),
    /// The transfer failed.
    #[error("cannot download {url}: {reason}")]
    Transfer {
        /// What was asked for.
        url: String,
        /// What went wrong.
        reason: String,
    },
    /// The bytes are not the expected ones. Nothing was kept.
    #[error("{url} has the SHA-256 {found}, but {expected} was expected")]
    Hash {
        /// What was asked for.
        url: String,
        /// The hash that the caller or the hub gave.
        expected: String,
        /// The hash of what came.
        found: String,
    },
    /// The cache can't be written.
    #[error("cannot write {}: {reason}; set HF_HOME to a folder that can be written", path.display())]
    Cache {
        /// The file in the cache.
        path: PathBuf,
        /// What went wrong.
        reason: io::Error,
    },
}

pub(crate) fn transfer(url: &str, reason: impl ToString) -> Error {
    let (url, reason) = (url.to_owned(), reason.to_string());
    Error::Transfer { url, reason }
}

/// A reply whose body is yet to be read.
pub(crate) struct Download {
    url: String,
    body: Body,
    /// What the hub says of a large file. Small ones have only git's hash, and TLS guards them.
    sha256: Option<String>,
}

impl Download {
    /// Follows redirects itself: the hub gives the hash on the first hop, and only it gets the token.
    pub(crate) fn begin(url: &str, token: Option<(&str, &str)>) -> Result<Self, Error> {
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but its successor takes minutes to build"
        )]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("infersweep/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_resolve(Some(Duration::from_secs(15)))
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_recv_response(Some(Duration::from_secs(120)))
            .timeout_recv_body(Some(Duration::from_secs(3600)));
        let agent: Agent = config.build().into();
        let mut next = url.to_owned();
        let mut sha256 = None;
        for _ in 0..REDIRECTS {
            let mut request = agent.get(&next);
            if let Some((hub, token)) = token
                && origin(&next) == origin(hub)
            {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            let response = request.call().map_err(|error| transfer(url, error))?;
            let etag = header(&response, "x-linked-etag").map(|etag| etag.trim_matches('"'));
            sha256 = sha256.or(etag.filter(|etag| etag.len() == 64).map(str::to_owned));
            match (response.status().as_u16(), header(&response, "location")) {
                (200, _) => {
                    let (url, body) = (url.to_owned(), response.into_body());
                    return Ok(Self { url, body, sha256 });
                }
                (300..=399, Some(to)) if to.starts_with('/') => {
                    next = format!("{}{to}", origin(&next))
                }
                (300..=399, Some(to)) => to.clone_into(&mut next),
                (401 | 403, _) => return Err(Error::Denied(url.to_owned())),
                (404, _) => return Err(Error::NotFound(url.to_owned())),
                _ => return Err(transfer(url, response.status())),
            }
        }
        Err(transfer(url, "too many redirects"))
    }

    pub(crate) fn save(self, path: &Path, sha256: Option<&str>) -> Result<(), Error> {
        static WRITERS: AtomicU64 = AtomicU64::new(0);
        let writer = WRITERS.fetch_add(1, Ordering::Relaxed);
        let partial = path.with_added_extension(format!("{}-{writer}.part", std::process::id()));
        let result = self.write(&partial, path, sha256);
        if result.is_err() {
            let _ = fs::remove_file(&partial);
        }
        result
    }

    fn write(self, partial: &Path, path: &Path, sha256: Option<&str>) -> Result<(), Error> {
        let Self { url, body, .. } = self;
        let cache = |reason| {
            let path = path.to_owned();
            Error::Cache { path, reason }
        };
        fs::create_dir_all(path.parent().unwrap_or(path)).map_err(cache)?;
        let mut file = fs::File::create(partial).map_err(cache)?;
        let mut reader = body.into_reader();
        let mut hash = Sha256::new();
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = reader
            .read(&mut buffer)
            .map_err(|error| transfer(&url, error))?
        {
            hash.update(&buffer[..count]);
            file.write_all(&buffer[..count]).map_err(cache)?;
        }
        let found = format!("{:x}", hash.finalize());
        if let Some(expected) = sha256.or(self.sha256.as_deref())
            && !expected.eq_ignore_ascii_case(&found)
        {
            let expected = expected.to_owned();
            return Err(Error::Hash {
                url,
                expected,
                found,
            });
        }
        file.sync_all()
            .and_then(|()| fs::rename(partial, path))
            .map_err(cache)
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The scheme, host and port.
fn origin(url: &str) -> &str {
    url.match_indices('/')
        .nth(2)
        .map_or(url, |(end, _)| &url[..end])
}

pub(crate) fn hash_of(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    io::copy(&mut fs::File::open(path)?, &mut hash)?;
    Ok(format!("{:x}", hash.finalize()))
}
