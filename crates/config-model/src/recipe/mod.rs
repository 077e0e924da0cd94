//! The recipe model.
