//! Reading the engines' metrics on a thread of its own while the clock runs.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use infersweep_measurement::ServerMetrics;
use infersweep_openai::{BadServer, Client, Server, blocking};

use super::endpoint::MetricsEndpoint;
use super::prometheus::Scrapes;
use super::series::SHORTEST_STEP_S;
use super::track::{Track, Tracks, spacing};
use crate::{Phase, Progress};

const TIMEOUT: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// An engine renders its metrics in the process that streams its tokens. A pause of this many times
/// the cost of a scrape keeps that under 2% of its time.
const PAUSE_PER_SCRAPE: u32 = 50;
/// A generous cost of rendering a page. A scrape that took longer has waited, for a core or for
/// the engine's step to end, and waiting costs the engine nothing.
const COST_PER_BYTE: Duration = Duration::from_micros(1);

struct Source {
    server: Server,
    path: String,
    track: Track,
    /// Every series, where they are all wanted.
    series: Option<Scrapes>,
    answers: u32,
    /// Why the latest scrape gave nothing.
    problem: Option<String>,
}

impl Source {
    fn url(&self) -> String {
        format!("{}{}", self.server.url(), self.path)
    }

    fn is_own(&self) -> bool {
        self.track.endpoint.url.is_none()
    }

    fn absorb(&mut self, at: f64, text: &str) -> Option<String> {
        let is_known = self.track.push(at, text);
        // The further nodes of a worker answer, and have nothing to tell.
        let may_be_empty = !self.is_own() && !self.track.endpoint.is_expected;
        self.answers += 1;
        match self.series.as_mut() {
            Some(series) => {
                series.absorb(text);
                series
                    .is_full()
                    .then(|| "it has over 100,000 series".into())
            }
            None => {
                (!is_known && !may_be_empty).then(|| "it has no metric of a known engine".into())
            }
        }
    }
}

/// What was scraped during one measurement.
#[derive(Debug, Default)]
pub struct Scraped {
    pub tracks: Tracks,
    /// Every series, if the scraper was to keep them.
    pub metrics: ServerMetrics,
    pub warnings: Vec<String>,
}

pub struct Scraper {
    sources: Vec<Source>,
    /// `None` goes by the length of the run and the cost of a scrape.
    interval: Option<Duration>,
    /// The lowest cost of a scrape so far.
    cheapest: Duration,
}

impl Scraper {
    pub fn new(server: &Server, endpoints: &[MetricsEndpoint]) -> Result<Self, BadServer> {
        let mut sources: Vec<Source> = Vec::new();
        for endpoint in endpoints {
            let url = endpoint
                .url
                .as_deref()
                .map(|url| url.trim().trim_end_matches('/'));
            let (origin, path) = match url.and_then(|url| {
                url.match_indices('/')
                    .nth(2)
                    .map(|(at, _)| url.split_at(at))
            }) {
                Some((origin, path)) => (Some(origin), path),
                None => (url, "/metrics"),
            };
            let new = Source {
                // Another server does not get the key of the one under load.
                server: origin.map_or_else(|| Ok(server.clone()), Server::new)?,
                path: path.to_owned(),
                track: Track::new(endpoint.clone()),
                series: None,
                answers: 0,
                problem: None,
            };
            match sources.iter_mut().find(|known| known.url() == new.url()) {
                Some(known) if known.is_own() => known.track = new.track,
                Some(_) => {}
                None => sources.push(new),
            }
        }
        Ok(Self {
            sources,
            interval: None,
            cheapest: TIMEOUT,
        })
    }

    /// Also keeps a summary of every series, which needs evenly spaced scrapes.
    pub fn keeping_every_series(mut self, interval: Duration) -> Self {
        for source in &mut self.sources {
            source.series = Some(Scrapes::default());
        }
        self.interval = Some(interval);
        self
    }

    /// Scrapes while the clock of `work` runs, which it learns from the progress that `work` reports.
    pub fn during<T>(
        self,
        progress: &mut dyn FnMut(&Progress),
        work: impl FnOnce(&mut dyn FnMut(&Progress)) -> T,
    ) -> (T, Scraped) {
        let scraper = &Mutex::new(self);
        let lock = move || scraper.lock().unwrap_or_else(PoisonError::into_inner);
        let (started, signal) = mpsc::channel::<Instant>();
        let result = std::thread::scope(|scope| {
            scope.spawn(move || {
                let Ok(origin) = signal.recv() else { return };
                let mut is_running = !lock().sources.is_empty();
                while is_running {
                    let pause = lock().pause(origin.elapsed());
                    is_running = signal.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
                    lock().scrape(Some(origin));
                }
            });
            work(&mut move |now| {
                if now.phase != Phase::Ready {
                    return progress(now);
                }
                // Before the caller's turn, in which several clients may line up.
                lock().first_scrape();
                progress(now);
                let _ = started.send(Instant::now());
            })
        });
        (result, lock().finish())
    }

    fn pause(&self, elapsed: Duration) -> Duration {
        // A run that ends soon needs some ten readings. Later, one for each step of the series will do.
        let seconds = elapsed.as_secs_f64();
        let early = (seconds / 10.0).min(SHORTEST_STEP_S);
        let spaced = Duration::from_secs_f64(spacing(seconds).max(early));
        let cheap = self.cheapest * PAUSE_PER_SCRAPE;
        self.interval
            .unwrap_or(spaced.max(cheap).max(SHORTEST_PAUSE))
    }

    fn first_scrape(&mut self) {
        self.scrape(None);
        // What has no metrics, such as a gateway, is not troubled again. But if only some workers
        // are silent, the figures of the others are not those of the deployment.
        let has_workers = self
            .sources
            .iter()
            .any(|it| !it.is_own() && it.problem.is_none());
        self.sources.retain(|it| {
            it.problem.is_none() || it.track.endpoint.is_expected || (has_workers && !it.is_own())
        });
        for source in &mut self.sources {
            source.track.is_whole = source.problem.is_none();
        }
        // The first scrape is slow, and alone would set too long a pause.
        if self.interval.is_none() && self.sources.iter().all(|it| it.problem.is_none()) {
            self.ask_all();
        }
    }

    fn scrape(&mut self, origin: Option<Instant>) {
        let replies = self.ask_all();
        for (source, (reply, arrived)) in self.sources.iter_mut().zip(replies) {
            let at = origin.map_or(0.0, |origin| (arrived - origin).as_secs_f64());
            source.problem = match reply {
                Ok(text) => source.absorb(at, &text),
                Err(problem) => Some(problem),
            };
        }
    }

    /// Each source's page or why there is none, and when that was known.
    fn ask_all(&mut self) -> Vec<(Result<String, String>, Instant)> {
        let began = Instant::now();
        let ask = |source: &Source| {
            let (mut client, path) = (
                Client::new(source.server.within(TIMEOUT)),
                source.path.clone(),
            );
            async move {
                let page = client.get(&path).await.map_err(|it| it.to_string());
                (
                    page.map(|it| String::from_utf8_lossy(&it).into_owned()),
                    Instant::now(),
                )
            }
        };
        let all = async {
            let asked: Vec<_> = self.sources.iter().map(ask).map(tokio::spawn).collect();
            let mut replies = Vec::new();
            for reply in asked {
                replies.push(
                    reply
                        .await
                        .unwrap_or_else(|it| (Err(it.to_string()), began)),
                );
            }
            replies
        };
        // Without a runtime this scrape is missed, as when an endpoint fails.
        let replies = blocking(all).unwrap_or_default();
        let costs = replies.iter().filter_map(|(page, arrived)| {
            let bytes = u32::try_from(page.as_ref().ok()?.len()).unwrap_or(u32::MAX);
            Some((*arrived - began).min(COST_PER_BYTE * bytes))
        });
        if let Some(cost) = costs.max() {
            self.cheapest = self.cheapest.min(cost);
        }
        replies
    }

    fn finish(&mut self) -> Scraped {
        let mut scraped = Scraped::default();
        for mut source in self.sources.drain(..) {
            let url = source.url();
            // One scrape shows no increase, and a zero would pass for a measurement.
            let series = source
                .series
                .as_ref()
                .filter(|it| source.answers > 1 && !it.is_full());
            if let Some(series) = series {
                series.export(&url, &mut scraped.metrics);
            }
            if let Some(problem) = &source.problem {
                source.track.is_whole = false;
                let warning = format!("the metrics at {url} are missing or end early: {problem}");
                scraped.warnings.push(warning);
            }
            scraped.tracks.0.push(source.track);
        }
        scraped
    }
}
