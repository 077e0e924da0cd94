//! Which entries, runners and points a command asks for.

use std::collections::HashSet;

use infersweep_config_model::{Config, Project, Scenario, Topology, Worker};
use infersweep_source::did_you_mean;

use crate::evals::{self, EvalMode};
use crate::expand::Expansion;
use crate::options::{Common, FullSweep, TestConfig, admits, limit};
use crate::selection::Selection;
use crate::{Error, Job, Matrix, Note, asked};

/// The jobs of every config that passes the filters: `generate_sweep_configs.py full-sweep`.
///
/// Configs and entries that could not be read have no jobs; see [`Project::findings`].
pub fn full_sweep(project: &Project, options: &FullSweep) -> Result<Matrix, Error> {
    check(project, options)?;
    let (max_tp, max_ep) = (limit(options.max_tp), limit(options.max_ep));
    let mut expansion = Expansion::new(project);
    for config in project
        .configs()
        .iter()
        .filter(|config| passes(config, options))
    {
        let runners = &match options.common.node_filter() {
            Some(part) => nodes_with(project, config, part).collect(),
            None => vec![config.labels.runner.as_str()],
        };
        let entries = config.entries.iter().filter(|_| !runners.is_empty());
        for entry in entries.filter(|entry| options.common.keeps(&entry.scenario)) {
            let worker = entry.topology.lead();
            let bounded = !config.multinode && matches!(entry.scenario, Scenario::Fixed(_));
            if bounded && (worker.tp > max_tp || max_ep == 0) {
                continue;
            }
            let lowered = (bounded && worker.ep > max_ep).then(|| {
                let mut worker = worker.clone();
                worker.ep = max_ep;
                worker
            });
            let lowered = lowered.and_then(|worker| Topology::single_node(worker).ok());
            let topology = lowered.as_ref().unwrap_or(&entry.topology);
            let points = &options.points(entry);
            expansion.add(&Selection {
                config,
                entry,
                topology,
                runners,
                points,
            })?;
        }
    }
    let mut matrix = finish(expansion.matrix, project, &options.common);
    let kinds = "multi-node or agentic";
    let above = |size: fn(&Worker) -> u32, max| {
        move |job: &Job| job.topology.workers().any(|(_, worker)| size(worker) > max)
    };
    matrix.note_passed_over("--max-tp", kinds, above(|worker| worker.tp, max_tp));
    matrix.note_passed_over("--max-ep", kinds, above(|worker| worker.ep, max_ep));
    Ok(matrix)
}

fn check(project: &Project, options: &FullSweep) -> Result<(), Error> {
    if options.step_size.is_some_and(|step| step < 2) {
        return Err(Error::StepSize);
    }
    if options
        .min_conc
        .zip(options.max_conc)
        .is_some_and(|(min, max)| min > max)
    {
        return Err(Error::Bounds);
    }
    let runners = project.runners();
    let mut asked = options.runner_types.iter();
    match asked.find(|label| !runners.labels().any(|known| known == *label)) {
        Some(label) => Err(Error::UnknownRunner {
            label: label.clone(),
            advice: match runners.labels().next() {
                Some(_) => did_you_mean(label, runners.labels()),
                None => "the project has no runners file with labels, so add one, or leave out this filter".into(),
            },
        }),
        None => Ok(()),
    }
}

fn passes(config: &Config, options: &FullSweep) -> bool {
    let prefixes = &options.model_prefixes;
    (prefixes.is_empty() || prefixes.iter().any(|prefix| config.key.starts_with(prefix)))
        && admits(&options.precisions, &config.labels.precision)
        && admits(&options.frameworks, &config.labels.framework)
        && admits(&options.runner_types, &config.labels.runner)
        && options
            .multinode
            .is_none_or(|multinode| multinode == config.multinode)
}

fn nodes_with<'a>(
    project: &'a Project,
    config: &Config,
    part: &str,
) -> impl Iterator<Item = &'a str> {
    let nodes = project.runners().nodes(&config.labels.runner).iter();
    nodes
        .map(String::as_str)
        .filter(move |node| node.contains(part))
}

/// The jobs of the named configs: `generate_sweep_configs.py test-config`.
///
/// Configs and entries that could not be read have no jobs; see [`Project::findings_about`].
pub fn test_config(project: &Project, options: &TestConfig) -> Result<Matrix, Error> {
    let keys = project.resolve_keys(&options.keys)?;
    let mut expansion = Expansion::new(project);
    for config in keys.into_iter().filter_map(|key| project.config(key)) {
        let mut runners = vec![config.labels.runner.as_str()];
        if let Some(part) = options.common.node_filter() {
            runners.extend(nodes_with(project, config, part));
            let mut seen = HashSet::new();
            runners.retain(|runner| runner.contains(part) && seen.insert(*runner));
        }
        let entries = config.entries.iter().filter(|_| !runners.is_empty());
        for entry in entries.filter(|entry| options.common.keeps(&entry.scenario)) {
            let mut points = entry.concurrencies.values();
            points.retain(|point| admits(&options.concurrencies, point));
            let (topology, runners, points) = (&entry.topology, &runners, &points);
            expansion.add(&Selection {
                config,
                entry,
                topology,
                runners,
                points,
            })?;
        }
    }
    let mut matrix = expansion.matrix;
    keep_named(&mut matrix.jobs, &options.exp_names)?;
    let points = || matrix.jobs.iter().flat_map(|job| &job.concurrencies);
    let asked = options.concurrencies.iter().copied();
    let absent: Vec<u32> = asked
        .filter(|conc| !points().any(|point| point == conc))
        .collect();
    if !absent.is_empty() {
        matrix.notes.push(Note::NoSuchPoints(absent));
    }
    Ok(finish(matrix, project, &options.common))
}

fn keep_named(jobs: &mut Vec<Job>, names: &[String]) -> Result<(), Error> {
    for (index, name) in names.iter().enumerate() {
        let named = || jobs.iter().filter(|job| job.name == *name);
        let problem = match named().count() {
            _ if names[..index].contains(name) => "is given twice; give it once".to_owned(),
            1 => continue,
            0 => {
                let mut known: Vec<_> = jobs.iter().map(|job| job.name.as_str()).collect();
                known.dedup();
                format!("matches no job; {}", did_you_mean(name, known))
            }
            many => format!("matches {many} jobs; narrow them to one with --conc or --config-keys"),
        };
        return Err(Error::ExpName {
            name: name.clone(),
            problem,
        });
    }
    jobs.retain(|job| admits(names, &job.name));
    Ok(())
}

fn finish(mut matrix: Matrix, project: &Project, common: &Common) -> Matrix {
    project.apply_levels(&mut matrix.findings);
    matrix.jobs = match asked::of(project) {
        Some(asks) => asked::select(project, matrix.jobs, asks, common.evals, common.trim),
        None => evals::select(matrix.jobs, project, common.evals, common.trim),
    };
    if !common.seq_lens.is_empty() {
        matrix.note_passed_over("--seq-lens", "agentic", |job| {
            job.workload.agentic().is_some()
        });
    }
    matrix
}

/// What a changelog entry that names `keys` plans: throughput jobs, then eval-only jobs.
///
/// Keys may be patterns, and none means every config. `concurrencies`, unless it is empty, keeps
/// only those points, and the evals are then picked among them. The project's
/// `evals.every-config` adds an eval to each config that would have none.
pub fn plan_keys(
    project: &Project,
    keys: &[String],
    concurrencies: &[u32],
) -> Result<Matrix, Error> {
    let mut options = TestConfig {
        keys: if keys.is_empty() {
            vec!["*".to_owned()]
        } else {
            keys.to_vec()
        },
        concurrencies: concurrencies.to_vec(),
        ..TestConfig::default()
    };
    if asked::of(project).is_some() {
        return test_config(project, &options);
    }
    options.common.evals = EvalMode::None;
    let mut matrix = test_config(project, &options)?;
    crate::params::tell_apart(project, &mut matrix.jobs);
    let mut evals = evals::select(matrix.jobs.clone(), project, EvalMode::Only, false);
    if project.settings().evals.every_config {
        evals.extend(evals::for_the_rest(&matrix.jobs, &evals));
    }
    matrix.jobs.extend(evals);
    Ok(matrix)
}
