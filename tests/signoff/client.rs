//! The GitHub client, against the loopback server.

use std::time::SystemTime;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::pull::{API, TOKEN, archive, user};
use super::server::Reply;
use super::{image_bump, ready};

#[test]
fn evidence_gives_the_same_verdict_anywhere_with_no_server() {
    let pull = ready(image_bump());
    let (hosted, out) = (pull.host(), TempDir::new().unwrap());
    let gather = format!("--out {}/first", out.path().display());
    let online = pull.run(&hosted, &gather).exits(0);
    pull.run(&hosted, &gather).exits(2).says("not empty");

    std::fs::rename(out.path().join("first"), out.path().join("second")).unwrap();
    hosted.api.state().requests.clear();
    let offline = pull
        .run_in(out.path(), &hosted, "--evidence second")
        .exits(0);
    assert_eq!(offline.stdout, online.stdout);
    assert_eq!(hosted.api.state().requests.len(), 0);
    let text = online.stdout.replace(pull.head(), "HEAD");
    insta::assert_snapshot!(text.replace(&pull.head()[..8], "HEAD"));

    let index = out.path().join("second/evidence.json");
    let text = std::fs::read_to_string(&index).unwrap();
    assert!(!text.contains(TOKEN) && !text.contains("signature"));
    let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = from_windows.encode_utf16().flat_map(u16::to_le_bytes);
    std::fs::write(&index, wide.collect::<Vec<_>>()).unwrap();
    let resaved = pull.run_in(out.path(), &hosted, "--evidence second");
    assert_eq!(resaved.exits(0).stdout, online.stdout);
    for (damaged, cause) in [
        (String::new(), "evidence.json"),
        ("\0\u{1}".to_owned(), "evidence.json"),
        ("{\"a\":".repeat(100_000), "evidence.json"),
        (text.replace("\"format\": 1", "\"format\": 2"), "format 2"),
        (text.replace(&pull.main, "../../x"), "not the full id"),
        (text.replace(&pull.main, &"0".repeat(40)), "is missing"),
        (text[..99].to_owned(), "evidence.json"),
    ] {
        std::fs::write(&index, damaged).unwrap();
        pull.run_in(out.path(), &hosted, "--evidence second")
            .exits(2)
            .says(cause);
    }
}

#[test]
fn without_a_clone_the_files_are_downloaded_and_the_store_gets_no_token() {
    let pull = ready(image_bump());
    let hosted = pull.host();
    for commit in [&pull.main, pull.head()] {
        let zip = archive(pull.repo.path(), commit, "acme-bench-0123abc/");
        hosted.download(&format!("zipball/{commit}"), zip);
    }
    let comparison = Reply::Json(json!({"merge_base_commit": {"sha": pull.main}}));
    (hosted.api).route(
        format!("{API}/compare/{}...{}", pull.main, pull.head()),
        comparison,
    );

    let bare = pull.run_in(
        TempDir::new().unwrap().path(),
        &hosted,
        "--pr 7 --date 2026-07-30",
    );
    assert_eq!(hosted.store.state().requests.len(), 4);
    assert_eq!(bare.exits(0).stdout, pull.run(&hosted, "").stdout);
    let token = Some(format!("Bearer {TOKEN}"));
    assert!(
        hosted
            .api
            .state()
            .requests
            .iter()
            .all(|it| it.authorization == token)
    );
    assert!(
        hosted
            .store
            .state()
            .requests
            .iter()
            .all(|it| it.authorization.is_none())
    );
}

#[test]
fn rate_limits_and_server_errors_are_waited_out() {
    let pull = ready(image_bump());
    let (hosted, path) = (pull.host(), format!("{API}/pulls/7/files"));
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let spent = |reset: u64| {
        let headers = [("x-ratelimit-remaining", 0), ("x-ratelimit-reset", reset)];
        Reply::Status(
            403,
            headers
                .map(|(name, value)| (name, value.to_string()))
                .into(),
        )
    };
    hosted.api.first(&path, spent(now - 5));
    hosted
        .api
        .first(&path, Reply::Status(429, vec![("retry-after", "1".into())]));
    hosted.api.first(&path, Reply::Status(503, vec![]));
    pull.run(&hosted, "").exits(0).says("waiting 1 s");

    hosted.api.first(&path, spent(now + 3600));
    pull.run(&hosted, "")
        .exits(2)
        .says("the rate limit lasts another");
}

#[test]
fn an_expired_artifact_is_no_evidence() {
    let mut pull = ready(image_bump());
    let hosted = pull.host();
    hosted.api.route(
        format!("{API}/actions/artifacts/5002/zip"),
        Reply::Status(410, vec![]),
    );
    pull.run(&hosted, "")
        .exits(1)
        .says("`eval_results_all` has expired");

    pull.sweeps[0].expired = true;
    pull.verdict()
        .is(&[1, 2], &[])
        .says(1, "`results_bmk` has expired");
}

#[test]
fn what_cannot_be_gathered_gives_no_verdict() {
    let pull = ready(image_bump());
    let changed = |field: &str, value: Value| {
        let mut described = pull.describe();
        described[field] = value;
        Reply::Json(described)
    };
    let hosted = pull.host();
    let elsewhere = format!("<{}/more>; rel=\"next\"", hosted.store.url);
    let (own, files) = (format!("{API}/pulls/7"), format!("{API}/pulls/7/files"));
    for (path, reply, cause) in [
        (&own, Reply::Status(401, vec![]), "GITHUB_TOKEN"),
        (&own, Reply::Status(404, vec![]), "check the repository"),
        (
            &own,
            Reply::Zip(b"<html>".to_vec()),
            "not what the API describes",
        ),
        (
            &own,
            changed("changed_files", json!(3001)),
            "split the pull request",
        ),
        (
            &own,
            changed("head", json!({"sha": pull.main})),
            "head moved",
        ),
        (
            &files,
            Reply::Status(200, vec![("link", elsewhere)]),
            "not what the API describes",
        ),
    ] {
        hosted.api.first(path, reply);
        assert_eq!(pull.run(&hosted, "").exits(2).says(cause).stdout, "");
    }
    hosted.download("actions/artifacts/5001/zip", b"PK, but cut".to_vec());
    pull.run(&hosted, "")
        .exits(2)
        .says("cannot unpack results_bmk");
}

#[test]
fn there_is_one_comment_however_often_it_is_posted() {
    let mut pull = ready(image_bump());
    let writes = |pull: &super::pull::Pull| {
        let hosted = pull.host();
        let verdict = pull.run(&hosted, "--post").stdout;
        let state = hosted.api.state();
        let writes = state.requests.iter().filter(|it| it.method != "GET");
        let writes = writes.inspect(|it| assert_eq!(it.body["body"], verdict));
        let writes: Vec<_> = writes
            .map(|it| format!("{} {}", it.method, it.path))
            .collect();
        (writes, verdict)
    };
    let (first, verdict) = writes(&pull);
    assert_eq!(first, [format!("POST {API}/issues/7/comments")]);

    // A copy by someone else is not ours to edit.
    pull.say("passer-by", "NONE", &verdict);
    assert_eq!(writes(&pull).0, first);
    pull.say("github-actions[bot]", "NONE", &verdict);
    assert_eq!(writes(&pull).0, [""; 0]);
    pull.sweeps.clear();
    assert_eq!(writes(&pull).0, [format!("PATCH {API}/issues/comments/4")]);

    pull.routes
        .push(("/user".to_owned(), Reply::Json(user("passer-by"))));
    assert_eq!(writes(&pull).0, [format!("PATCH {API}/issues/comments/3")]);
}
