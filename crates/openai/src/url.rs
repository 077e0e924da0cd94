//! Taking a server's URL apart, and following a redirect from it.

use std::fmt;
use std::net::IpAddr;

use hyper::Uri;

/// The scheme, host and port of a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub tls: bool,
    /// The host and port as they were written.
    pub authority: String,
    /// In lower case, and without the brackets of an IPv6 address.
    pub host: String,
    pub port: u16,
}

/// An HTTP or HTTPS URL.
#[derive(Clone, Debug)]
pub(crate) struct Url {
    pub origin: Origin,
    pub path: String,
    pub query: Option<String>,
}

impl Url {
    /// An error is what follows "the URL" in a sentence, and never repeats the URL.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let uri: Uri = text.trim().parse().map_err(|_| "is not a URL")?;
        let tls = match uri.scheme_str() {
            Some("http") => false,
            Some("https") => true,
            _ => return Err("starts with neither http:// nor https://"),
        };
        let authority = uri.authority().filter(|found| !found.host().is_empty());
        let authority = authority.ok_or("names no host")?;
        if authority.as_str().contains('@') {
            return Err("holds a password, which belongs in a header");
        }
        let port = match authority.port_u16() {
            Some(port) => port,
            None if authority.as_str() != authority.host() => {
                return Err("has a port that is not from 0 to 65535");
            }
            None if tls => 443,
            None => 80,
        };
        Ok(Self {
            origin: Origin {
                tls,
                authority: authority.to_string(),
                host: authority.host().trim_matches(['[', ']']).to_lowercase(),
                port,
            },
            path: uri.path().to_owned(),
            query: uri.query().filter(|it| !it.is_empty()).map(String::from),
        })
    }

    /// Where the `Location` of a reply to this URL points.
    pub fn join(&self, location: &str) -> Result<Self, &'static str> {
        let origin = &self.origin;
        let has_scheme = (location.split(['/', '?']).next()).is_some_and(|it| it.ends_with(':'));
        Self::parse(&match location.as_bytes() {
            _ if has_scheme => location.to_owned(),
            [b'/', b'/', ..] => format!("{}:{location}", origin.scheme()),
            [b'/', ..] => format!("{origin}{location}"),
            [b'?', ..] => format!("{origin}{}{location}", self.path),
            _ => {
                let (folder, _) = self.path.rsplit_once('/').unwrap_or_default();
                format!("{origin}{folder}/{location}")
            }
        })
    }

    /// The path with the query.
    pub fn target(&self) -> String {
        match &self.query {
            Some(query) => format!("{}?{query}", self.path),
            None => self.path.clone(),
        }
    }
}

impl Origin {
    fn scheme(&self) -> &'static str {
        if self.tls { "https" } else { "http" }
    }

    /// `host:port`, with the port even if it is the usual one.
    pub fn address(&self) -> String {
        match self.host.contains(':') {
            true => format!("[{}]:{}", self.host, self.port),
            false => format!("{}:{}", self.host, self.port),
        }
    }

    /// Whether it names this machine.
    pub fn is_loopback(&self) -> bool {
        match self.host.parse::<IpAddr>() {
            Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
            Err(_) => self.host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        }
    }

    /// Whether a key that was meant for this origin may go to `other`: it is the same, or the same
    /// host's HTTPS in place of its HTTP.
    pub fn shares_keys_with(&self, other: &Self) -> bool {
        let (from, to) = ((self.tls, self.port), (other.tls, other.port));
        self.host == other.host && (from == to || (from, to) == ((false, 80), (true, 443)))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme(), self.authority)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_read_against_its_url() {
        let base = Url::parse("https://a.example/v1/chat?x=1").unwrap();
        for (location, whole) in [
            ("http://b.example:81/p", "http://b.example:81/p"),
            ("//b.example/p", "https://b.example/p"),
            ("/p?to=http://c", "https://a.example/p?to=http://c"),
            ("p", "https://a.example/v1/p"),
            ("?y=2", "https://a.example/v1/chat?y=2"),
        ] {
            let url = base.join(location).unwrap();
            assert_eq!(format!("{}{}", url.origin, url.target()), whole);
        }
        assert!(base.join("ftp://b.example/").is_err());
    }

    #[test]
    fn keys_stay_with_their_host_and_port() {
        let origin = |url| Url::parse(url).unwrap().origin;
        let shares = |from, to| origin(from).shares_keys_with(&origin(to));
        assert!(shares("http://a.example", "https://A.example"));
        assert!(shares("https://a.example", "https://a.example:443"));
        assert!(!shares("https://a.example", "https://b.a.example"));
        assert!(!shares("http://a.example:1", "http://a.example:2"));
        assert!(!shares("https://a.example", "http://a.example"));
    }
}
