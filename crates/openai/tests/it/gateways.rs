//! URLs, redirects and proxies. Every host name here is reached only through a test's own proxy.

use std::io::Write;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant, SystemTime};

use infersweep_openai::{Api, BadServer, Cause, Client, Proxies, Server, blocking};

use crate::scripted::{ask_once, read_request, replay, serve, whole};

/// A server that answers the head of each request as `reply` says, and the heads that it saw.
fn recording(reply: impl Fn(&str) -> String + Send + 'static) -> (Server, Receiver<String>) {
    let (sender, heads) = channel();
    let server = serve(move |_, mut socket| {
        let (head, _) = read_request(&mut socket);
        let reply = reply(&head);
        sender.send(head).unwrap();
        socket.write_all(reply.as_bytes()).unwrap();
    });
    (server, heads)
}

fn redirect(location: &str) -> String {
    format!(
        "HTTP/1.1 307 X\r\nlocation: {location}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
    )
}

#[test]
fn a_url_may_have_its_endpoint_and_a_query() {
    let (server, heads) = recording(|_| whole());
    for (given, api, sent) in [
        ("/v1/?a=1", None, "/v1/chat/completions?a=1"),
        (
            "/x/v1/chat/completions",
            Some(Api::Chat),
            "/x/v1/chat/completions",
        ),
        (
            "/d/chat/completions?api-version=2",
            Some(Api::Chat),
            "/d/chat/completions?api-version=2",
        ),
        (
            "/v4/completions",
            Some(Api::Completions),
            "/v4/chat/completions",
        ),
    ] {
        let server = Server::new(&format!("{}{given}", server.url())).unwrap();
        assert_eq!((server.api(), server.url().contains('?')), (api, false));
        let mut client = Client::new(server);
        blocking(client.post(Api::Chat.path(), "{}"))
            .unwrap()
            .unwrap();
        let head = heads.recv().unwrap();
        assert!(head.starts_with(&format!("POST {sent} ")), "{head}");
    }
}

#[test]
fn a_key_in_the_query_is_hidden_in_errors() {
    let server = replay("HTTP/1.1 401 X\r\ncontent-length: 12\r\n\r\nbad s3cretly");
    let server = Server::new(&format!("{}?key=s3cretly", server.url())).unwrap();
    assert_eq!(ask_once(server).1.unwrap_err().message, "bad [hidden]");
}

#[test]
fn a_redirect_is_followed_once_and_is_in_no_latency() {
    let (sender, redirected) = channel();
    let (server, heads) = recording(move |head| match head.contains(" /pool/") {
        true => whole(),
        false => {
            sender.send(Instant::now()).unwrap();
            redirect("/pool/v1/completions")
        }
    });
    let server = server.with_api_key("s3cretly").unwrap();
    let (reply, result) = ask_once(server.clone());
    assert_eq!(result, Ok(()));
    assert!(reply.sent > redirected.recv().ok());
    assert_eq!(ask_once(server.clone()).1, Ok(()));
    let heads: Vec<_> = heads.try_iter().collect();
    assert!(heads.len() == 3 && heads.iter().all(|head| head.contains("s3cretly")));
    assert!(server.detours()[0].contains("/pool/v1/completions"));
}

#[test]
fn a_redirect_takes_no_key_to_another_server() {
    let (other, heads) = recording(|_| whole());
    let server = replay(redirect(&format!("{}/there", other.url())));
    let server = Server::new(&format!("{}?key=s3cretly", server.url())).unwrap();
    let server = server.with_header("api-key", "s3cretly").unwrap();
    blocking(Client::new(server.clone()).resolve_redirects("/v1/completions")).unwrap();
    assert_eq!(ask_once(server.clone()).1, Ok(()));
    let heads: Vec<_> = heads.try_iter().collect();
    assert!(heads[1].starts_with("POST /there ") && !heads.concat().contains("s3cretly"));
    assert!(server.detours()[0].ends_with("without the key and headers"));
}

#[test]
fn a_login_page_for_browsers_gets_no_request() {
    let (server, heads) = recording(|head| match head.starts_with("GET /v1/") {
        true => redirect("/login").replace("307", "302"),
        false => whole(),
    });
    blocking(Client::new(server.clone()).resolve_redirects("/v1/completions")).unwrap();
    assert_eq!(ask_once(server.clone()).1, Ok(()));
    let last = heads.try_iter().last().unwrap();
    assert!(last.starts_with("POST /v1/completions ") && server.detours().is_empty());
}

#[test]
fn endless_redirects_fail() {
    let failure = ask_once(replay(redirect("/again"))).1.unwrap_err();
    assert_eq!(
        failure.to_string(),
        "http_307: it redirects more than 5 times"
    );
}

#[test]
fn a_proxy_gets_whole_urls_or_is_asked_for_a_tunnel() {
    let (proxy, heads) = recording(|head| match head.starts_with("CONNECT") {
        true => "HTTP/1.1 407 X\r\n\r\n".into(),
        false => whole(),
    });
    let login = proxy.url().replace("://", "://user:pass@");
    let through = |url| {
        let server = Server::new(url).unwrap().with_api_key("s3cretly").unwrap();
        server.with_proxies(Proxies::all(&login, "")).unwrap()
    };
    let server = through("http://model.invalid:8000");
    assert_eq!(ask_once(server.clone()).1, Ok(()));
    let head = heads.recv().unwrap();
    assert!(
        head.starts_with("POST http://model.invalid:8000/v1/completions "),
        "{head}"
    );
    assert!(
        head.contains("proxy-authorization: Basic dXNlcjpwYXNz"),
        "{head}"
    );
    assert!(server.detours()[0].contains(&format!("the proxy {};", proxy.url())));

    let failure = ask_once(through("https://model.invalid")).1.unwrap_err();
    assert_eq!(failure.cause, Cause::Connect);
    assert!(failure.message.contains("status 407") && !failure.message.contains("pass"));
    let head = heads.recv().unwrap();
    assert!(head.starts_with("CONNECT model.invalid:443 ") && !head.contains("s3cretly"));
}

#[test]
fn this_machine_and_the_hosts_of_no_proxy_are_reached_directly() {
    let with = |url, proxy| {
        let proxies = Proxies::all(proxy, ".inside.invalid, 192.0.2.0/24");
        Server::new(url).unwrap().with_proxies(proxies)
    };
    for url in [
        "http://localhost",
        "https://127.0.0.2",
        "http://[::1]:1",
        "http://a.inside.invalid",
        "http://192.0.2.7",
    ] {
        assert!(
            with(url, "proxy.invalid:1").unwrap().detours().is_empty(),
            "{url}"
        );
    }
    let socks = with("http://model.invalid", "socks5://proxy.invalid");
    assert_eq!(socks.unwrap_err(), BadServer::Proxy("socks5".into()));
}

#[test]
fn no_proxy_may_hold_a_star_or_a_port() {
    for (no_proxy, is_direct) in [
        ("*", true),
        ("a, 192.0.2.7:81", true),
        ("192.0.2.7:8", false),
    ] {
        let proxies = Proxies::all("proxy.invalid:1", no_proxy);
        let server = Server::new("http://192.0.2.7:81").unwrap();
        let detours = server.with_proxies(proxies).unwrap().detours();
        assert_eq!(detours.is_empty(), is_direct, "{no_proxy}");
    }
}

#[test]
fn a_refusal_tells_how_long_to_wait() {
    let wait = |value: &str| {
        let reply = format!("HTTP/1.1 429 X\r\nretry-after: {value}\r\ncontent-length: 0\r\n\r\n");
        ask_once(replay(reply)).1.unwrap_err().retry_after
    };
    assert_eq!(wait("2"), Some(Duration::from_secs(2)));
    assert_eq!((wait("soon"), wait("-1")), (None, None));
    let in_a_day = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400));
    assert!(wait(&in_a_day) > Some(Duration::from_secs(80_000)));
}
