use infersweep_results::{Limit, Metric, Prices, Report, Slo};
use serde_json::json;

use crate::fixtures::{raw, record, single};

#[test]
fn a_metric_is_named_by_its_field_in_a_record() {
    let mut result = raw(1000.0, 10.0);
    result["p99.9_ttft_ms"] = json!(1500.0);
    result["p90_tpot_ms"] = json!(20.0);
    let record = record(&single(2), 4, &result);
    let figure = |name: &str| Prices::default().figure(record.point(), name.parse().unwrap());
    assert_eq!(figure("p99.9_ttft"), Some(1.5));
    assert_eq!(figure("P50-TTFT"), Some(0.2));
    assert_eq!(figure("p90_intvty"), Some(50.0));
    assert_eq!(figure("total_token_throughput"), Some(1000.0));
    assert_eq!(figure("p75_ttft"), None);
    assert_eq!(figure("usd_per_million_tokens"), Some(1.73 / 1.8));
    for name in ["ttft", "p101_ttft", "median_tput_per_gpu", ""] {
        assert!(name.parse::<Metric>().is_err(), "{name}");
    }
    let misspelt = "p99_tfft".parse::<Metric>().unwrap_err().to_string();
    assert!(misspelt.contains("p99_ttft"), "{misspelt}");
}

#[test]
fn a_time_is_a_ceiling_a_speed_is_a_floor_and_an_absent_figure_meets_neither() {
    let record = record(&single(1), 4, &raw(1000.0, 10.0));
    let met = |limits: &str| {
        let slo: Slo = limits.split(' ').map(|it| it.parse().unwrap()).collect();
        slo.is_met_by(record.point(), &Prices::default())
    };
    assert!(met("median_ttft=200ms median_intvty=100 median_e2el=10s"));
    for missed in ["median_ttft=0.199", "median_intvty=101", "p99_ttft=1000s"] {
        assert!(!met(missed), "{missed}");
    }
    for bad in [
        "p99_ttft",
        "p99_ttft=0",
        "median_intvty=2s",
        "p99_ttft=inf",
        "cache_hit_rate=80",
        "p99_ttft=500",
    ] {
        assert!(bad.parse::<Limit>().is_err(), "{bad}");
    }
    let error = "ttft=1s".parse::<Limit>().unwrap_err().to_string();
    assert!(
        error.ends_with("median_ttft, p90_ttft, p99_ttft"),
        "{error}"
    );
}

#[test]
fn goodput_is_shown_and_can_be_limited() {
    let mut result = raw(1000.0, 10.0);
    result["infersweep"]["goodput"] = json!({"requests_per_second": 7.5, "attainment": 0.75});
    let record = record(&single(1), 4, &result);
    let met = |limit: &str| {
        Slo::from_iter([limit.parse().unwrap()]).is_met_by(record.point(), &Prices::default())
    };
    assert!(met("goodput_attainment=75%") && !met("request_goodput=8"));
    let markdown = Report::of(vec![record], Vec::new()).markdown();
    assert!(markdown.contains("| 7.50 | 75.0% |"), "{markdown}");
}

#[test]
fn a_second_or_more_for_each_token_needs_its_unit_unless_it_was_stored() {
    for bare in ["median_tpot=10", "p99_itl=1"] {
        let error = bare.parse::<Limit>().unwrap_err().to_string();
        assert!(error.contains(&format!("write {bare}ms")), "{error}");
    }
    let limits = ["median_tpot=0.05", "p99_itl=2 S", "p99_ttft=2"];
    let slo: Slo = limits.iter().map(|it| it.parse().unwrap()).collect();
    assert_eq!(serde_json::from_value::<Slo>(json!(slo)).unwrap(), slo);
}
