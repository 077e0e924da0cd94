//! JSON Schemas for editors.

use schemars::{Schema, schema_for};

/// The schema of a master config file, in any dialect.
pub fn master() -> Schema {
    schema_for!(crate::master::file::MasterFile)
}

/// The schema of `runners.yaml`, in any dialect.
pub fn runners() -> Schema {
    schema_for!(crate::runners::RunnersFile)
}

/// The schema of `infersweep.yaml`.
pub fn project() -> Schema {
    schema_for!(crate::Settings)
}
