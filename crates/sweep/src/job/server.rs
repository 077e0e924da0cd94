//! The server that a job's requests go to.

use std::collections::BTreeMap;
use std::time::Duration;

use infersweep_launch::deployment::{External, Text};
use infersweep_launch::supervise::expand;
use infersweep_openai::{Client, Model, Proxies, Server, blocking};
use serde::{Deserialize, Serialize};

use super::JobSpec;
use crate::failure::Blamed;
use crate::{Blame, Failure};

/// How to reach a server. Its variables are read only in [`server`](Self::server), so it can be
/// stored without a secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Access {
    /// That of the server which the job has started. An `external` one takes its place.
    url: String,
    external: Option<External>,
    headers: BTreeMap<String, String>,
}

impl JobSpec {
    /// How to reach its endpoint, or else the server that it has started at `url`.
    pub(crate) fn access(&self, url: &str) -> Access {
        Access {
            url: url.to_owned(),
            external: self.deployment.external.clone(),
            headers: self.headers.clone(),
        }
    }
}

impl Access {
    pub fn server(&self) -> Result<Server, Failure> {
        let mut server = match &self.external {
            Some(external) => external_server(external)?,
            None => Server::new(&self.url).blame(Blame::Recipe)?,
        };
        for (name, value) in &self.headers {
            let value = expand(value).blame(Blame::Recipe)?;
            server = server.with_header(name, &value).blame(Blame::Recipe)?;
        }
        Ok(server)
    }
}

/// Like `bench`, it goes through the environment's proxy.
fn external_server(external: &External) -> Result<Server, Failure> {
    let url = external.base_url.render_variables().blame(Blame::Recipe)?;
    let key = external.api_key.as_ref().map(Text::render_variables);
    let server = Server::new(&url)
        .and_then(|server| server.with_proxies(Proxies::from_env()))
        .blame(Blame::Recipe)?;
    match key.transpose().blame(Blame::Recipe)? {
        Some(key) if !key.is_empty() => server.with_api_key(&key).blame(Blame::Recipe),
        _ => Ok(server),
    }
}

/// The models that a server lists, or why it lists none.
pub(crate) fn models(server: &Server) -> Result<Vec<Model>, String> {
    const PATIENCE: Duration = Duration::from_secs(10);
    let answer = blocking(Client::new(server.within(PATIENCE)).models());
    match answer.map_err(|error| error.to_string())? {
        Ok(models) if models.is_empty() => Err("the list is empty".to_owned()),
        listed => listed.map_err(|failure| failure.to_string()),
    }
}
