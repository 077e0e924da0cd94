//! The commands that the README and the tutorial show.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{copy_of, edit};
use crate::support::{repository, run};

/// Follows a page as its reader would, and counts the commands. In an `sh` block, a command must
/// succeed unless its comment starts with `exits 1`. A `diff` block edits the file that it names.
/// A `text` block must be part of what the last command printed.
fn follow(page: &str, start: &Path) -> usize {
    let page = fs::read_to_string(repository(page)).unwrap();
    let (mut here, mut printed, mut count) = (PathBuf::from(start), String::new(), 0);
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => {
                for line in commands.lines().flat_map(|line| line.split("&&")) {
                    let (command, comment) = line.split_once('#').unwrap_or((line, ""));
                    match &command.split_whitespace().collect::<Vec<_>>()[..] {
                        ["cd", folder] => here.push(folder),
                        ["cp", from, to] => _ = fs::copy(here.join(from), here.join(to)).unwrap(),
                        ["infersweep", args @ ..]
                        | ["cargo", "run", "--", args @ ..]
                        | ["cargo", "run", "--release", "--", args @ ..] => {
                            let ran =
                                run(&here, args).exits(comment.starts_with(" exits 1").into());
                            (printed, count) = (ran.stdout + &ran.stderr, count + 1);
                        }
                        ["cargo" | "pip", "test" | "install", ..] | [] => {}
                        other => panic!("this test cannot run {other:?}"),
                    }
                }
            }
            ("diff", diff) => {
                let (file, lines) = diff.strip_prefix("--- ").unwrap().split_once('\n').unwrap();
                let side = |other: char| {
                    let kept = lines.lines().filter(|line| !line.starts_with(other));
                    kept.map(|line| &line[1..]).collect::<Vec<_>>().join("\n")
                };
                edit(&here, file, &side('+'), &side('-'));
            }
            ("text", shown) => {
                for line in shown.lines() {
                    assert!(printed.contains(line), "no {line:?} in:\n{printed}");
                }
            }
            _ => {}
        }
    }
    count
}

#[test]
fn the_readmes_commands_work() {
    let (checkout, quickstart) = (TempDir::new().unwrap(), copy_of("examples/quickstart"));
    fs::create_dir(checkout.path().join("examples")).unwrap();
    fs::rename(
        quickstart.path(),
        checkout.path().join("examples/quickstart"),
    )
    .unwrap();
    assert!(follow("README.md", checkout.path()) > 0);
}

#[test]
fn the_tutorial_works() {
    assert!(follow("docs/tutorial.md", TempDir::new().unwrap().path()) > 5);
}
