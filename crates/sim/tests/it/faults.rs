//! Faults on purpose.

use std::num::NonZeroU64;
use std::time::Duration;

use infersweep_sim::Ending;
use serde_json::json;

use crate::support::Server;

#[test]
fn an_error_comes_inside_a_stream_that_ends_well() {
    let server = Server::start(|settings| settings.faults.error_every = NonZeroU64::new(2));
    assert_eq!(server.stream("a", 6).read().sizes().len(), 6);
    let reply = server.stream("a", 6).read();
    assert_eq!(
        (reply.status, reply.whole, reply.sizes().len()),
        (200, true, 3)
    );
    assert_eq!(reply.last_event()["error"]["code"], 500);
    assert!(reply.body.ends_with("data: [DONE]\n\n"));
    let statuses = [(); 2].map(|()| {
        server
            .post("/v1/completions", &json!({"prompt": "a"}))
            .status
    });
    assert_eq!(statuses, [200, 500]);
}

#[test]
fn a_cut_leaves_half_a_stream() {
    let server = Server::start(|settings| settings.faults.cut_every = NonZeroU64::new(1));
    let reply = server.stream("a", 6).read();
    assert_eq!(
        (reply.status, reply.whole, reply.sizes().len()),
        (200, false, 3)
    );
    assert_eq!(
        server
            .post("/v1/completions", &json!({"prompt": "a"}))
            .status,
        0
    );
}

#[test]
fn every_third_request_is_rejected() {
    let server = Server::start(|settings| settings.faults.reject_every = NonZeroU64::new(3));
    let statuses = [(); 4].map(|()| server.stream("a", 1).read().status);
    assert_eq!(statuses, [200, 200, 503, 200]);
}

#[test]
fn a_stalled_server_stays_healthy_and_gives_no_token() {
    let server = Server::start(|settings| settings.faults.stall_after_requests = Some(1));
    assert_eq!(server.stream("a", 2).read().sizes(), [1, 1]);
    let stalled = server.stream("a", 2);
    std::thread::sleep(Duration::from_millis(100));
    assert_eq!(server.get("/health").status, 200);
    drop(server);
    assert_eq!(stalled.read().body, "");
}

#[test]
fn a_crash_ends_the_server() {
    let server = Server::start(|settings| settings.faults.crash_after_requests = Some(1));
    assert!(server.stream("a", 2).read().whole);
    assert!(!server.stream("a", 2).read().whole);
    assert_eq!(server.ending(), Ending::Crashed);
}

#[test]
fn a_slow_starter_answers_503() {
    let server = Server::start(|s| s.faults.startup_delay = Duration::from_secs(3600));
    assert_eq!(server.get("/health").status, 503);
    assert_eq!(server.stream("a", 1).read().status, 503);
}
