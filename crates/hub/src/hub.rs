//! The hub's address and the caches in front of it.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt, fs};

use infersweep_source::{parse_flag, write_whole};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::download::{download, hash_of, transfer};
use crate::http::{Client, escape_segment, origin};
use crate::repo::check_path;
use crate::{Error, Repo};

/// A hub, and the folders that cache its files.
#[derive(Clone)]
pub struct Hub {
    endpoint: String,
    token: Option<String>,
    offline: bool,
    /// The cache of `huggingface_hub`, which is only read.
    python_cache: PathBuf,
    cache: PathBuf,
}

impl Hub {
    /// The hub at `endpoint`, with no token. `home` plays the part of `HF_HOME`.
    pub fn new(endpoint: &str, home: &Path) -> Self {
        Self {
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            token: None,
            offline: false,
            python_cache: home.join("hub"),
            cache: home.join("infersweep"),
        }
    }

    /// The hub as the variables of `huggingface_hub` set it: `HF_ENDPOINT`, `HF_HOME`, `HF_HUB_CACHE`,
    /// `HF_TOKEN`, `HF_TOKEN_PATH`, `HF_HUB_OFFLINE` and their older names. The usual proxy variables
    /// are honoured too.
    pub fn from_env() -> Self {
        Self::from_variables(|name| env::var(name).ok())
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let first_set = |names: &[&str]| {
            let mut values = names.iter().filter_map(|name| variable(name));
            values.find(|value| !value.is_empty())
        };
        let path = |names: &[&str]| first_set(names).map(PathBuf::from);
        let home = path(&["HF_HOME"]).unwrap_or_else(|| {
            let caches =
                path(&["XDG_CACHE_HOME"]).or_else(|| Some(env::home_dir()?.join(".cache")));
            caches.unwrap_or_else(env::temp_dir).join("huggingface")
        });
        let endpoint = first_set(&["HF_ENDPOINT"]);
        let mut hub = Self::new(
            endpoint.as_deref().unwrap_or("https://huggingface.co"),
            &home,
        );
        if let Some(cache) = path(&["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"]) {
            hub.python_cache = cache;
        }
        let on = |value: String| parse_flag(&value) == Some(true);
        hub.offline = first_set(&["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"]).is_some_and(on);
        let token_file = path(&["HF_TOKEN_PATH"]).unwrap_or_else(|| home.join("token"));
        let token = first_set(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"]);
        match token.or_else(|| fs::read_to_string(token_file).ok()) {
            Some(token) => hub.with_token(&token),
            None => hub,
        }
    }

    /// Sends `token` to the hub, and to no other host.
    #[must_use]
    pub fn with_token(mut self, token: &str) -> Self {
        self.token = Some(token.trim().to_owned()).filter(|token| !token.is_empty());
        self
    }

    /// Uses only what is cached.
    #[must_use]
    pub fn offline(mut self) -> Self {
        self.offline = true;
        self
    }

    /// The local path of a repository's file.
    pub fn file(&self, repo: &Repo, name: &str) -> Result<PathBuf, Error> {
        check_path(name, "path inside a repository")?;
        if let Some(path) = self
            .python_folder(repo, "snapshots")
            .map(|folder| folder.join(name))
            && path.is_file()
        {
            return Ok(path);
        }
        let path = self.folder(repo).join("files").join(name);
        if !path.is_file() {
            self.fetch(
                &format!("{}{}", self.endpoint, repo.file_path(name)),
                &path,
                None,
            )?;
        }
        Ok(path)
    }

    /// Like [`file`](Self::file), for one that a repository may lack.
    ///
    /// The hub is not asked again for a file that a cached repository was found to lack. A file that
    /// is not cached counts as lacking when offline, and when the hub is out of reach and
    /// `huggingface_hub` has cached the repository.
    pub fn optional_file(&self, repo: &Repo, name: &str) -> Result<Option<PathBuf>, Error> {
        match self.clone().offline().file(repo, name) {
            Err(Error::Offline(_)) => {}
            cached => return cached.map(Some),
        }
        let python = |kind| self.python_folder(repo, kind);
        let python_has_repo = python("snapshots").is_some_and(|folder| folder.is_dir());
        // With none of its files cached, it may be the whole repository that was missing.
        let is_cached = python_has_repo || self.folder(repo).join("files").is_dir();
        let marker = self.folder(repo).join("absent").join(name);
        let python_marker = python(".no_exist").map(|folder| folder.join(name));
        if is_cached && (marker.is_file() || python_marker.is_some_and(|path| path.is_file())) {
            return Ok(None);
        }
        match self.file(repo, name) {
            Err(Error::NotFound(_)) => {
                // Without the marker, the hub is merely asked again.
                let _ = write_whole(marker, "");
                Ok(None)
            }
            Err(Error::Offline(_)) => Ok(None),
            Err(Error::Transfer { .. }) if python_has_repo => Ok(None),
            other => other.map(Some),
        }
    }

    /// The paths of a repository's files.
    pub fn list(&self, repo: &Repo) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Info {
            siblings: Vec<Sibling>,
        }
        #[derive(Deserialize)]
        struct Sibling {
            rfilename: String,
        }
        let url = format!("{}{}", self.endpoint, repo.info_path());
        let path = self.folder(repo).join("info.json");
        let read = || {
            let bytes = fs::read(&path).map_err(|error| transfer(&url, error))?;
            serde_json::from_slice::<Info>(&bytes).map_err(|error| transfer(&url, error))
        };
        let info = read().or_else(|_| self.fetch(&url, &path, None).and_then(|()| read()))?;
        Ok(info
            .siblings
            .into_iter()
            .map(|file| file.rfilename)
            .collect())
    }

    /// The local path of the file at any URL. With `sha256`, a cached copy is checked too.
    pub fn download(&self, url: &str, sha256: Option<&str>) -> Result<PathBuf, Error> {
        let key = format!("{:x}", Sha256::digest(url));
        let name = url
            .split(['?', '#'])
            .next()
            .and_then(|url| url.rsplit('/').next());
        let name = name.filter(|name| check_path(name, "file").is_ok());
        let folder = self.cache.join("urls").join(&key[..16]);
        let path = folder.join(name.unwrap_or("file"));
        let intact = match sha256 {
            Some(expected) => {
                hash_of(&path).is_ok_and(|found| found.eq_ignore_ascii_case(expected))
            }
            None => path.is_file(),
        };
        if !intact {
            self.fetch(url, &path, sha256)?;
        }
        Ok(path)
    }

    fn fetch(&self, url: &str, path: &Path, sha256: Option<&str>) -> Result<(), Error> {
        if self.offline {
            return Err(Error::Offline(url.to_owned()));
        }
        let hour = Duration::from_secs(3600);
        let client = Client::new(origin(&self.endpoint), self.token.as_deref(), hour);
        download(&client, url, path, sha256)
    }

    fn folder(&self, repo: &Repo) -> PathBuf {
        self.cache
            .join(repo.folder())
            .join(escape_segment(&repo.revision))
    }

    /// The folder of the revision's commit under `kind`, in the cache of `huggingface_hub`.
    fn python_folder(&self, repo: &Repo, kind: &str) -> Option<PathBuf> {
        let folder = self.python_cache.join(repo.folder());
        let named = fs::read_to_string(folder.join("refs").join(&repo.revision));
        let commit = named.as_deref().map_or(&*repo.revision, str::trim);
        let is_commit = commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_commit.then(|| folder.join(kind).join(commit))
    }
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub")
            .field("endpoint", &self.endpoint)
            .field("cache", &self.cache)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn older_variables_count_unless_a_newer_one_is_set() -> std::io::Result<()> {
        let home = tempfile::tempdir()?;
        let token_file = home.path().join("elsewhere");
        fs::write(&token_file, "from-file\n")?;
        let hub = |variables: &[(&str, &str)]| {
            Hub::from_variables(|name| match name {
                "HF_HOME" => home.path().to_str().map(str::to_owned),
                "HF_TOKEN_PATH" => token_file.to_str().map(str::to_owned),
                _ => (variables.iter().find(|it| it.0 == name)).map(|it| it.1.to_owned()),
            })
        };
        assert_eq!(hub(&[]).token.as_deref(), Some("from-file"));
        let older = [
            ("HUGGING_FACE_HUB_TOKEN", "older"),
            ("HUGGINGFACE_HUB_CACHE", "/older"),
            ("TRANSFORMERS_OFFLINE", "1"),
        ];
        assert_eq!(hub(&older).token.as_deref(), Some("older"));
        assert_eq!(hub(&older).python_cache, Path::new("/older"));
        assert!(hub(&older).offline);
        let both = hub(&[older[0], ("HF_TOKEN", "newer")]);
        assert_eq!(both.token.as_deref(), Some("newer"));
        Ok(())
    }
}
