//! From flags to a server and its model.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use infersweep_loadgen::{Api, Server, Timeouts, TokenizerSource};
use infersweep_openai::{Client, blocking};

use super::flags::{Args, ServerFlags};
use crate::commands::gateway;
use crate::terminal;

/// A redirect that takes longer to find is followed by the first requests.
const REDIRECT_WAIT: Duration = Duration::from_secs(2);

/// The model under its two names, and where its tokenizer is.
pub(super) struct Model {
    pub id: String,
    pub served: String,
    pub tokenizer: TokenizerSource,
}

impl ServerFlags {
    pub(super) fn timeouts(&self) -> Timeouts {
        let mut timeouts = Timeouts::default();
        timeouts.connect = self.connect_timeout;
        timeouts.request = self.request_timeout;
        timeouts.silence = self.stall_timeout;
        timeouts
    }

    pub(super) fn server(&self) -> Result<Server> {
        let Self { host, port, .. } = self;
        let url = match &self.base_url {
            Some(url) => url.clone(),
            None if host.contains(':') && !host.starts_with('[') => {
                format!("http://[{host}]:{port}")
            }
            None => format!("http://{host}:{port}"),
        };
        let server = gateway::server(&url, self.api_key.as_deref(), &self.header)?;
        let server = server.with_timeouts(self.timeouts());
        let path = self.path().unwrap_or(self.api()?.path().to_owned());
        let mut client = Client::new(server.within(REDIRECT_WAIT));
        blocking(client.resolve_redirects(&path))?;
        Ok(server)
    }

    /// The API whose endpoint `--base-url` names, if it names one.
    fn api_in_url(&self) -> Option<Api> {
        Server::new(self.base_url.as_deref()?).ok()?.api()
    }

    pub(super) fn api(&self) -> Result<Api> {
        let endpoint = self
            .endpoint
            .as_deref()
            .and_then(|path| path.split('?').next())
            .or(self.api_in_url().map(Api::path));
        let ends_with =
            |end| endpoint.is_some_and(|path| path.trim_end_matches('/').ends_with(end));
        match self.backend.as_deref() {
            Some("openai-chat" | "sglang-oai-chat" | "vllm-chat" | "lmdeploy-chat") => {
                ensure!(
                    !ends_with("v1/completions"),
                    "--backend openai-chat can't post to /v1/completions; leave out --endpoint"
                );
                Ok(Api::Chat)
            }
            None
            | Some(
                "vllm" | "sglang" | "sglang-oai" | "sglang-native" | "openai" | "dynamo"
                | "lmdeploy" | "scalellm",
            ) => Ok(if ends_with("chat/completions") {
                Api::Chat
            } else {
                Api::Completions
            }),
            Some(other) => bail!(
                "--backend {other} is not supported: only the OpenAI API is spoken; use \
                 --backend openai or openai-chat"
            ),
        }
    }

    /// The path of `--endpoint`. [`Server`] drops a `/v1` at the end of its URL, so that is put back.
    pub(super) fn path(&self) -> Option<String> {
        let endpoint = self.endpoint.as_deref()?.trim_start_matches('/');
        let base = self.base_url.as_deref().unwrap_or_default();
        let base = base.split('?').next().unwrap_or_default();
        let needs_v1 = base.trim_end_matches('/').ends_with("/v1") && !endpoint.starts_with("v1/");
        Some(format!("{}/{endpoint}", if needs_v1 { "/v1" } else { "" }))
    }
}

impl Args {
    /// Asks the server only if no flag names the model.
    pub(super) fn model(&self, server: &Server) -> Result<Model> {
        let named = self
            .server
            .model
            .as_ref()
            .or(self.server.served_model_name.as_ref());
        let (id, found) = match named {
            Some(name) => (name.clone(), TokenizerSource::Auto(name.clone())),
            None => first_model(server)?,
        };
        let tokenizer = match self.prompts.tokenizer.as_deref() {
            None => found,
            Some("server") => TokenizerSource::Server,
            Some("words") => TokenizerSource::Words,
            Some(name) => TokenizerSource::HuggingFace(name.to_owned()),
        };
        let served = self
            .server
            .served_model_name
            .as_ref()
            .unwrap_or(&id)
            .clone();
        Ok(Model {
            id,
            served,
            tokenizer,
        })
    }
}

fn first_model(server: &Server) -> Result<(String, TokenizerSource)> {
    let models = blocking(Client::new(server.within(server.timeouts().connect)).models())?;
    let url = server.url();
    let models =
        models.with_context(|| format!("cannot list the models of {url} (--model names one)"))?;
    let model = models.first().with_context(|| {
        format!("{url} lists no model; wait until it is ready, or give --model")
    })?;
    if models.len() > 1 {
        terminal::note(format_args!(
            "{url} lists {} models; --model picks another",
            models.len()
        ));
    }
    let tokenizer = if model.is_simulated() {
        TokenizerSource::Words
    } else {
        TokenizerSource::Auto(model.root.as_ref().unwrap_or(&model.id).clone())
    };
    Ok((model.id.clone(), tokenizer))
}
