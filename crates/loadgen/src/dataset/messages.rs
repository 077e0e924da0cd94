//! Chat messages in files: their roles, and the images in them.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use infersweep_source::read_bytes;
use serde_json::{Map, Value, json};

const IMAGE_LIMIT: u64 = 64 << 20;

/// What one side said in a recorded conversation.
pub(super) enum Said {
    System(String),
    User(String),
    Assistant(String),
}

/// One item of a ShareGPT conversation, in any of its spellings. `position` counts from 0.
pub(super) fn said(item: Value, position: usize) -> Vec<Said> {
    let text = |keys: &[&str]| {
        keys.iter()
            .find_map(|key| item[key].as_str())
            .map(str::to_owned)
    };
    if let Some(question) = text(&["human"]) {
        let answer = text(&["assistant"]).map(Said::Assistant);
        return [Said::User(question)].into_iter().chain(answer).collect();
    }
    let words = text(&["value", "content", "text"]).or(item.as_str().map(str::to_owned));
    let parts = item["content"].as_array().into_iter().flatten();
    let words = words.unwrap_or_else(|| parts.filter_map(|part| part["text"].as_str()).collect());
    let role = text(&["from", "role"]).map(|role| role.trim().to_ascii_lowercase());
    vec![match role.as_deref() {
        Some("system" | "developer") => Said::System(words),
        Some("human" | "user") => Said::User(words),
        None if position.is_multiple_of(2) => Said::User(words),
        _ => Said::Assistant(words),
    }]
}

/// Whether these request fields make the server go on with the last message.
pub(super) fn asks_to_continue(fields: &Map<String, Value>) -> bool {
    let flag = |name: &str| fields.get(name).and_then(Value::as_bool);
    flag("continue_final_message") == Some(true) || flag("add_generation_prompt") == Some(false)
}

/// Removes the assistant's answer from the end of a chat, and gives its text.
pub(super) fn take_answer(messages: &mut Vec<Value>) -> Option<String> {
    let last = messages.last()?;
    // DeepSeek's, Mistral's and Moonshot's APIs mark a message that is to be continued.
    if last["prefix"] == true || last["partial"] == true {
        return None;
    }
    let asked = messages.iter().rposition(|it| it["role"] != "assistant")?;
    let mut answer = String::new();
    for message in messages.drain(asked + 1..) {
        let items = |key: &str| message[key].as_array().into_iter().flatten();
        let parts = items("content").map(|part| &part["text"]);
        let calls = items("tool_calls").map(|call| &call["function"]["arguments"]);
        let texts = parts.chain(calls).chain([&message["content"]]);
        answer.extend(texts.filter_map(Value::as_str));
    }
    (!answer.is_empty()).then_some(answer)
}

/// The format of an image that is given in base64, which its first letters tell.
pub(super) fn embedded_format(text: &str) -> Option<&'static str> {
    let starts = [
        ("iVBORw0KGgo", "png"),
        ("/9j/", "jpeg"),
        ("R0lGOD", "gif"),
        ("UklGR", "webp"),
    ];
    let (_, kind) = starts
        .into_iter()
        .find(|(start, _)| text.starts_with(start))?;
    // A file's name has a dot, and base64 has none.
    (!text.contains('.')).then_some(kind)
}

/// `place` is a URL, a path or the image itself in base64.
pub(super) fn image_part(place: &str) -> Value {
    let place = match embedded_format(place) {
        Some(kind) => format!("data:image/{kind};base64,{place}"),
        None => place.to_owned(),
    };
    json!({ "type": "image_url", "image_url": { "url": place } })
}

fn parts(messages: &mut [Value]) -> impl Iterator<Item = &mut Value> {
    let lists = messages
        .iter_mut()
        .filter_map(|message| message.get_mut("content")?.as_array_mut());
    lists.flatten()
}

/// The URL of an image part, if it names a file that the client has to read.
fn local_url(part: &mut Value) -> Option<&mut String> {
    let Value::String(url) = part.pointer_mut("/image_url/url")? else {
        return None;
    };
    let is_remote = ["http://", "https://", "data:", "file://"]
        .iter()
        .any(|scheme| url.starts_with(scheme));
    (!is_remote).then_some(url)
}

/// Gives each image OpenAI's shape, and finds its file: beside the prompt file, or from here.
pub(super) fn find_images(messages: &mut [Value], folder: &Path) -> Result<(), String> {
    for part in parts(messages) {
        if let Some(place) = part["image"].as_str().or(part["image_url"].as_str()) {
            *part = image_part(place);
        }
        let Some(url) = local_url(part) else { continue };
        media_type(url)?;
        let places = [folder.join(&*url), url.as_str().into()];
        let found = places.into_iter().find(|place| place.is_file());
        let found = found.ok_or_else(|| {
            format!("there is no image {url:.200}; give its path from the file's folder")
        })?;
        *url = found.to_string_lossy().into_owned();
    }
    Ok(())
}

/// Puts the content of each image's file into the messages.
pub(crate) fn inline_images(messages: &mut [Value]) -> Result<(), String> {
    for url in parts(messages).filter_map(local_url) {
        let bytes = read_bytes(&*url, IMAGE_LIMIT).map_err(|error| error.to_string())?;
        *url = format!(
            "data:image/{};base64,{}",
            media_type(url)?,
            BASE64_STANDARD.encode(bytes)
        );
    }
    Ok(())
}

fn media_type(path: &str) -> Result<&'static str, String> {
    let ending = Path::new(path)
        .extension()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let ending = if ending == "jpg" {
        "jpeg".into()
    } else {
        ending
    };
    let known = ["png", "jpeg", "webp", "gif", "bmp", "tiff"]
        .into_iter()
        .find(|kind| ending == *kind);
    known.ok_or_else(|| {
        format!("`{path:.60}` is no URL, and no file of PNG, JPEG, WebP, GIF, BMP or TIFF")
    })
}
