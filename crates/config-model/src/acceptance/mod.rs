//! The acceptance model.
