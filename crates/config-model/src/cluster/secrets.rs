//! Telling a secret by its name, and keeping it out of stored files.

use indexmap::IndexMap;
use serde::Serializer;

use super::Setting;

/// Whether a variable or a flag of this name holds a secret, as `HF_TOKEN` and `api-key` do.
///
/// It goes by whole words, so `MAX_TOKENS`, `EOS_TOKEN` and `NCCL_IB_PKEY` are no secrets.
pub fn is_secret(name: &str) -> bool {
    const SECRET_ANYWHERE: [&str; 4] = ["PASSPHRASE", "PASSWD", "PASSWORD", "SECRET"];
    const SECRET_AT_THE_END: [&str; 8] = [
        "APIKEY",
        "AUTHORIZATION",
        "AUTHTOKEN",
        "CREDENTIAL",
        "JWT",
        "KEY",
        "PAT",
        "TOKEN",
    ];
    // These make a key or a token a secret wherever it stands in the name.
    const ISSUERS: [&str; 11] = [
        "ACCESS", "API", "AUTH", "BEARER", "GH", "GITHUB", "GITLAB", "HF", "HUB", "NGC", "PRIVATE",
    ];
    // These tell one of several secrets from the others. `AWS_ACCESS_KEY_ID` is renewed with its key.
    const SUFFIXES: [&str; 12] = [
        "ADMIN",
        "CI",
        "DEV",
        "ID",
        "PROD",
        "PRODUCTION",
        "READ",
        "READONLY",
        "RO",
        "RW",
        "STAGING",
        "WRITE",
    ];
    // These make a key or a token one of the model's or the engine's.
    const OF_THE_MODEL: [&str; 11] = [
        "BOS", "CACHE", "END", "EOS", "FIRST", "PAD", "PER", "ROUTING", "SORT", "START", "STOP",
    ];
    // These name where a secret is, or a setting about it.
    const ABOUT_ONE: [&str; 8] = [
        "DIR", "DISABLE", "ENABLE", "FILE", "MAX", "MIN", "PATH", "USE",
    ];
    const PROPERTIES: [&str; 9] = [
        "HEADER", "LEN", "LENGTH", "LIMIT", "NAME", "TIMEOUT", "TTL", "TYPE", "URL",
    ];
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name.split(['_', '-', '.']).collect();
    let has_any = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let is_suffix =
        |word: &&str| SUFFIXES.contains(word) || word.bytes().all(|b| b.is_ascii_digit());
    let last = words.iter().copied().rfind(|word| !is_suffix(word));
    let ends_like_one = last.is_some_and(|word| SECRET_AT_THE_END.contains(&word));
    let is_issued = words
        .windows(2)
        .any(|pair| ISSUERS.contains(&pair[0]) && matches!(pair[1], "KEY" | "TOKEN"))
        || has_any(&["APIKEY", "AUTHTOKEN"]);
    let is_named_so = has_any(&SECRET_ANYWHERE)
        || is_issued && !has_any(&PROPERTIES)
        || ends_like_one && !has_any(&OF_THE_MODEL);
    is_named_so && !has_any(&ABOUT_ONE) && !words.ends_with(&["TOKEN", "ID"])
}

/// The password of a URL such as `redis://user:password@host`.
pub fn url_password(text: &str) -> Option<&str> {
    let authority = text.split_once("://")?.1.split('/').next()?;
    let (_user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    Some(password).filter(|password| !password.is_empty())
}

fn holds_secret(name: &str, value: &str) -> bool {
    is_secret(name) || url_password(value).is_some()
}

/// The value of a variable, if it is a secret that is spelt out and not written as `$NAME`.
pub(super) fn typed(name: &str, value: &Setting) -> Option<String> {
    let text = value.as_str();
    let starts_name = |c: char| c.is_ascii_alphabetic() || c == '_' || c == '{';
    let names_a_variable = |part: &str| {
        part.split('$')
            .skip(1)
            .any(|rest| rest.starts_with(starts_name))
    };
    let is_typed = !text.is_empty() && !text.split("$$").any(names_a_variable);
    (is_typed && holds_secret(name, text)).then(|| text.replace("$$", "$"))
}

/// The secrets that `text` spells out as `NAME=VALUE`, as a script or an `--env=` option may.
pub(super) fn assigned_in(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', '\t', '\n', ',', ';']).filter_map(|word| {
        let (name, value) = word
            .strip_prefix("--env=")
            .unwrap_or(word)
            .split_once('=')?;
        (holds_secret(name, value) && !value.is_empty() && !value.contains('$')).then_some(name)
    })
}

/// The variables, with `$NAME` in the place of each typed secret.
pub(super) fn without_secrets(variables: &IndexMap<String, Setting>) -> IndexMap<String, String> {
    let stored = |(name, value): (&String, &Setting)| match typed(name, value) {
        Some(_) => (name.clone(), format!("${name}")),
        None => (name.clone(), value.as_str().to_owned()),
    };
    variables.iter().map(stored).collect()
}

pub(super) fn serialize_without_secrets<S: Serializer>(
    variables: &IndexMap<String, Setting>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(without_secrets(variables))
}

#[cfg(test)]
mod tests {
    use super::is_secret;

    #[test]
    fn secrets_are_told_from_settings_that_bear_on_a_result() {
        let secrets = "HF_TOKEN HF_TOKEN_2 VLLM_API_KEY AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID \
            --api-key hf_token DB_PASSWORD NGC_APIKEY SLURM_JWT GITHUB_TOKEN_RO \
            WANDB_API_KEY_PROD REDIS_CACHE_PASSWORD HF_TOKEN_TEAM MY_TOKEN_RW CACHE_API_KEY";
        for name in secrets.split_whitespace() {
            assert!(is_secret(name), "{name}");
        }
        let settings = "MAX_TOKENS NCCL_IB_PKEY HF_TOKEN_PATH TOKENIZERS_PARALLELISM MONKEY \
            think-end-token eos-token image-token-id SGLANG_NUM_EXPERTS_PER_TOKEN PASSWORD_FILE \
            MAX_TOKEN_LEN TOKEN_ID TOKEN_BUDGET API_KEY_HEADER CACHE_KEY_PROD";
        for name in settings.split_whitespace() {
            assert!(!is_secret(name), "{name}");
        }
    }
}
