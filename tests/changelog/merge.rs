use std::process::Command;

use super::{CHANGELOG, Repo, entry, history};
use crate::support::Ran;

impl Repo {
    /// Runs a git command that may fail.
    pub(super) fn try_git(&self, words: &str) -> Ran {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        let output = git.args(words.split(' ')).current_dir(self.path()).output();
        output.unwrap().into()
    }
}

/// With the driver installed, `main` and `topic` have each added an entry. Both links are filled
/// in, so only git can tell which side is which.
fn diverged() -> Repo {
    let repo = Repo::new();
    repo.changelog("install").exits(0);
    repo.main_moves_on(&entry("theirs", "8"));
    repo.append(&entry("ours", "7"));
    repo.commit();
    repo
}

fn merged() -> String {
    let (theirs, ours) = (entry("theirs", "8"), entry("ours", "7"));
    format!("{}\n{theirs}\n{ours}", history())
}

#[test]
fn the_main_branch_comes_first_however_git_combines_the_two() {
    for commands in [
        "merge --no-edit main",
        "checkout -q main; merge --no-edit topic",
        "checkout -q main; merge --squash topic",
        "checkout -q --detach main; merge --no-edit topic",
        "checkout -q --detach; merge --no-edit main",
        "rebase main",
        "rebase --apply main",
        "checkout -q main; cherry-pick topic",
        "pull --no-edit --no-rebase . main",
        "pull --rebase . main",
        "reset -q HEAD~; stash -q; merge -q main; stash pop",
        "update-ref refs/remotes/origin/main main; branch -f main main~; merge --no-edit origin/main",
        "update-ref refs/remotes/origin/main main; checkout -q -B main; merge --no-edit origin/main",
    ] {
        let repo = diverged();
        commands.split("; ").for_each(|words| drop(repo.git(words)));
        assert_eq!(repo.read(CHANGELOG), merged(), "after {commands}");
    }
}

#[test]
fn a_rebase_carries_later_edits_of_the_branch_s_own_entry() {
    let repo = diverged();
    repo.edit(CHANGELOG, "Tune ours", "Tune it better");
    repo.commit();
    repo.append(&entry("more", "7"));
    repo.commit();
    repo.git("rebase main");
    let reworded = merged().replace("Tune ours", "Tune it better");
    assert_eq!(repo.read(CHANGELOG), reworded + "\n" + &entry("more", "7"));
}

#[test]
fn two_branches_of_the_same_main_merge_in_the_order_of_the_merge() {
    let repo = Repo::new();
    repo.changelog("install").exits(0);
    repo.append(&entry("ours", "7"));
    repo.commit();
    repo.git("checkout -q -b other main");
    repo.append(&entry("theirs", "8"));
    repo.commit();
    repo.git("merge --no-edit topic");
    assert_eq!(repo.read(CHANGELOG), merged());
}

#[test]
fn a_main_branch_with_an_unusual_name_has_to_be_named() {
    let repo = diverged();
    repo.git("branch -m main stable");
    repo.try_git("merge stable").exits(1).says("--main-branch");
    repo.git("merge --abort");
    repo.changelog("install --main-branch stable").exits(0);
    repo.git("merge --no-edit stable");
    assert_eq!(repo.read(CHANGELOG), merged());
    assert_eq!(
        repo.read(".git/info/attributes").matches("merge=").count(),
        1
    );
}

#[test]
fn altered_history_leaves_a_conflict_with_both_sides() {
    for command in ["merge main", "rebase main"] {
        let repo = diverged();
        repo.edit(CHANGELOG, "Tune second", "Tuned");
        repo.git("commit -q -a --amend --no-edit");
        repo.try_git(command).exits(1).says("line 7");
        let text = repo.read(CHANGELOG);
        for kept in ["<<<<<<<", "Tuned", "Tune ours", "Tune theirs"] {
            assert!(text.contains(kept), "no {kept} in {text}");
        }
    }
}

#[test]
fn works_for_a_project_below_the_repository_s_root() {
    let repo = Repo::new();
    repo.git("checkout -q main");
    repo.write("inferencex-e2e/.keep", "");
    repo.git("mv configs infersweep.yaml perf-changelog.yaml inferencex-e2e");
    repo.commit();
    repo.changelog("install").exits(0);
    for (branch, new) in [
        ("topic", entry("ours", "7")),
        ("main", entry("theirs", "8")),
    ] {
        repo.git(&format!("checkout -q -B {branch} main"));
        let text = format!("{}\n{new}", history());
        repo.write("inferencex-e2e/perf-changelog.yaml", text);
        repo.commit();
    }
    repo.git("rebase main topic");
    assert_eq!(repo.read("inferencex-e2e/perf-changelog.yaml"), merged());
    repo.changelog("check --base-ref main --pr 7").exits(0);
}

/// Calls the driver by hand, and returns what it left in OURS.
fn by_hand(ours: &str, theirs: &str, flags: &str, status: i32) -> String {
    let repo = Repo::new();
    repo.write("ours", ours);
    repo.write("theirs", theirs);
    let words = format!("merge {CHANGELOG} ours theirs {flags}");
    repo.changelog(&words).exits(status);
    repo.read("ours")
}

#[test]
fn by_hand_ours_is_the_pull_request() {
    let main = format!("{}\n{}", history(), entry("theirs", "8"));
    let ours = format!("{}\n{}", history(), entry("ours", "XXX"));
    assert_eq!(by_hand(&ours, &main, "--pr 7", 0), merged());
    let unlinked = merged().replace("pull/7", "pull/XXX");
    assert_eq!(by_hand(&ours, &main, "", 0), unlinked);
    let stripped = ours.replace("\n  \n", "\n\n");
    assert_eq!(by_hand(&stripped, &main, "--pr 7", 0), merged());
    // The main branch has the entry already.
    assert_eq!(by_hand(&ours, &merged(), "--pr 7", 0), merged());
}

#[test]
fn corrected_links_are_carried_over_unless_contested() {
    let main = format!("{}\n{}", history(), entry("theirs", "8"));
    let correct = |text: &str, link| text.replace("pull/1", link);
    let ours = correct(&history(), "pull/11");
    assert_eq!(by_hand(&ours, &main, "", 0), correct(&main, "pull/11"));
    let conflict = by_hand(&ours, &correct(&main, "pull/12"), "", 1);
    assert!(conflict.contains("pull/11") && conflict.contains("pull/12"));
}

#[test]
fn what_is_unsure_is_marked_even_where_git_would_merge_it() {
    let main = format!("{}\n{}", history(), entry("theirs", "8"));
    let foreign = format!("{}\n{}", history(), entry("ours", "9"));
    let altered = history().replace("Tune first", "Tuned");
    let invalid = format!("{}\n- config-keys: []\n", history());
    for (ours, kept) in [(foreign, "pull/9"), (altered, "Tuned"), (invalid, "[]")] {
        let text = by_hand(&ours, &main, "--pr 7", 1);
        let whole = ["<<<<<<<", "Tune theirs", kept].map(|part| text.contains(part));
        assert_eq!(whole, [true; 3], "{text}");
    }
}
