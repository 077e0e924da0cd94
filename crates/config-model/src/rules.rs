//! The ids of the findings that reading configs and runners can raise. Unknown, missing and
//! ill-typed fields have the ids of [`infersweep_source::rules`].

use infersweep_source::RuleId;

/// A config's key holds `*`, which is kept for patterns.
pub const CONFIG_KEY: RuleId = RuleId::new("config-key");
/// Two master files have the same key. The first is used.
pub const DUPLICATE_CONFIG: RuleId = RuleId::new("duplicate-config");
/// A known field, in a kind of config, scenario or dialect where it has no meaning.
pub const MISPLACED_FIELD: RuleId = RuleId::new("misplaced-field");
/// A config has no scenario.
pub const NO_SCENARIO: RuleId = RuleId::new("no-scenario");
/// A scenario type that infersweep cannot run. A warning.
pub const SCENARIO_SKIPPED: RuleId = RuleId::new("scenario-skipped");
/// An entry has no concurrencies, both a list and a range, or ones that cannot be run.
pub const CONCURRENCIES: RuleId = RuleId::new("concurrencies");
/// An entry's workers cannot exist.
pub const IMPOSSIBLE_TOPOLOGY: RuleId = RuleId::new("impossible-topology");
/// A disaggregated config has no `kv-p2p-transfer`, or `kv-offload-backend` is a bare name.
/// InferenceX's configs were written so until July 2026; allow this rule to read those.
pub const KV_METADATA: RuleId = RuleId::new("kv-metadata");
/// `router` or `kv-p2p-transfer` is given both by a config and by its entry. The entry's is used.
pub const METADATA_SCOPE: RuleId = RuleId::new("metadata-scope");
/// `kv-offloading`, its backend and `dram-utilization` do not go together.
pub const KV_OFFLOADING: RuleId = RuleId::new("kv-offloading");
/// An agentic config's runner is not a `cluster:` label.
pub const AGENTIC_RUNNER: RuleId = RuleId::new("agentic-runner");
/// A config's runner is not in the runners file. A warning.
pub const UNKNOWN_RUNNER: RuleId = RuleId::new("unknown-runner");
/// `require-power` or `cpu-power` where it cannot be honoured.
pub const POWER_SETTINGS: RuleId = RuleId::new("power-settings");
/// `srt-recipe-dir` or `srt-recipe` is missing.
pub const RECIPE_NOT_NAMED: RuleId = RuleId::new("recipe-not-named");
/// A recipe's path or selector is malformed.
pub const RECIPE_PATH: RuleId = RuleId::new("recipe-path");
/// `CONFIG_FILE=` in the current dialect, which has `srt-recipe` for it.
pub const RECIPE_IN_SETTINGS: RuleId = RuleId::new("recipe-in-settings");
/// A runner is in no cluster or in several, or a `cluster:` label has no record.
pub const RUNNER_CLUSTER: RuleId = RuleId::new("runner-cluster");
