//! A `tokenizer.json` or a tiktoken file, in a folder or on the hub.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use infersweep_hub::{Hub, Repo};
use infersweep_source::decode_text;
use serde_json::Value;
use tokenizers::Tokenizer;

use super::error::TokenizerError;
use super::template::Frame;
use super::tiktoken;

const FILE: &str = "tokenizer.json";
const TIKTOKEN_FILE: &str = "tiktoken.model";
const CONFIG_FILE: &str = "tokenizer_config.json";
const MOST_WORDS: usize = 8192;

enum Place {
    Folder(PathBuf),
    Hub(Hub, Repo),
}

pub(crate) struct HuggingFace {
    pub(super) name: String,
    place: Place,
    path: PathBuf,
    loaded: OnceLock<Result<Tokenizer, String>>,
}

impl HuggingFace {
    pub(super) fn load(name: &str) -> Result<Self, TokenizerError> {
        let failed = |reason: String| TokenizerError::Load {
            name: name.to_owned(),
            reason,
        };
        let local = Path::new(name);
        let (place, path) = if local.is_file() {
            let folder = local.parent().unwrap_or(local);
            (Place::Folder(folder.to_owned()), local.to_owned())
        } else if local.is_dir() {
            let files = [FILE, TIKTOKEN_FILE].map(|file| local.join(file));
            let file = files.into_iter().find(|file| file.exists());
            (
                Place::Folder(local.to_owned()),
                file.unwrap_or(local.join(FILE)),
            )
        } else {
            let repo =
                Repo::model(name).map_err(|_| failed("there is no such folder".to_owned()))?;
            let hub = Hub::from_env();
            let path = hub
                .file(&repo, FILE)
                .or_else(|error| hub.file(&repo, TIKTOKEN_FILE).or(Err(error)))
                .map_err(|error| failed(error.to_string()))?;
            (Place::Hub(hub, repo), path)
        };
        let tokenizer = Self {
            name: name.to_owned(),
            place,
            path,
            loaded: OnceLock::new(),
        };
        tokenizer.get()?;
        Ok(tokenizer)
    }

    fn get(&self) -> Result<&Tokenizer, TokenizerError> {
        let read = || -> tokenizers::Result<Tokenizer> {
            let text = decode_text(&self.path, fs::read(&self.path)?)?;
            let is_tiktoken = self.path.ends_with(TIKTOKEN_FILE)
                || self.path.extension().is_some_and(|it| it == "tiktoken");
            let mut tokenizer = match is_tiktoken {
                true => Tokenizer::from_bytes(self.converted(&text)?)?,
                false => Tokenizer::from_bytes(text)?,
            };
            // Some files carry the settings of a training run, which would falsify every count.
            tokenizer.with_padding(None).with_truncation(None)?;
            Ok(tokenizer)
        };
        let described = || read().map_err(|error| format!("{}: {error}", self.path.display()));
        let loaded = self.loaded.get_or_init(described).as_ref();
        loaded.map_err(|reason| TokenizerError::Load {
            name: self.name.clone(),
            reason: reason.clone(),
        })
    }

    fn converted(&self, ranks: &str) -> tokenizers::Result<String> {
        let config = self.json(CONFIG_FILE)?;
        let python = tiktoken::python_file(&config).map(|file| self.read(&file));
        let python = python.transpose()?.flatten();
        Ok(tiktoken::convert(ranks, &config, python.as_deref())?.to_string())
    }

    pub(super) fn unload(&mut self) {
        self.loaded = OnceLock::new();
    }

    pub(super) fn encode(&self, text: &str, special: bool) -> Result<Vec<u32>, TokenizerError> {
        match self.get()?.encode_fast(text, special) {
            Ok(encoding) => Ok(encoding.get_ids().to_vec()),
            Err(error) => Err(TokenizerError::Inexact(error.to_string())),
        }
    }

    /// Words from the whole range of the vocabulary, in the order of their ids.
    pub(super) fn words(&self) -> Result<Vec<String>, TokenizerError> {
        let tokenizer = self.get()?;
        let (mut marked, mut bare) = (Vec::new(), Vec::new());
        for id in 0..tokenizer.get_vocab_size(false) as u32 {
            let token = tokenizer.id_to_token(id).unwrap_or_default();
            // Byte-level and SentencePiece vocabularies mark a leading space. WordPiece does not.
            let (word, list) = match token.strip_prefix(['Ġ', '▁', ' ']) {
                Some(word) => (word, &mut marked),
                None => (&*token, &mut bare),
            };
            if !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                list.push(word.to_owned());
            }
        }
        let words = if marked.is_empty() { bare } else { marked };
        let step = words.len().div_ceil(MOST_WORDS).max(1);
        Ok(words.into_iter().step_by(step).collect())
    }

    pub(super) fn frame(&self) -> Result<Frame, TokenizerError> {
        let config = self.json(CONFIG_FILE)?;
        let template = match self.read("chat_template.jinja")? {
            Some(template) => Some(template),
            None => match template_in(&config) {
                Some(template) => Some(template),
                None => template_in(&self.json("chat_template.json")?),
            },
        };
        let missing = || TokenizerError::Template(format!("{} has none", self.name));
        Frame::render(&template.ok_or_else(missing)?, &config)
    }

    fn json(&self, file: &str) -> Result<Value, TokenizerError> {
        let Some(text) = self.read(file)? else {
            return Ok(Value::Null);
        };
        serde_json::from_str(&text).map_err(|error| self.unreadable(file, &error))
    }

    fn read(&self, file: &str) -> Result<Option<String>, TokenizerError> {
        let path = match &self.place {
            Place::Folder(folder) => Some(folder.join(file)).filter(|path| path.exists()),
            Place::Hub(hub, repo) => match hub.optional_file(repo, file) {
                // The repository was open a moment ago, and some mirrors refuse what they lack.
                Err(infersweep_hub::Error::Denied(_)) => None,
                other => other.map_err(|error| self.unreadable(file, &error))?,
            },
        };
        let Some(path) = path else { return Ok(None) };
        let bytes = fs::read(&path).map_err(|error| self.unreadable(file, &error))?;
        let text = decode_text(path, bytes).map_err(|error| self.unreadable(file, &error))?;
        Ok(Some(text))
    }

    fn unreadable(&self, file: &str, error: &dyn std::error::Error) -> TokenizerError {
        TokenizerError::Template(format!("{file} of {}: {error}", self.name))
    }
}

/// `chat_template` is one template, or a list of named ones.
fn template_in(config: &Value) -> Option<String> {
    let template = match &config["chat_template"] {
        Value::Array(named) => &named.iter().find(|entry| entry["name"] == "default")?["template"],
        one => one,
    };
    template.as_str().map(str::to_owned)
}
