//! A replay against a real Dynamo frontend, with mockers behind it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::{Background, needed, read_json, run, shared, wait_until};

/// Whether a server on loopback answers `path` with 200.
fn answers(port: u16, path: &str) -> bool {
    let mut reply = String::new();
    let asked = TcpStream::connect(("127.0.0.1", port)).and_then(|mut stream| {
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut reply)
    });
    asked.is_ok() && reply.split(' ').nth(1) == Some("200")
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED, INFERSWEEP_DYNAMO_PYTHON, INFERSWEEP_MODEL, etcd and nats-server"]
fn a_replay_runs_against_dynamo() {
    let (dir, model) = (TempDir::new().unwrap(), needed("INFERSWEEP_MODEL"));
    let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [etcd, peer, nats, http] = listeners.map(|listener| listener.local_addr().unwrap().port());
    let url = |port| format!("http://127.0.0.1:{port}");
    // With etcd and NATS, unlike discovery through files, every listener stays on loopback.
    let start = |command: &mut Command, flags: String| {
        let hosts = ["SYSTEM", "TCP_RPC", "TCP_RESPONSE_STREAM"];
        command
            .args(flags.split_whitespace())
            .current_dir(dir.path())
            .envs(hosts.map(|name| (format!("DYN_{name}_HOST"), "127.0.0.1")))
            .env("HOME", dir.path())
            .env("ETCD_ENDPOINTS", url(etcd))
            .env("NATS_SERVER", format!("nats://127.0.0.1:{nats}"))
            .env("DYN_DISCOVERY_BACKEND", "etcd")
            .env("DYN_REQUEST_PLANE", "tcp")
            .env("DYN_EVENT_PLANE", "nats")
            .env("HF_HUB_OFFLINE", "1")
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Background(command.spawn().unwrap())
    };
    let (clients, peers) = (url(etcd), url(peer));
    let _etcd = start(
        &mut Command::new("etcd"),
        format!(
            "--listen-client-urls {clients} --advertise-client-urls {clients} --listen-peer-urls {peers}"
        ),
    );
    let _nats = start(
        &mut Command::new("nats-server"),
        format!("-a 127.0.0.1 -p {nats} -js -sd nats -l nats.log"),
    );
    wait_until("etcd and NATS are up", || {
        answers(etcd, "/health") && TcpStream::connect(("127.0.0.1", nats)).is_ok()
    });
    let python = || Command::new(needed("INFERSWEEP_DYNAMO_PYTHON"));
    let _frontend = start(
        &mut python(),
        format!("-m dynamo.frontend --http-host 127.0.0.1 --http-port {http}"),
    );
    let _mockers = ["prefill", "decode"].map(|mode| {
        start(
            python()
                .args(["-m", "dynamo.mocker", "--model-path"])
                .arg(&model),
            format!("--model-name smol --disaggregation-mode {mode} --speedup-ratio 10"),
        )
    });
    wait_until("Dynamo serves the model", || {
        answers(http, "/v1/models/smol/ready")
    });

    let (traces, url) = (shared("agentx"), url(http));
    let paths = [
        "--traces",
        traces.to_str().unwrap(),
        "--tokenizer",
        model.to_str().unwrap(),
    ];
    let flags = format!(
        "bench --base-url {url} --model smol --quick --plays 10 --max-concurrency 4 --think-scale 0 --result-dir out"
    );
    let args: Vec<_> = flags.split_whitespace().chain(paths).collect();
    run(dir.path(), &args).exits(0);

    let audit = &read_json(dir.path().join("out/profile_export_aiperf.json"))["infersweep"];
    let (requests, tokens) = (&audit["requests"], &audit["tokens"]);
    assert_eq!(
        (requests["sent"].as_u64(), requests["failed"].as_u64()),
        (Some(250), Some(0)),
        "{audit}"
    );
    assert_eq!(tokens["lengths_off"], false, "{audit}");
    let metrics = read_json(dir.path().join("out/server_metrics_export.json"));
    let input = &metrics["metrics"]["dynamo_frontend_input_sequence_tokens"]["series"][0]["stats"];
    assert_eq!(input["sum"].as_f64(), tokens["prompt"]["counted"].as_f64());
}
