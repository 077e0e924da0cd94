//! Values of result files, whose types differ between their writers and versions.

use serde_json::Value;

/// Reads the numbers, flags and words of JSON, quoted or not.
pub trait Loose {
    /// A finite number.
    fn number(&self) -> Option<f64>;

    /// A boolean, or text that [`parse_flag`] takes.
    fn flag(&self) -> Option<bool>;

    /// Text that is not blank, without the spaces around it, or a number or a boolean as text.
    fn word(&self) -> Option<String>;

    /// The items of a list. Anything else has none.
    fn items(&self) -> &[Value];

    /// The fields of an object. Anything else has none.
    fn fields(&self) -> impl Iterator<Item = (&String, &Value)>;

    /// A number above zero.
    fn positive(&self) -> Option<f64> {
        self.number().filter(|number| *number > 0.0)
    }

    /// A whole number that fits `T`.
    fn count<T: TryFrom<u64>>(&self) -> Option<T> {
        let whole = self
            .number()
            .filter(|number| *number >= 0.0 && number.fract() == 0.0)?;
        T::try_from(whole as u64).ok()
    }
}

impl Loose for Value {
    fn number(&self) -> Option<f64> {
        let number = self.as_f64().or_else(|| self.as_str()?.trim().parse().ok());
        number.filter(|number| number.is_finite())
    }

    fn flag(&self) -> Option<bool> {
        self.as_bool().or_else(|| parse_flag(self.as_str()?))
    }

    fn word(&self) -> Option<String> {
        match self {
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Value::Number(_) | Value::Bool(_) => Some(self.to_string()),
            _ => None,
        }
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }
}

/// A switch as workflows and result files write it: `true`, `yes`, `on` or `1`, or their opposites.
pub fn parse_flag(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Parses JSON that Python may have written, by calling `read`. Its `NaN` and `Infinity` become null.
pub fn parse_python_json<T>(
    text: &str,
    read: impl Fn(&str) -> serde_json::Result<T>,
) -> serde_json::Result<T> {
    read(text).or_else(|error| match without_non_finite(text) {
        Some(text) if error.is_syntax() => read(&text),
        _ => Err(error),
    })
}

/// Python writes `NaN` and `Infinity`, which are not JSON. They mean that there is no figure.
fn without_non_finite(text: &str) -> Option<String> {
    let (mut out, mut copied) = (String::new(), 0);
    let (mut in_string, mut escaped) = (false, false);
    for (at, byte) in text.bytes().enumerate() {
        if in_string {
            in_string = escaped || byte != b'"';
            escaped = !escaped && byte == b'\\';
        } else if byte == b'"' {
            in_string = true;
        } else if at >= copied && matches!(byte, b'N' | b'I' | b'-') {
            let words = ["NaN", "Infinity", "-Infinity"];
            if let Some(word) = words.iter().find(|word| text[at..].starts_with(**word)) {
                out.push_str(&text[copied..at]);
                out.push_str("null");
                copied = at + word.len();
            }
        }
    }
    (copied > 0).then(|| out + &text[copied..])
}
