//! The ids of the findings that expanding a matrix can raise.

use infersweep_source::RuleId;

/// An entry offloads its KV cache, and its share of a node's DRAM cannot be worked out.
pub const DRAM_BUDGET: RuleId = RuleId::new("dram-budget");
/// Neither the recipe nor the runners file says how many nodes a multi-node entry takes.
pub const NODE_COUNT: RuleId = RuleId::new("node-count");
