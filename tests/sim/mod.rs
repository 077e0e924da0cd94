//! `infersweep sim`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Sim, infersweep, run, wait_until, write};

/// The whole reply, with its head. HTTP/1.0 needs no chunks.
fn ask(sim: &Sim, request_line: &str, body: &Value) -> String {
    let mut stream = TcpStream::connect(sim.url.trim_start_matches("http://")).unwrap();
    let body = body.to_string();
    let length = body.len();
    let request = format!("{request_line} HTTP/1.0\r\ncontent-length: {length}\r\n\r\n{body}");
    stream.write_all(request.as_bytes()).unwrap();
    let mut reply = String::new();
    let _ = stream.read_to_string(&mut reply);
    reply
}

#[test]
fn a_deployment_of_processes_answers_at_the_chosen_accuracy() {
    let dir = TempDir::new().unwrap();
    let line = |n| json!({"question": format!("Question {n}?"), "right": "yes", "wrong": "nay"});
    let lines: Vec<_> = (0..20).map(|n| line(n).to_string()).collect();
    let key = write(dir.path(), "key.jsonl", lines.join("\n"));
    let evals = ["--answer-key", key.to_str().unwrap(), "--accuracy", "0.85"];
    let frontend = Sim::start(&[&["--role", "frontend", "--workers", "2"], &evals[..]].concat());
    let _workers = ["prefill", "decode"]
        .map(|role| Sim::start(&["--role", role, "--frontend", &frontend.url, "--gpus", "4"]));
    wait_until("the frontend is ready", || {
        ask(&frontend, "GET /health", &Value::Null).contains("200 OK")
    });
    let right = (0..20).rev().filter(|n| {
        let body = json!({"prompt": format!("Question {n}? Answer:")});
        ask(&frontend, "POST /v1/completions", &body).contains(r#""text":"yes""#)
    });
    assert_eq!(right.count(), 17);
}

#[test]
fn it_exits_0_when_stopped_and_1_when_it_crashes() {
    let mut sim = Sim::start(&["--role", "idle"]);
    assert!(ask(&sim, "GET /health", &Value::Null).contains("200 OK"));
    kill_process(Pid::from_child(&sim.process.0), Signal::TERM).unwrap();
    assert_eq!(sim.process.0.wait().unwrap().code(), Some(0));

    let crash = ["sim", "--port", "0", "--crash-after-secs", "0"];
    run(Path::new("."), &crash).exits(1).says("simulated crash");
}

#[test]
#[cfg(target_os = "linux")]
fn simulators_that_share_a_port_each_get_some_connections() {
    let first = Sim::start(&["--share-port", "--model", "first"]);
    let port = first.url.rsplit(':').next().unwrap();
    let _second = Sim::start(&["--share-port", "--model", "second", "--port", port]);
    let replies = [(); 40].map(|()| ask(&first, "GET /v1/models", &Value::Null));
    assert!(replies.concat().contains("first") && replies.concat().contains("second"));
}

#[test]
fn a_flag_that_its_role_does_not_use_is_named() {
    let flags =
        "sim --port 0 --crash-after-secs 0.1 --role idle --accuracy 0.5 --workers 2 --max-batch 4";
    let mut command = infersweep(Path::new("."), &Vec::from_iter(flags.split(' ')));
    let said = String::from_utf8(command.output().unwrap().stderr).unwrap();
    for flag in ["--accuracy", "--workers", "--max-batch"] {
        assert!(said.contains(&format!("{flag} has no effect")), "{said}");
    }
    assert!(!said.contains("--gpus"), "{said}");
}

#[test]
fn what_it_cannot_do_is_refused_by_name() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let cases: [(&[&str], &str); 6] = [
        (
            &["--port", &port],
            &format!("cannot start on 127.0.0.1:{port}"),
        ),
        (&["--speed", "0"], "give a number from 0.001"),
        (&["--frontend", "nowhere"], "give HOST:PORT"),
        (&["--ttft-ms", "5"], "--itl-ms"),
        (
            &["--acceptance-length", "5", "--draft-tokens", "3"],
            "--draft-tokens + 1",
        ),
        (&["--answer-key", "absent.jsonl"], "absent.jsonl"),
    ];
    for (flags, message) in cases {
        let args = [&["sim", "--port", "0"], flags].concat();
        run(Path::new("."), &args).exits(2).says(message);
    }
}
