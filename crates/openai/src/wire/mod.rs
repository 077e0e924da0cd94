//! One HTTP/1.1 connection, driven by the task that uses it.

mod receive;
mod socket;

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;

use crate::{Body, Cause, Failure, Server};
pub(crate) use socket::Wire;
use socket::{Socket, Transport};

/// The address that answered and the TLS settings: found once, and used by every connection.
pub(crate) struct Route {
    address: SocketAddr,
    tls: Option<TlsConnector>,
}

pub(crate) struct Connection {
    sender: http1::SendRequest<Body>,
    /// Gone once the connection has closed.
    driver: Option<Box<http1::Connection<TokioIo<Transport>, Body>>>,
    pub(crate) wire: Wire,
}

impl Connection {
    pub(crate) async fn open(server: &Server) -> Result<Self, Failure> {
        let limit = server.timeouts().connect;
        let error = match tokio::time::timeout(limit, Self::handshake(server)).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer in {limit:?}"),
        };
        let message = format!("cannot connect to {}: {error}", server.url());
        Err(Failure::new(Cause::Connect, message))
    }

    async fn handshake(server: &Server) -> io::Result<Self> {
        let (stream, route) = dial(server).await?;
        stream.set_nodelay(true)?;
        let wire = Wire::new(stream);
        let transport = match &route.tls {
            None => Transport::Plain(Socket::of(&wire)),
            Some(tls) => {
                let name = ServerName::try_from(server.address().0.to_owned());
                let name = name.map_err(io::Error::other)?;
                let mut hello = Box::pin(tls.connect(name, Socket::of(&wire)));
                let stream = poll_fn(|cx| wire.drive(cx, |cx| hello.as_mut().poll(cx))).await?;
                Transport::Tls(Box::new(stream))
            }
        };
        let (sender, driver) = http1::handshake(TokioIo::new(transport))
            .await
            .map_err(io::Error::other)?;
        Ok(Self {
            sender,
            driver: Some(Box::new(driver)),
            wire,
        })
    }

    /// Polls hyper's state machine and then `step`, until `step` is ready or the socket is not.
    pub(crate) fn drive<T>(
        &mut self,
        cx: &mut Context<'_>,
        mut step: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        self.wire.drive(cx, |cx| {
            // Its error, if any, also reaches the request or the body that `step` polls.
            if (self.driver.as_mut()).is_some_and(|driver| Pin::new(driver).poll(cx).is_ready()) {
                self.driver = None;
            }
            step(cx)
        })
    }

    /// Whether a request can go out now: nothing is left of the last, and no close has been seen.
    pub(crate) async fn is_idle(&mut self) -> bool {
        let _ = poll_fn(|cx| Poll::Ready(self.drive(cx, |_| Poll::<()>::Pending))).await;
        self.driver.is_some() && self.sender.is_ready()
    }

    pub(crate) async fn send(
        &mut self,
        request: Request<Body>,
    ) -> hyper::Result<Response<Incoming>> {
        self.wire.begin_request();
        let mut response = Box::pin(self.sender.send_request(request));
        poll_fn(|cx| self.drive(cx, |cx| response.as_mut().poll(cx))).await
    }
}

async fn dial(server: &Server) -> io::Result<(TcpStream, &Route)> {
    if let Some(route) = server.route().get() {
        return Ok((TcpStream::connect(route.address).await?, route));
    }
    let mut error = io::Error::other("the name has no address");
    for address in lookup_host(server.address()).await? {
        match TcpStream::connect(address).await {
            Ok(stream) => {
                let tls = server.is_tls().then(system_tls).transpose();
                let tls = tls.map_err(io::Error::other)?;
                return Ok((
                    stream,
                    server.route().get_or_init(|| Route { address, tls }),
                ));
            }
            Err(refused) => error = refused,
        }
    }
    Err(error)
}

fn system_tls() -> Result<TlsConnector, rustls::Error> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but its successor takes minutes to build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_platform_verifier()?
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
