use super::{CHANGELOG, Repo, entry, history};

#[test]
fn repairs_each_kind_of_damage_once() {
    let (old, new) = (history(), entry("tiny-single", "XXX"));
    let first = entry("first", "1");
    let good = format!("{old}\n{new}");
    let expected = format!("{old}\n{}", entry("tiny-single", "7"));
    let repo = Repo::new();
    for damaged in [
        good.clone(),
        format!("{old}{new}\n\n"),
        format!("{new}\n{old}"),
        format!("{first}\n{new}"),
        format!("\u{feff}{}", good.replace('\n', "\r\n").trim_end()),
        good.replace("\n  \n", "\n\n"),
        good.replace("Tune second", "Tuned"),
        good.replace("pull/2", "pull/7"),
        good.replace("pull/XXX", "pull/7/files"),
        good.replace("pull/XXX", "pull/2"),
    ] {
        repo.write(CHANGELOG, &damaged);
        repo.changelog("fix --base-ref main --pr 7").exits(0);
        assert_eq!(repo.read(CHANGELOG), expected, "from {damaged:?}");
    }
    let again = repo.changelog("fix --base-ref main --pr 7").exits(0);
    again.says("nothing to fix");
    assert_eq!(repo.read(CHANGELOG), expected);
}

#[test]
fn prints_the_lines_that_it_drops() {
    let repo = Repo::new();
    repo.edit(CHANGELOG, "Tune second", "A better text");
    repo.changelog("fix").exits(0).says("A better text");
    assert_eq!(repo.read(CHANGELOG), history());
}

#[test]
fn keeps_a_corrected_link() {
    let repo = Repo::new();
    let corrected = history().replace("pull/1", "pull/11");
    repo.write(CHANGELOG, corrected.replace("\n  \n", "\n\n"));
    repo.changelog("fix --pr 7").exits(0);
    assert_eq!(repo.read(CHANGELOG), corrected);
}

#[test]
fn leaves_the_entry_of_another_pull_request_its_link() {
    let repo = Repo::new();
    repo.append(&entry("tiny-disagg", "8"));
    repo.append(&entry("tiny-single", "XXX"));
    repo.changelog("fix --pr 7").exits(1).says("changelog-link");
    assert!(repo.read(CHANGELOG).contains(&entry("tiny-disagg", "8")));
}

#[test]
fn touches_nothing_where_an_entry_would_be_lost() {
    let repo = Repo::new();
    let glued = history() + &entry("tiny-single", "7").replace("- config", "  config");
    repo.write(CHANGELOG, &glued);
    repo.changelog("fix --pr 7").exits(1).says("run together");
    assert_eq!(repo.read(CHANGELOG), glued);
}

#[test]
fn resolves_the_conflict_of_a_merge_without_the_driver() {
    let repo = Repo::new();
    repo.main_moves_on(&entry("tiny-disagg", "8"));
    repo.append(&entry("tiny-single", "XXX"));
    repo.commit();
    repo.try_git("merge main").exits(1);
    repo.changelog("fix --pr 7").exits(0).says("conflict");
    let (theirs, ours) = (entry("tiny-disagg", "8"), entry("tiny-single", "7"));
    assert_eq!(
        repo.read(CHANGELOG),
        format!("{}\n{theirs}\n{ours}", history())
    );
}
