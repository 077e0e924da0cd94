//! How much input is accepted. Anything past a limit is refused before it costs time or memory.

/// The largest configuration file, in bytes.
pub const FILE_BYTES: u64 = 8 << 20;

/// The deepest nesting of YAML lists and maps.
pub const YAML_DEPTH: usize = 64;

/// The most values in one YAML file, with every alias expanded.
pub const YAML_NODES: usize = 1_000_000;

/// The most text in one YAML file, in bytes, with every alias expanded.
pub const YAML_TEXT_BYTES: usize = 64 << 20;
