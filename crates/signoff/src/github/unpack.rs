//! Putting the files of an archive or a commit into the evidence folder.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::path::{Component, Path, PathBuf};

use infersweep_source::{ReadError, Tree, limits, write_whole};

use crate::error::Error;

/// The most that one archive may hold, packed or unpacked.
pub(super) const ARCHIVE_BYTES: u64 = 512 << 20;
const RESULT_BYTES: u64 = 256 << 20;

/// The JSON files of an artifact.
pub(super) fn artifact(name: &str, zip: &[u8], folder: &Path) -> Result<(), Error> {
    let is_json = |path: &Path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    };
    let files = members(name, zip, RESULT_BYTES, is_json)?;
    let mut files = files.iter().filter(|(_, member)| !member.is_link);
    files.try_for_each(|(path, member)| save(&folder.join(path), &member.bytes))
}

/// The files of a repository's archive, which has them in one top folder. A link becomes a copy
/// of its target, so that the evidence can't lead out of its folder.
pub(super) fn repository(name: &str, zip: &[u8], folder: &Path) -> Result<(), Error> {
    let files = members(name, zip, limits::FILE_BYTES, |_| true)?;
    for (path, member) in &files {
        let target = || {
            let target = path.parent()?.join(str::from_utf8(&member.bytes).ok()?);
            files
                .get(&inside(&target)?)
                .filter(|target| !target.is_link)
        };
        if let Some(member) = if member.is_link {
            target()
        } else {
            Some(member)
        } {
            let below_top: PathBuf = path.components().skip(1).collect();
            save(&folder.join(below_top), &member.bytes)?;
        }
    }
    Ok(())
}

/// The files of a commit of a local clone.
pub(super) fn commit(tree: &Tree, folder: &Path) -> Result<(), Error> {
    for path in tree.files("")? {
        match (tree.bytes(&path), inside(Path::new(&path))) {
            (Ok(bytes), Some(path)) => save(&folder.join(path), &bytes)?,
            (Ok(_) | Err(ReadError::Missing(_) | ReadError::TooLarge { .. }), _) => {}
            (Err(error), _) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Thousands of files need no flush each: the folder counts only once its index is written.
fn save(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    std::fs::write(path, bytes).or_else(|_| Ok(write_whole(path, bytes)?))
}

struct Member {
    bytes: Vec<u8>,
    is_link: bool,
}

/// The wanted files of at most `largest` bytes.
fn members(
    name: &str,
    zip: &[u8],
    largest: u64,
    wanted: fn(&Path) -> bool,
) -> Result<BTreeMap<PathBuf, Member>, Error> {
    let refuse = |reason: String| Error::Archive {
        name: name.to_owned(),
        reason,
    };
    let mut archive = zip::ZipArchive::new(Cursor::new(zip)).map_err(|e| refuse(e.to_string()))?;
    let (mut files, mut room) = (BTreeMap::new(), ARCHIVE_BYTES);
    for index in 0..archive.len() {
        let file = archive.by_index(index).map_err(|e| refuse(e.to_string()))?;
        let path = inside(Path::new(file.name()))
            .ok_or_else(|| refuse(format!("{:?} is outside its folder", file.name())))?;
        if file.is_dir() || file.size() > largest || !wanted(&path) {
            continue;
        }
        let (is_link, mut bytes) = (file.is_symlink(), Vec::new());
        (file.take(room + 1).read_to_end(&mut bytes)).map_err(|e| refuse(e.to_string()))?;
        room = (room.checked_sub(bytes.len() as u64))
            .ok_or_else(|| refuse(format!("it holds over {} MiB", ARCHIVE_BYTES >> 20)))?;
        files.insert(path, Member { bytes, is_link });
    }
    Ok(files)
}

/// `path` without `.` and `..`, unless it leaves the folder that it starts in.
fn inside(path: &Path) -> Option<PathBuf> {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => clean.push(name),
            Component::CurDir => {}
            Component::ParentDir if clean.pop() => {}
            _ => return None,
        }
    }
    Some(clean)
}
