//! HTTPS, with a certificate made for the test.

use std::io::Write;
use std::process::Command;
use std::sync::Arc;

use infersweep_openai::{Cause, Client, Server, blocking};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::scripted::{ask, ask_once, read_request, serve, whole};

const URL: &str = "INFERSWEEP_TEST_HTTPS_URL";

#[test]
#[ignore = "needs openssl"]
fn a_server_is_trusted_only_through_the_system_roots() {
    // The roots come from the environment, so the trusting client is a second run of this test.
    if let Ok(url) = std::env::var(URL) {
        let mut client = Client::new(Server::new(&url).unwrap());
        let twice = async { [ask(&mut client).await, ask(&mut client).await] };
        for (reply, result) in blocking(twice).unwrap() {
            assert_eq!(
                (result, &*reply.text(), reply.retried),
                (Ok(()), " a", false)
            );
        }
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let flags = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key -out cert";
    let made = Command::new("openssl")
        .args(flags.split_whitespace())
        .current_dir(&dir)
        .output();
    assert!(made.expect("this test needs openssl").status.success());
    let certificate = dir.path().join("cert");
    let key = PrivateKeyDer::from_pem_file(dir.path().join("key")).unwrap();
    let chain = vec![CertificateDer::from_pem_file(&certificate).unwrap()];
    #[allow(deprecated, reason = "ring is the only provider that is built")]
    let config = Arc::new(
        ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    );
    let server = serve(move |_, socket| {
        let mut stream =
            StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
        while !read_request(&mut stream).0.is_empty() {
            stream.write_all(whole().as_bytes()).unwrap();
        }
    });
    let url = server.url().replace("http:", "https:");
    assert_eq!(
        ask_once(Server::new(&url).unwrap()).1.unwrap_err().cause,
        Cause::Connect
    );

    let mut again = Command::new(std::env::current_exe().unwrap());
    again
        .args(["--ignored", "tls::"])
        .env(URL, url)
        .env("SSL_CERT_FILE", certificate);
    let printed = String::from_utf8(again.output().unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}
