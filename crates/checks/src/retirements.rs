//! What `MODELS.md` retires, and from which day.
//!
//! The page is written for people. This reads its tables, and its sentences about a "last day".

use infersweep_config_model::Project;
use infersweep_source::{Place, SourceFile};
use jiff::civil::Date;

use crate::script::pattern;

/// What a search entry is, in the page's terms.
pub(crate) struct Subject<'a> {
    pub model: &'a str,
    /// `agentic`, or lengths such as `8k1k`.
    pub scenario: &'a str,
    pub precision: &'a str,
    pub speculates: bool,
}

pub(crate) struct Retirement {
    /// None means all.
    models: Vec<String>,
    scenario: Option<String>,
    precision: Option<String>,
    pub only_without_speculation: bool,
    /// The first day on which it is retired.
    pub since: Option<Date>,
    /// Whether the page says that it is decided but not yet carried out.
    pub pending: bool,
    pub place: Place,
}

#[derive(Default)]
pub(crate) struct Retirements(Vec<Retirement>);

impl Retirements {
    pub fn of(project: &Project) -> Self {
        let page = project.tree().read(&project.settings().policy.models_file);
        page.map(|page| Self::parse(&page)).unwrap_or_default()
    }

    /// What retires `subject` on `day`. A row without a date yields to any row that has one.
    pub fn find(&self, subject: &Subject<'_>, day: Option<Date>) -> Option<&Retirement> {
        let matching = self
            .0
            .iter()
            .filter(|retirement| retirement.covers(subject));
        let first = matching.min_by_key(|it| {
            // "Not yet enacted" holds for an arm, wherever else the page lists it.
            (
                it.only_without_speculation,
                !it.pending,
                it.since.unwrap_or(Date::MAX),
            )
        })?;
        Some(first).filter(|it| it.since.zip(day).is_none_or(|(since, day)| since <= day))
    }

    fn parse(page: &SourceFile) -> Self {
        let mut all: Vec<Retirement> = Vec::new();
        let (mut header, mut notice, mut section_start): (Vec<String>, _, _) =
            (Vec::new(), None, 0);
        for (line, number) in page.text().lines().map(str::trim).zip(1..) {
            let place = Place::at_line(page, number);
            if line.starts_with('#') {
                // A notice's heading names the last day.
                (notice, section_start) =
                    (date_in(line).and_then(|day| day.tomorrow().ok()), all.len());
            }
            if !line.starts_with('|') {
                header.clear();
                if line.to_lowercase().contains("not yet enacted") {
                    let arms = all[section_start..]
                        .iter_mut()
                        .filter(|it| it.only_without_speculation);
                    arms.for_each(|arm| arm.pending = true);
                }
                let sentence = line.split(". ").next().unwrap_or_default();
                if sentence.contains("last day") && !prefixes(sentence).is_empty() {
                    all.extend(Retirement::read(
                        prefixes(sentence),
                        sentence,
                        notice,
                        &place,
                    ));
                }
                continue;
            }
            let cells: Vec<&str> = line.trim_matches('|').split('|').map(str::trim).collect();
            if header.is_empty() {
                header = cells.iter().map(|cell| cell.to_lowercase()).collect();
            } else {
                let cell = |name: &str| {
                    let column = header.iter().position(|title| title.starts_with(name))?;
                    cells.get(column).copied()
                };
                all.extend(row(&cell, notice, &place));
            }
        }
        Self(all)
    }
}

fn row<'a>(
    cell: &dyn Fn(&str) -> Option<&'a str>,
    notice: Option<Date>,
    place: &Place,
) -> Vec<Retirement> {
    if let (Some(scenario), Some(status)) = (cell("scenario"), cell("status")) {
        let is_retired = status.to_lowercase().contains("deprecated for all");
        let retirement = Retirement::read(Vec::new(), scenario, first_day(status), place);
        return retirement.filter(|_| is_retired).into_iter().collect();
    }
    let models = cell("prefix")
        .or_else(|| cell("model"))
        .map(prefixes)
        .unwrap_or_default();
    if models.is_empty() {
        return Vec::new();
    }
    let read =
        |text: &str| Retirement::read(models.clone(), text, first_day(text).or(notice), place);
    let mut found: Vec<_> = match (cell("deprecated scenarios"), cell("deprecated")) {
        (Some(list), _) => items(list).filter_map(read).collect(),
        (None, one) => one.and_then(read).into_iter().collect(),
    };
    let retired = pattern!(r"(?i)^\W*(none|retired|fully retired)");
    if let Some(active) = cell("active").filter(|active| retired.is_match(active)) {
        found.push(Retirement::whole(models, first_day(active), place));
    }
    found
}

impl Retirement {
    fn whole(models: Vec<String>, since: Option<Date>, place: &Place) -> Self {
        let (scenario, precision, place) = (None, None, place.clone());
        Self {
            models,
            scenario,
            precision,
            only_without_speculation: false,
            since,
            pending: false,
            place,
        }
    }

    /// `None` if `text` names no scenario and no precision.
    fn read(models: Vec<String>, text: &str, since: Option<Date>, place: &Place) -> Option<Self> {
        let text = pattern!(r"\([^()]*(\([^()]*\)[^()]*)*\)")
            .replace_all(text, "")
            .to_lowercase();
        let word =
            |pattern: &regex::Regex| pattern.find(&text).map(|word| word.as_str().to_owned());
        let retirement = Self {
            scenario: word(pattern!(r"\bagentic\b|\b\d+k\d+k\b")),
            precision: word(pattern!(r"\b(bf|fp|int)\d+\b")),
            only_without_speculation: text.contains("non-"),
            ..Self::whole(models, since, place)
        };
        Some(retirement).filter(|it| it.scenario.is_some() || it.precision.is_some())
    }

    fn covers(&self, subject: &Subject<'_>) -> bool {
        (self.models.is_empty() || self.models.iter().any(|model| model == subject.model))
            && self
                .scenario
                .as_ref()
                .is_none_or(|scenario| scenario == subject.scenario)
            && self
                .precision
                .as_ref()
                .is_none_or(|it| it.eq_ignore_ascii_case(subject.precision))
            && !(self.only_without_speculation && subject.speculates)
    }
}

fn prefixes(text: &str) -> Vec<String> {
    pattern!(r"`([\w.-]+)`")
        .captures_iter(text)
        .map(|found| found[1].to_owned())
        .collect()
}

/// Splits at the commas and semicolons outside brackets.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_i32;
    list.split(move |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth <= 0 && matches!(c, ',' | ';')
    })
}

/// "After" and "until" name the last day; any other date is the first.
fn first_day(text: &str) -> Option<Date> {
    let day = date_in(text)?;
    if pattern!(r"(?i)\b(after|until)\b").is_match(text) {
        day.tomorrow().ok()
    } else {
        Some(day)
    }
}

fn date_in(text: &str) -> Option<Date> {
    let found = pattern!(r"\d{4}-\d\d-\d\d|[A-Z][a-z]+ \d{1,2}, \d{4}")
        .find(text)?
        .as_str();
    found
        .parse()
        .or_else(|_| Date::strptime("%B %d, %Y", found))
        .ok()
}
