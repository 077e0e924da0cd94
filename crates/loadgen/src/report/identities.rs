//! The identities that a sound measurement satisfies.
//!
//! Each check has a floor in seconds beside its share, because a busy machine bends a run of
//! milliseconds out of any proportion. The delays of the client's own timers show how busy the
//! machine was, and what they explain is not held against the server.

use std::time::Duration;

use infersweep_measurement::{Doubt, LEAST_EXPLAINED};

use super::Expected;
use super::client::Client;
use super::in_flight::{Concurrency, busy_spans};
use super::steady::Steady;
use crate::samples::Signs;
use crate::stats::{Summary, ratio};
use crate::telemetry::Figure;
use crate::{Sample, Samples};

/// A loss of less time than this raises no doubt.
const LEAST_LOSS: Duration = Duration::from_secs(1);
/// The share of a run that may be lost to stalls.
const STALLED_SHARE: f64 = 0.05;
/// A silence is a stall if it is this many times what a prefill explains.
const PREFILLS_IN_A_STALL: f64 = 3.0;
/// A reply was held back if it waited this many times as long as the client's own timers did.
const DELAYS_IN_A_HOLD: f64 = 3.0;
/// Text tokenizes into nearly, but not exactly, the tokens that it was made from.
const TEXT_TOLERANCE: f64 = 1.25;
/// Where the events confirm the text's count, only special tokens can be missing from it.
const CONFIRMED_TOLERANCE: f64 = 1.1;
/// The share of unshared prompts that may come from a cache.
const CACHED_SHARE: f64 = 0.1;
/// The share by which the server's count of generated tokens may exceed the client's.
const OTHERS_SHARE: f64 = 0.1;
/// The share of the time that passes by which the wait of requests at a steady rate may grow.
const QUEUE_GROWTH: f64 = 0.1;
/// The first tokens of random prompts can agree by chance.
const CHANCE_TOKENS: u32 = 4;

/// An identity that does not hold.
pub(super) struct Broken {
    pub(super) doubt: Doubt,
    /// The figures that disagree.
    pub(super) evidence: String,
}

/// Every identity that the run breaks.
pub(super) fn broken(
    samples: &Samples,
    expected: Expected,
    concurrency: &Concurrency,
    client: &Client,
) -> Vec<Broken> {
    let client_away = client.loop_lag_ms.max / 1e3;
    let stall = output_never_stops(samples, expected, client_away);
    let found = [
        // A stall explains why some requests were slow.
        stall.or_else(|| littles_law_on_medians(samples, expected, client)),
        littles_law_on_means(samples, concurrency, client),
        schedule_is_kept(samples, client).or_else(|| queue_does_not_grow(samples, expected)),
        most_replies(
            samples,
            client,
            Doubt::Buffered,
            "began with a burst of tokens",
            |it| it.held_ms,
        ),
        most_replies(
            samples,
            client,
            Doubt::GapsMismatch,
            "ended long after their last token",
            |it| it.late_ms,
        ),
        text_matches_usage(samples),
        nothing_is_cached(samples, expected),
        nobody_else_is_served(samples),
    ];
    found.into_iter().flatten().collect()
}

fn summary(samples: &Samples, value: impl Fn(&Sample) -> Option<f64>) -> Summary {
    Summary::of(
        samples.successes().filter_map(value).collect(),
        &[90.0, 100.0],
    )
}

/// The seconds for which a prefill may rightly keep the server silent.
fn prefill_time(samples: &Samples, expected: Expected) -> f64 {
    let ttft = summary(samples, |sample| Some(sample.ttft()?.as_secs_f64()));
    let prompt = summary(samples, |sample| Some(sample.prompt_tokens.into()));
    let ((_, p90_ttft), (_, longest_prompt)) = (ttft.percentiles[0], prompt.percentiles[1]);
    // Most prompts that share a prefix are cached, and say little of one that is not.
    let usual = if expected.shared_prefixes {
        p90_ttft
    } else {
        ttft.median
    };
    usual * ratio(longest_prompt, prompt.median).max(1.0)
}

/// The usual seconds between two events of a stream, which a long stream interval makes many.
fn usual_gap(samples: &Samples) -> f64 {
    samples.gaps.summary(&[]).median / 1e3
}

/// While requests are in flight, some of them get output.
fn output_never_stops(samples: &Samples, expected: Expected, client_away: f64) -> Option<Broken> {
    let spans = busy_spans(samples);
    let silences = spans
        .iter()
        .flat_map(|busy| samples.timeline.silences(busy, LEAST_LOSS));
    let silences: Vec<_> = silences.collect();
    if silences.is_empty() {
        return None;
    }
    let (prefill, gap) = (prefill_time(samples, expected), usual_gap(samples));
    // In a queue the time to the first token is no measure of a prefill. But prefills that silence
    // the server do so in every wave of requests, so a silence that is rare among waves is a stall.
    let waves = expected
        .concurrency
        .map_or(0, |slots| samples.requests.len() as u64 / slots.max(1));
    let are_rare =
        expected.alike && !expected.shared_prefixes && 4 * silences.len() as u64 <= waves;
    let lost: f64 = silences
        .iter()
        .filter_map(|silence| {
            let seconds = (silence.end - silence.start).as_secs_f64();
            let is_first = silence.start < LEAST_LOSS / 10;
            let least = if are_rare && !is_first {
                prefill.min(1.0)
            } else {
                prefill
            };
            // A client that was not running hears nothing either.
            (seconds > PREFILLS_IN_A_STALL * least.max(gap) && seconds > 2.0 * client_away)
                .then_some(seconds)
        })
        .sum();
    let duration = samples.duration.as_secs_f64();
    (lost > STALLED_SHARE * duration).then(|| Broken {
        doubt: Doubt::Stalled,
        evidence: format!("no request got any output for {lost:.1} s of {duration:.1} s"),
    })
}

/// Under a constant load of like requests, each part of the run gives about as much output.
pub(super) fn output_is_steady(
    samples: &Samples,
    expected: Expected,
    steady: &Steady,
) -> Option<Broken> {
    expected.concurrency.filter(|_| expected.alike)?;
    let part = (steady.end - steady.start).as_secs_f64() / steady.rates.len() as f64;
    let rates = Summary::of(steady.rates.clone(), &[0.0]);
    let (_, lowest) = rates.percentiles[0];
    // A shorter part could fall within the prefill of one wave, or between two events.
    let usual_pause = || prefill_time(samples, expected).max(usual_gap(samples));
    let is_long = || part > 2.0 * LEAST_LOSS.as_secs_f64() && part > 4.0 * usual_pause();
    (3.0 * lowest < rates.median && is_long()).then(|| Broken {
        doubt: Doubt::Stalled,
        evidence: format!(
            "for {part:.0} s the output fell to {lowest:.0} tok/s, from a usual {:.0}",
            rates.median
        ),
    })
}

/// Whether a share of a run leaves too much of it unexplained.
fn explains_too_little(share: f64, samples: &Samples, client: &Client) -> bool {
    let share = share + client.delayed_share;
    share < LEAST_EXPLAINED && samples.duration.mul_f64(1.0 - share) > LEAST_LOSS
}

/// The requests a second times their mean time is the intended concurrency.
fn littles_law_on_means(
    samples: &Samples,
    concurrency: &Concurrency,
    client: &Client,
) -> Option<Broken> {
    let (intended, mean) = (concurrency.intended?, concurrency.mean);
    // A request that waited for the client held its slot.
    let lags = samples
        .requests
        .iter()
        .map(|it| it.sent.saturating_sub(it.due));
    let waiting = ratio(
        lags.sum::<Duration>().as_secs_f64(),
        samples.duration.as_secs_f64(),
    );
    explains_too_little(ratio(mean + waiting, intended as f64), samples, client).then(|| Broken {
        doubt: Doubt::UnderLoaded,
        evidence: format!("on average {mean:.1} of {intended} requests were in flight"),
    })
}

/// Where requests are alike, the median one accounts for the run as well as the mean does.
fn littles_law_on_medians(
    samples: &Samples,
    expected: Expected,
    client: &Client,
) -> Option<Broken> {
    expected.concurrency.filter(|_| expected.alike)?;
    let Summary { mean, median, .. } = summary(samples, |sample| Some(sample.e2el().as_secs_f64()));
    explains_too_little(ratio(median, mean), samples, client).then(|| Broken {
        doubt: Doubt::Uneven,
        evidence: format!("the median request took {median:.2} s, and the mean {mean:.2} s"),
    })
}

/// An open loop's requests find a free slot. A chance burst waits for less than one request takes.
fn schedule_is_kept(samples: &Samples, client: &Client) -> Option<Broken> {
    let waits = summary(samples, |it| {
        Some(it.due.saturating_sub(it.scheduled?).as_secs_f64())
    });
    let (_, p90_wait) = waits.percentiles[0];
    let latency = summary(samples, |it| Some(it.e2el().as_secs_f64())).median;
    let delayed = client.delayed_share * samples.duration.as_secs_f64();
    (p90_wait > latency.max(LEAST_LOSS.as_secs_f64()) + delayed).then(|| Broken {
        doubt: Doubt::BehindRate,
        evidence: format!(
            "a tenth of the requests left {p90_wait:.1} s or more behind their schedule"
        ),
    })
}

/// At a rate that the server can serve, late requests wait no longer than early ones. At any other,
/// the latencies only tell how long the run lasted.
fn queue_does_not_grow(samples: &Samples, expected: Expected) -> Option<Broken> {
    let answered: Vec<_> = samples.successes().collect();
    // The median of fewer than five requests is chance.
    let quarter = Some(answered.len() / 4).filter(|count| expected.has_one_rate && *count >= 5)?;
    let medians = |time: fn(&Sample) -> Option<Duration>| {
        [0, 1, 2, 3].map(|part| {
            let times = answered[part * quarter..][..quarter].iter();
            let seconds = times.filter_map(|it| Some(time(it)?.as_secs_f64()));
            Summary::of(seconds.collect(), &[]).median
        })
    };
    let (waits, sent) = (medians(Sample::ttft), medians(|it| Some(it.sent)));
    // The first quarter meets an empty server.
    let grew =
        |from: usize| waits[from + 1] - waits[from] > QUEUE_GROWTH * (sent[from + 1] - sent[from]);
    let is_growing = grew(1) && grew(2) && waits[3] - waits[1] > LEAST_LOSS.as_secs_f64();
    is_growing.then(|| Broken {
        doubt: Doubt::BehindRate,
        evidence: format!(
            "the median TTFT grew from {:.1} s in the second quarter of the requests to {:.1} s in the last",
            waits[1], waits[3]
        ),
    })
}

/// Whether most replies waited for longer than the machine explains.
fn most_replies(
    samples: &Samples,
    client: &Client,
    doubt: Doubt,
    what: &str,
    waited_ms: fn(Signs) -> u16,
) -> Option<Broken> {
    let (all, least) = (
        samples.successes().count(),
        DELAYS_IN_A_HOLD * client.loop_lag_ms.p99,
    );
    let count = samples
        .successes()
        .filter(|sample| f64::from(waited_ms(sample.signs)) > least)
        .count();
    (2 * count > all && samples.duration > LEAST_LOSS / 4).then(|| Broken {
        doubt,
        evidence: format!("{count} of {all} replies {what}"),
    })
}

/// The text holds as many tokens as `usage` says.
fn text_matches_usage(samples: &Samples) -> Option<Broken> {
    let checks = &samples.text_checks;
    let off = checks.iter().filter(|it| {
        let tolerance = match it.is_confirmed {
            true => CONFIRMED_TOLERANCE,
            false => TEXT_TOLERANCE,
        };
        let exceeds = |more: u32, less: u32| f64::from(more) > tolerance * f64::from(less) + 4.0;
        exceeds(it.claimed, it.most) || exceeds(it.least, it.claimed)
    });
    let example = off.clone().next()?;
    // Only the replies whose events did not prove their count were checked.
    let among = checks.len().max(samples.successes().count().min(16));
    (2 * off.count() > among).then(|| Broken {
        doubt: Doubt::UsageMismatch,
        evidence: format!(
            "`usage` counted {} tokens in a reply whose text has {}, and most others differ too",
            example.claimed, example.least
        ),
    })
}

/// Prompts that share no more than their chat template find no more in a cache. A file's prompts may
/// share more, but not once they are sent a second time.
fn nothing_is_cached(samples: &Samples, expected: Expected) -> Option<Broken> {
    let shared = samples.template_tokens + samples.prompt_allowance + CHANCE_TOKENS;
    let (mut cached, mut all) = (0.0, 0.0);
    for sample in samples.successes() {
        cached += f64::from(sample.cached_tokens.unwrap_or(0).saturating_sub(shared));
        all += f64::from(sample.prompt_tokens);
    }
    // By default vLLM tells of cache hits only in its metrics. A preempted request finds its own prompt.
    let was_preempted = samples.engines.total(Figure::Preemptions) > Some(0.0);
    if let Some(hits) = server_count(samples, Figure::CacheHits).filter(|_| !was_preempted) {
        let by_right = f64::from(shared) * samples.requests.len() as f64;
        cached = f64::max(cached, hits - by_right);
    }
    let is_surprise = !expected.shared_prefixes || samples.repeats_prompts;
    (is_surprise && cached > CACHED_SHARE * all).then(|| Broken {
        doubt: Doubt::CacheHits,
        evidence: format!("{cached} of {all} prompt tokens were cached, beside the chat template"),
    })
}

/// One of the server's counters over the run. Several clients don't start and end with its scrapes.
fn server_count(samples: &Samples, figure: Figure) -> Option<f64> {
    let is_comparable = samples.effort.processes == 1 && samples.abandoned == 0;
    samples.engines.total(figure).filter(|_| is_comparable)
}

/// The server generates no more than this client asked for.
fn nobody_else_is_served(samples: &Samples) -> Option<Broken> {
    let generated = server_count(samples, Figure::GeneratedTokens)?;
    let most = |it: &Sample| match it.succeeded() {
        true => it.output_tokens,
        false => it.intended_output,
    };
    // An engine may count a token or a draft that it then drops.
    let ours: f64 = samples
        .requests
        .iter()
        .map(|it| f64::from(most(it)) + 2.0)
        .sum();
    (generated > (1.0 + OTHERS_SHARE) * ours).then(|| Broken {
        doubt: Doubt::OtherLoad,
        evidence: format!(
            "the server generated {generated} tokens, and about {ours} were for this client"
        ),
    })
}
