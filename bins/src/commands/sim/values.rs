//! The values that the simulator's flags take.

use std::ops::RangeInclusive;
use std::time::Duration;

fn number(text: &str, range: RangeInclusive<f64>) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("give a number from {} to {}", range.start(), range.end()))
}

pub fn share(text: &str) -> Result<f64, String> {
    number(text, 0.0..=1.0)
}

pub fn factor(text: &str) -> Result<f64, String> {
    number(text, 0.001..=1e6)
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    number(text, 0.0..=1e7).map(Duration::from_secs_f64)
}

pub fn milliseconds(text: &str) -> Result<Duration, String> {
    seconds(text).map(|time| time / 1000)
}

/// `HOST:PORT`, also from a URL.
pub fn address(text: &str) -> Result<String, String> {
    let address = text.trim_start_matches("http://").trim_end_matches('/');
    match address.rsplit_once(':') {
        Some((host, port))
            if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() =>
        {
            Ok(address.to_owned())
        }
        _ => Err("give HOST:PORT, such as 127.0.0.1:8000".to_owned()),
    }
}
