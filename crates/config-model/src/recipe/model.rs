//! A recipe in the shape of schema 2.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Args, Benchmark, Dynamo, Engine, EngineType, Env, Frontend, Profiling, Role, Service,
    ServiceType,
};

/// How to start the workers of one topology.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Recipe {
    /// The layout of the file: 2 for this one. Without it, srt-slurm's first layout is assumed.
    pub schema: u32,
    /// A name for people.
    pub name: String,
    /// The weights and the image. A job fills in what is missing.
    pub model: Model,
    /// The nodes.
    pub resources: Resources,
    /// The engine: its type, or a map with `type` and the engine's options.
    #[schemars(with = "super::engine::EngineForm")]
    pub engine: Engine,
    /// The workers: `prefill` and `decode`, or `agg`. Without any, the master entry's.
    pub roles: Roles,
    /// What stands between the client and the workers.
    pub frontend: Frontend,
    /// Which Dynamo to install, and how its parts talk.
    pub dynamo: Dynamo,
    /// Other processes, and changes to the implied etcd and NATS.
    pub services: Vec<Service>,
    /// The load.
    pub benchmark: Benchmark,
    /// Profiling of the workers.
    pub profiling: Profiling,
    /// How long the workers may take to get ready.
    pub health_check: HealthCheck,
    /// The Slurm job.
    pub slurm: Slurm,
    /// Variables for every worker, and for routers other than SGLang's and TensorRT-LLM's. They win over a role's.
    pub environment: Env,
    /// Folders of the node, each with its path in the containers.
    pub container_mounts: IndexMap<String, String>,
    /// More mounts, each as `HOST:CONTAINER`.
    pub extra_mount: Vec<String>,
    /// `srun` options for the workers, without their dashes.
    pub srun_options: IndexMap<String, String>,
    /// `sbatch` options, without their dashes.
    pub sbatch_directives: IndexMap<String, String>,
    /// A script in the configs folder or its `patches/`, run first wherever `environment` applies.
    pub setup_script: Option<String>,
    /// Flags for the workers whenever `infersweep sim` stands in for them, such as faults.
    pub simulator: Args,
    /// What the recipe claims to run.
    pub identity: Identity,
    /// Commands for the bare nodes. A recipe that has some is refused.
    pub host_setup: Args,
    /// `enabled: false` leaves the engines' metrics as their flags set them. srtctl's other keys
    /// have no effect.
    pub observability: Args,
    /// srtctl's power sampling. Accepted, with no effect.
    pub telemetry: Args,
    /// srtctl's status reports. Accepted, with no effect.
    #[serde(skip_serializing)]
    pub reporting: Args,
    /// srtctl's output folder. Accepted, with no effect.
    pub output: Args,
    /// srtctl's eval dispatch. Accepted, with no effect.
    pub post_eval: Args,
    /// Accepted, with no effect, as in srtctl.
    pub enable_config_dump: Option<bool>,
}

impl Recipe {
    /// The GPUs of a node.
    pub fn gpus_per_node(&self) -> u32 {
        self.resources.gpus_per_node.unwrap_or(4)
    }

    /// The roles that have workers, in the order of their placement.
    pub fn active_roles(&self) -> impl Iterator<Item = (Role, &RoleSpec)> {
        let roles = Role::ALL.into_iter();
        roles.filter_map(|role| Some((role, self.role(role)?)))
    }

    /// A role, if it has workers.
    pub fn role(&self, role: Role) -> Option<&RoleSpec> {
        self.roles.get(role).filter(|spec| spec.workers > 0)
    }

    /// Whether prefill and decode have workers of their own.
    pub fn is_disaggregated(&self) -> bool {
        self.role(Role::Prefill).is_some() || self.role(Role::Decode).is_some()
    }

    /// The role that generates tokens, and so drafts and verifies them.
    pub fn generating_role(&self) -> Role {
        match self.is_disaggregated() {
            true => Role::Decode,
            false => Role::Agg,
        }
    }

    /// The engine of a role.
    pub fn engine_of(&self, role: Role) -> &Engine {
        let own = self.roles.get(role).and_then(|spec| spec.engine.as_ref());
        own.unwrap_or(&self.engine)
    }

    /// The engine of the role that generates tokens.
    pub fn generating_engine(&self) -> EngineType {
        self.engine_of(self.generating_role()).kind
    }

    /// The first service of a type, even if it is switched off.
    pub fn service(&self, kind: ServiceType) -> Option<&Service> {
        self.services.iter().find(|service| service.kind == kind)
    }

    /// The GPUs of each worker of a role: `gpus`, else an equal share of the role's nodes.
    pub fn gpus_per_worker(&self, role: Role) -> u32 {
        let Some(spec) = self.role(role) else {
            return 0;
        };
        match (spec.gpus, spec.nodes) {
            (Some(gpus), _) => gpus,
            (None, Some(Nodes::Count(nodes))) => {
                nodes.saturating_mul(self.gpus_per_node()) / spec.workers
            }
            (None, Some(Nodes::Colocate)) if role == Role::Decode => {
                self.gpus_per_worker(Role::Prefill)
            }
            (None, _) => self.gpus_per_node(),
        }
    }

    /// How many workers a role has.
    pub fn workers(&self, role: Role) -> u32 {
        self.role(role).map_or(0, |spec| spec.workers)
    }

    /// The GPUs of all workers of a role.
    pub fn gpus(&self, role: Role) -> u32 {
        self.workers(role)
            .saturating_mul(self.gpus_per_worker(role))
    }

    /// The GPUs of all workers.
    pub fn total_gpus(&self) -> u32 {
        let each = Role::ALL.into_iter().map(|role| self.gpus(role));
        each.fold(0, u32::saturating_add)
    }
}

/// The weights and the image.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Model {
    /// `hf:NAME`, a path on the nodes, or an alias of the cluster file.
    pub path: Option<String>,
    /// A container image, or an alias of the cluster file.
    pub container: Option<String>,
    /// A label such as `fp8`.
    pub precision: Option<String>,
    /// Where srtctl would copy the weights first. Accepted, with no effect.
    pub stage_dir: Option<String>,
}

/// The nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Resources {
    /// Such as `gb300`.
    pub gpu_type: Option<String>,
    /// The GPUs of a node. The default is the cluster's, else 4.
    pub gpus_per_node: Option<u32>,
    /// Gives each worker that is smaller than a node a node of its own.
    pub spread_workers: bool,
    /// Asks for a heterogeneous Slurm job. Such a recipe is refused.
    pub het_jobs: bool,
}

impl Role {
    /// All roles, in the order in which their workers are placed.
    pub const ALL: [Self; 3] = [Self::Prefill, Self::Decode, Self::Agg];
}

/// The workers by role.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Roles {
    /// Workers that read prompts.
    pub prefill: Option<RoleSpec>,
    /// Workers that generate tokens.
    pub decode: Option<RoleSpec>,
    /// Workers that do both.
    pub agg: Option<RoleSpec>,
}

impl Roles {
    /// The block of a role, which may have no workers.
    pub fn get(&self, role: Role) -> Option<&RoleSpec> {
        match role {
            Role::Prefill => self.prefill.as_ref(),
            Role::Decode => self.decode.as_ref(),
            Role::Agg => self.agg.as_ref(),
        }
    }

    /// The block of a role, to change it.
    pub fn get_mut(&mut self, role: Role) -> Option<&mut RoleSpec> {
        match role {
            Role::Prefill => self.prefill.as_mut(),
            Role::Decode => self.decode.as_mut(),
            Role::Agg => self.agg.as_mut(),
        }
    }
}

/// The workers of one role.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct RoleSpec {
    /// The nodes that it adds to the job, or `colocate` to share the prefill nodes.
    pub nodes: Option<Nodes>,
    /// How many workers.
    pub workers: u32,
    /// The GPUs of each worker. The default is an equal share of the role's nodes.
    pub gpus: Option<u32>,
    /// Variables for its workers. `{node}` and `{node_id}` are filled in.
    pub env: Env,
    /// The engine's flags.
    pub args: Args,
    /// Arguments that are passed on as they are.
    pub extra_args: Vec<String>,
    /// Publishes KV events for the router: `true`, or a map with `publisher` and `topic`.
    #[schemars(with = "Option<serde_json::Value>")]
    pub kv_events: Option<Args>,
    /// `false` lets the job go on when one of these workers ends.
    pub critical: Option<bool>,
    /// Its own engine.
    #[schemars(with = "Option<super::engine::EngineForm>")]
    pub engine: Option<Engine>,
    /// Its own image.
    pub container: Option<String>,
    /// `srun` options on top of the recipe's.
    pub srun_options: IndexMap<String, String>,
}

/// The nodes of a role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(
    rename_all = "lowercase",
    expecting = "a number of nodes or `colocate`"
)]
pub enum Nodes {
    /// None of its own: it takes the GPUs that the prefill workers leave.
    Colocate,
    /// So many.
    #[serde(untagged)]
    Count(u32),
}

/// How long the workers may take to get ready: the product of the two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct HealthCheck {
    /// The default is 180.
    pub max_attempts: u32,
    /// The default is 10.
    pub interval_seconds: u32,
}

impl Default for HealthCheck {
    fn default() -> Self {
        Self {
            max_attempts: 180,
            interval_seconds: 10,
        }
    }
}

impl HealthCheck {
    /// The whole wait.
    pub fn deadline(self) -> std::time::Duration {
        let seconds = self.max_attempts.saturating_mul(self.interval_seconds);
        std::time::Duration::from_secs(seconds.into())
    }
}

/// The Slurm job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Slurm {
    /// The account to charge.
    pub account: Option<String>,
    /// The partition.
    pub partition: Option<String>,
    /// Such as `"4:00:00"`.
    pub time_limit: Option<String>,
}

/// What a recipe claims to run, whatever its aliases stand for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Identity {
    /// `repo` and `revision` of the model.
    pub model: IndexMap<String, String>,
    /// `image` of the container.
    pub container: IndexMap<String, String>,
    /// Versions by package name.
    pub frameworks: IndexMap<String, String>,
}
