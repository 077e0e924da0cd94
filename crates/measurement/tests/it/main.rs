//! Tests of the crate through its public API.

use infersweep_measurement::{Audit, Doubt, FailureLimit, Noise, mean_interval, median_interval};
use serde_json::json;

#[test]
fn intervals_match_the_tables() {
    let values: Vec<f64> = (1..=100).map(f64::from).collect();
    // Student's t for four degrees of freedom is 2.776.
    let [low, high] = mean_interval(&values[..5]).unwrap();
    assert!((low - 1.0368).abs() < 1e-3 && (high - 4.9632).abs() < 1e-3);
    assert_eq!(median_interval(&values), Some([40.0, 61.0]));
    assert_eq!(median_interval(&values[..6]), Some([1.0, 6.0]));
    assert_eq!(median_interval(&values[..5]), None);
    assert_eq!(mean_interval(&values[..1]), None);
    assert_eq!(mean_interval(&[]), None);
}

#[test]
fn the_noise_of_a_mean_is_its_standard_error() {
    let tenths = [9.0, 11.0].repeat(5);
    let [_, high] = mean_interval(&tenths).unwrap();
    let noise = Noise::of_mean(10.0, high).unwrap();
    assert!(
        (noise.relative_error - 1.0 / 30.0).abs() < 1e-9,
        "{noise:?}"
    );
}

#[test]
fn a_share_at_the_failure_limit_is_within_it() {
    assert!(!FailureLimit::FIXED_LENGTH.is_exceeded_by(3, 60));
    assert!(FailureLimit::FIXED_LENGTH.is_exceeded_by(3, 59));
    assert!(!FailureLimit::REPLAY.is_exceeded_by(0, 0));
}

#[test]
fn ids_are_permanent_and_read_back() {
    let ids: Vec<_> = Doubt::ALL.iter().map(|doubt| doubt.id()).collect();
    assert_eq!(
        ids.join(" "),
        "failed partial lengths-off invalid-replay client-bound stalled uneven under-loaded \
         inconsistent buffered usage-mismatch gaps-mismatch cache-hits other-load throughput-collapse \
         behind-rate"
    );
    let audit = Audit::from_json(&json!({"doubts": Doubt::ALL, "client_bound": true}));
    assert_eq!((&audit.doubts[..], audit.checked), (Doubt::ALL, true));
}

#[test]
fn the_first_releases_audit_gives_its_doubts() {
    let audit = Audit::from_json(&json!({
        "partial": true, "rejected": "interrupted",
        "tokens": {"output": {"intended": 100, "counted": 97}},
    }));
    assert_eq!(audit.doubts, [Doubt::Partial, Doubt::LengthsOff]);
    assert!(!audit.checked);
}
