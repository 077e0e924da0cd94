use infersweep_config_model::SpecDecoding;

use crate::retirements::{Retirements, Subject};
use crate::{About, Case, Context, Findings, Kind, Level};

pub(crate) const ABOUT: About = About::error(
    "retired",
    Kind::Policy,
    r#"`MODELS.md` retires this model, scenario or precision.

`--date` sets the day. A retirement that the page calls "not yet enacted" is a warning."#,
);

pub(super) fn check(context: &Context, case: &Case, out: &mut Findings) {
    let labels = &case.config.labels;
    let scenario = match case.job().workload.lengths() {
        Some(lengths) if lengths.isl % 1024 == 0 && lengths.osl % 1024 == 0 => {
            format!("{}k{}k", lengths.isl / 1024, lengths.osl / 1024)
        }
        _ => case.job().workload.to_string(),
    };
    let speculates = case.entry.spec_decoding != SpecDecoding::None;
    let subject = Subject {
        model: &labels.model_prefix,
        scenario: &scenario,
        precision: &labels.precision,
        speculates,
    };
    let retirements = context
        .retirements
        .get_or_init(|| Retirements::of(context.authority));
    let Some(retirement) = retirements.find(&subject, context.date) else {
        return;
    };

    let since = retirement
        .since
        .map(|day| format!(" since {day}"))
        .unwrap_or_default();
    let arm = if retirement.only_without_speculation {
        " without speculation"
    } else {
        ""
    };
    let message = format!(
        "{} {} {scenario}{arm} is retired{since}",
        labels.model_prefix, labels.precision
    );
    let mut finding = ABOUT.finding(case.entry.place.clone(), message);
    if retirement.pending {
        finding.level = Level::Warning;
        finding.message += ", though that is not yet enacted";
    }
    out.push(
        finding
            .related(retirement.place.clone(), "retired here")
            .help("remove the entry"),
    );
}
