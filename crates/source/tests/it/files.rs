use std::path::Path;
use std::process::Command;

use infersweep_source::{GitError, ReadError, Tree, decode_text, write_whole};

#[test]
fn any_way_of_saving_gives_the_clean_text() {
    let clean = "name: größe\nb: 1\n";
    let crlf = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    for bytes in [
        crlf.clone().into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        utf16(&crlf, u16::to_le_bytes),
        utf16(&crlf, u16::to_be_bytes),
        utf16(clean, u16::to_le_bytes),
    ] {
        assert_eq!(decode_text("a.yaml", bytes).unwrap(), clean);
    }
}

#[test]
fn binary_latin_1_and_endless_files_are_refused_by_name() {
    for bytes in [&b"a: 1\nb: gr\xf6\xdfe\n"[..], b"a: 1\n\0\0"] {
        let error = decode_text("a.yaml", bytes.to_vec()).unwrap_err();
        assert_eq!(
            error.to_string(),
            "a.yaml:2: this is not UTF-8 text; save the file as UTF-8"
        );
    }
    assert!(matches!(
        infersweep_source::read_bytes("/dev/zero", 1 << 30),
        Err(ReadError::TooLarge { limit, .. }) if limit == 8 << 20
    ));
}

fn git(folder: &Path, args: &[&str]) {
    let identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"];
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .args(identity)
        .args(["-c", "commit.gpgsign=false"])
        .args(args);
    assert!(command.output().unwrap().status.success());
}

#[test]
fn a_revision_reads_like_the_folder_did() {
    let repository = tempfile::tempdir().unwrap();
    let top = repository.path();
    for path in [
        "app/configs/a b.yaml",
        "app/configs/old/c.yaml",
        "app/configs2/d.yaml",
        "e",
    ] {
        write_whole(top.join(path), "old\r\n").unwrap();
    }
    git(top, &["init", "-q"]);
    git(top, &["add", "."]);
    git(top, &["commit", "-qm", "first"]);

    let disk = Tree::folder(top).subtree("app");
    for tree in [&disk, &disk.at("HEAD").unwrap()] {
        assert_eq!(
            tree.files("configs").unwrap(),
            ["configs/a b.yaml", "configs/old/c.yaml"]
        );
        assert_eq!(tree.files_in("./configs/").unwrap(), ["configs/a b.yaml"]);
        assert!(tree.is_folder("configs") && !tree.is_file("configs") && tree.is_file("../e"));
        assert!(tree.read_if_exists("configs/a b 1").unwrap().is_none());
        assert_eq!(tree.bytes("configs/a b.yaml").unwrap(), b"old\r\n");
        let file = tree.read("configs/a b.yaml").unwrap();
        assert_eq!(
            (file.path(), file.text()),
            ("app/configs/a b.yaml", "old\n")
        );
    }

    write_whole(top.join("app/configs/a b.yaml"), "new\n").unwrap();
    let before = Tree::revision(top.join("app"), "HEAD").unwrap();
    assert_eq!(before.read("configs/a b.yaml").unwrap().text(), "old\n");

    assert_eq!(
        disk.merge_base("HEAD", "HEAD").unwrap(),
        before.commit().unwrap()
    );
    for name in ["nowhere", "--all"] {
        assert!(matches!(disk.at(name), Err(GitError::UnknownRevision(_))));
        assert!(matches!(
            disk.merge_base(name, "HEAD"),
            Err(GitError::UnknownRevision(_))
        ));
    }
}
