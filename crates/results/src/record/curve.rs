//! What only several points together can show.

use indexmap::IndexMap;
use infersweep_measurement::{Doubt, percentile};
use statrs::statistics::Statistics;

use super::lengths::Lengths;
use super::point::Point;

/// The deviation of a point between two runs of one set-up. With the heavy tails of four degrees of
/// freedom it fits InferenceX's published repeats, of which 8% differ by over 5%.
pub(crate) const BETWEEN_RUNS: f64 = 0.015;
/// Past saturation throughput sags. Under this share of a lower load's, it has collapsed.
const COLLAPSE: f64 = 0.6;

/// Doubts each point of one input whose throughput is far below that of a lower concurrency in the
/// same run of the same deployment.
pub(crate) fn doubt_collapses(points: &mut [Point]) {
    let (mut lengths, mut curves) = (Lengths::default(), IndexMap::<_, Vec<_>>::new());
    for (index, point) in points.iter().enumerate() {
        let setup = &point.setup;
        // A replay's sessions may outgrow the cache by design, and a quick point is too short to tell.
        let Some(lengths) = lengths.of(point).filter(|_| !setup.marks.quick) else {
            continue;
        };
        if point.is_trusted() && point.rate().is_none() && point.conc > 0 {
            let unnamed_server = point.raw_file.as_ref().filter(|_| setup.config.is_none());
            let run = (point.day(), &point.run, point.provenance.repeat);
            let config = (setup.name(), setup.labels(), setup.marks);
            let deployment = (setup.deployment(), &setup.image, unnamed_server);
            let curve = curves.entry((run, config, deployment, lengths));
            curve.or_default().push(index);
        }
    }
    let mut collapsed = Vec::new();
    for mut curve in curves.into_values() {
        curve.sort_by_key(|index| points[*index].conc);
        let throughput = |index: &usize| points[*index].main_throughput().unwrap_or(0.0);
        let mut most = 0.0;
        for same_load in curve.chunk_by(|a, b| points[*a].conc == points[*b].conc) {
            let low = |index: &&usize| throughput(index) < COLLAPSE * most;
            collapsed.extend(same_load.iter().filter(low).copied());
            most = same_load.iter().map(throughput).fold(most, f64::max);
        }
    }
    for index in collapsed {
        points[index].add_doubts([Doubt::Collapse]);
    }
}

/// The standard deviation of the throughputs of a point's repeats, as a share of their mean.
pub(crate) fn spread(repeats: &[&Point]) -> Option<f64> {
    let throughputs = || repeats.iter().filter_map(|point| point.main_throughput());
    Some(throughputs().std_dev() / throughputs().mean()).filter(|share| share.is_finite())
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (!values.is_empty()).then(|| percentile(&values, 50.0))
}
