//! Reading and writing this crate's files.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use infersweep_source::{
    Findings, ReadError, SourceFile, decode_text, parse_python_json, write_whole, yaml,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

/// The largest data or result file, before and after it is unpacked.
const LIMIT: u64 = 128 << 20;

/// The content of a file, gzipped or not.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let bytes = infersweep_source::read_bytes(path, LIMIT)?;
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut unpacked = Vec::new();
    let mut decoder = MultiGzDecoder::new(bytes.as_slice()).take(LIMIT + 1);
    decoder
        .read_to_end(&mut unpacked)
        .map_err(Error::io("unpack", path))?;
    if unpacked.len() as u64 > LIMIT {
        let (path, limit) = (path.to_owned(), LIMIT);
        return Err(ReadError::TooLarge { path, limit }.into());
    }
    Ok(unpacked)
}

pub fn read_text(path: &Path) -> Result<String, Error> {
    Ok(decode_text(path, read_bytes(path)?)?)
}

pub fn parse_json<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, Error> {
    let text = decode_text(name, bytes.to_vec())?;
    parse_python_json(&text, |text| serde_json::from_str(text)).map_err(|error| {
        Error::invalid(name, format_args!("not the JSON that is expected: {error}"))
    })
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let text = serde_json::to_string_pretty(value).map_err(io::Error::from);
    Ok(write_whole(
        path,
        text.map_err(Error::io("write", path))? + "\n",
    )?)
}

pub fn decode_yaml<T: DeserializeOwned>(file: &SourceFile) -> Result<T, Error> {
    let mut findings = Findings::new();
    let value = yaml::read(file, &mut findings);
    without_errors(value, file.path(), findings)
}

/// What was read from the YAML file `file`, unless there is an error among the findings.
pub fn without_errors<T>(value: Option<T>, file: &str, findings: Findings) -> Result<T, Error> {
    let file = file.to_owned();
    value
        .filter(|_| !findings.has_errors())
        .ok_or(Error::Yaml { file, findings })
}

/// What a folder holds, in order.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = folder
        .read_dir()
        .map_err(Error::io("read the folder", folder))?;
    let paths: io::Result<Vec<_>> = entries.map(|entry| Ok(entry?.path())).collect();
    let mut paths = paths.map_err(Error::io("read the folder", folder))?;
    paths.sort();
    Ok(paths)
}

pub fn name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
