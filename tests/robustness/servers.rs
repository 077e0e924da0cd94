//! Replies that never end.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use super::copy_of;
use crate::support::{Ran, run};

const OK: &str = "HTTP/1.1 200 OK\r\n\r\n";

/// A server that answers with `start` and then `piece` over and over. It gives up at 200 MiB, so
/// that a client without a limit fails its test and not the machine.
fn endless(start: &str, piece: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (start, block) = (start.to_owned(), piece.repeat(1 + (1 << 20) / piece.len()));
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(8) {
            let _ = BufReader::new(&stream).read_line(&mut String::new());
            let blocks = std::iter::repeat_n(&block, (200 << 20) / block.len());
            let _ = [&start]
                .into_iter()
                .chain(blocks)
                .try_for_each(|part| stream.write_all(part.as_bytes()));
        }
    });
    url
}

fn bench(url: &str) -> Ran {
    let flags = "bench --model m --tokenizer words --num-prompts 1 --num-warmups 0 --base-url";
    run(
        ".".as_ref(),
        &flags.split(' ').chain([url]).collect::<Vec<_>>(),
    )
}

fn token(text: &str) -> String {
    format!("data: {{\"choices\":[{{\"text\":\"{text}\"}}]}}\n\n")
}

#[test]
fn bench_cuts_off_every_endless_reply() {
    let ping = format!(": {}\n\n", "-".repeat(1000));
    for (start, piece, why) in [
        (OK, token("a"), "1,048,576 events"),
        (OK, token(&"a".repeat(1 << 16)), "32 MiB of text"),
        (OK, ping.clone(), "32 MiB without a token"),
        (OK, "a".to_owned(), "larger than 16 MiB"),
        ("HTTP/1.1 200 OK\r\n", "A: b\r\n".to_owned(), "1 malformed"),
        (
            "",
            "HTTP/1.1 100 Continue\r\n\r\n".to_owned(),
            "1 of 1 requests failed",
        ),
        ("HTTP/1.1 400 No\r\n\r\n", "a".to_owned(), "http_400"),
    ] {
        let url = endless(start, &piece);
        bench(&url).exits(1).says(&url).says(why);
    }
    let whole = format!("{OK}{}{}data: [DONE]\n\n", token("a"), token("b"));
    bench(&endless(&whole, &ping)).exits(0);
}

#[test]
fn an_eval_cuts_off_an_endless_reply() {
    let (dir, url) = (copy_of("examples/quickstart/questions"), endless(OK, "a"));
    let flags = "eval run --model m --eval-data . --limit 1 --out out --base-url";
    run(
        dir.path(),
        &flags.split(' ').chain([&*url]).collect::<Vec<_>>(),
    )
    .exits(1)
    .says("larger than 64 MiB");
}
