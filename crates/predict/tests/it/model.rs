use infersweep_predict::{
    Basis, Estimate, Figures, Follows, Labels, Model, Observation, Pool, Setup,
};

use crate::engine::{Costs, measure};

const COSTS: Costs = Costs {
    step: 0.02,
    sequence: 0.0003,
    prompt_token: 0.00005,
};
const CONCS: [u32; 5] = [1, 4, 16, 64, 256];

fn setup(width: u32) -> Setup {
    Setup::new(Labels::default(), 1024, 128, Pool::new(1, width))
}

fn curve(setup: &Setup) -> Vec<Observation> {
    let observe = |conc| {
        Observation::new(
            setup.clone(),
            conc,
            measure(setup, COSTS, conc, 10, conc.into()),
        )
    };
    CONCS.map(observe).to_vec()
}

#[track_caller]
fn assert_near(estimate: Estimate, truth: f64, share: f64) {
    assert!(
        (estimate.value / truth - 1.0).abs() < share,
        "{estimate:?} for {truth}"
    );
    assert!(
        estimate.low < truth && truth < estimate.high,
        "{estimate:?} for {truth}"
    );
}

#[test]
fn predictions_grow_less_sure_with_their_distance_from_the_results() {
    let model = Model::fit(
        &[curve(&setup(1)), curve(&setup(2)), curve(&setup(8))].concat(),
        &[Follows::FirstToken],
    );
    let mut widths = Vec::new();
    let cases = [
        (2, 16, Basis::SamePoint, 0.02),
        (2, 32, Basis::Between, 0.04),
        (4, 32, Basis::OtherTopologies, 0.08),
    ];
    for (width, conc, basis, share) in cases {
        let (truth, predicted) = (
            measure(&setup(width), COSTS, conc, 10, 1),
            model.predict(&setup(width), &[conc]).unwrap().remove(0),
        );
        assert_eq!(predicted.basis, basis);
        assert_near(predicted.throughput, truth.throughput, share);
        assert_near(predicted.interactivity, truth.interactivity, share);
        assert_near(
            predicted.further[0].unwrap(),
            truth.further[0].unwrap(),
            0.5,
        );
        widths.push(predicted.throughput.high / predicted.throughput.low);
    }
    assert!(widths.is_sorted(), "{widths:?}");
}

#[test]
fn an_unknown_model_or_hardware_or_metric_gets_no_prediction() {
    let mut observations = curve(&setup(2));
    observations
        .iter_mut()
        .for_each(|it| it.figures.further.clear());
    let model = Model::fit(&observations, &[Follows::FirstToken]);
    assert_eq!(model.predict(&setup(2), &[8]).unwrap()[0].further, [None]);
    let (mut other_model, mut other_hardware) = (setup(2), setup(2));
    other_model.labels.model = "other".into();
    other_hardware.labels.hardware = "other".into();
    assert_eq!(model.predict(&other_model, &[8]), None);
    assert_eq!(model.predict(&other_hardware, &[8]), None);
    assert_eq!(Model::fit(&[], &[]).predict(&setup(2), &[8]), None);
}

#[test]
fn a_batch_limit_is_recognised_under_any_name() {
    let limited = |seqs: u32| {
        let mut limited = setup(2);
        limited.params.insert("seqs".into(), seqs.to_string());
        limited
    };
    let model = Model::fit(&[curve(&limited(8)), curve(&limited(512))].concat(), &[]);
    let truth = measure(&limited(32), COSTS, 256, 10, 1);
    assert_near(
        model.predict(&limited(32), &[256]).unwrap()[0].interactivity,
        truth.interactivity,
        0.15,
    );
}

#[test]
fn a_speed_that_counts_the_wait_goes_on_falling_once_requests_queue() {
    let mut limited = setup(2);
    limited.params.insert("seqs".into(), "8".into());
    let speed = |conc: u32, figures: &Figures| figures.throughput / f64::from(conc);
    let mut observations = curve(&limited);
    for it in &mut observations {
        it.figures.further = vec![Some(speed(it.conc, &it.figures))];
    }
    let model = Model::fit(&observations, &[Follows::EndToEndSpeed]);
    let predicted = model.predict(&limited, &[1024]).unwrap().remove(0);
    let truth = speed(1024, &measure(&limited, COSTS, 1024, 10, 1));
    assert_near(predicted.further[0].unwrap(), truth, 0.1);
}

#[test]
fn a_figure_between_two_equal_ones_is_expected_to_be_the_same() {
    let mut observations = curve(&setup(2));
    let level = observations[3].figures.throughput;
    observations[4].figures.throughput = level;
    let predicted = Model::fit(&observations, &[]).predict(&setup(2), &[128]);
    assert_near(predicted.unwrap()[0].throughput, level, 1e-9);
}

#[test]
fn one_stalled_repeat_changes_nothing() {
    let sound = [curve(&setup(2)), curve(&setup(2))].concat();
    let stalled = Observation::new(setup(2), 16, Figures::new(1.0, 1.0));
    let predict =
        |observations: &[Observation]| Model::fit(observations, &[]).predict(&setup(2), &[32]);
    assert_eq!(predict(&[&sound[..], &[stalled]].concat()), predict(&sound));
}

#[test]
fn any_figures_and_sizes_give_ordered_finite_intervals() {
    let mut random = fastrand::Rng::with_seed(7);
    let sizes = [0, 1, 2, 8, 1000, u32::MAX];
    let figures = [
        f64::NAN,
        f64::INFINITY,
        -1.0,
        0.0,
        1e-9,
        0.5,
        30.0,
        5000.0,
        1e11,
    ];
    for _ in 0..100 {
        let observe = |_| {
            let [isl, osl, workers, width, conc] = [(); 5].map(|()| random.choice(sizes).unwrap());
            let mut setup = Setup::new(Labels::default(), isl, osl, Pool::new(workers, width));
            setup.prefill = random.bool().then(|| Pool::new(width, workers));
            Observation::new(
                setup,
                conc,
                Figures::new(
                    random.choice(figures).unwrap(),
                    random.choice(figures).unwrap(),
                ),
            )
        };
        let observations: Vec<_> = (0..8).map(observe).collect();
        let predictions = Model::fit(&observations, &[]).predict(&observations[0].setup, &sizes);
        for it in predictions
            .iter()
            .flatten()
            .flat_map(|it| [it.throughput, it.interactivity])
        {
            assert!(
                0.0 <= it.low && it.low <= it.value && it.value <= it.high && it.high.is_finite(),
                "{it:?}"
            );
        }
    }
}
