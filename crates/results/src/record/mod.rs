//! The result of one point, in InferenceX's format.

mod curve;
mod doubts;
pub(crate) mod fixed;
mod lengths;
mod point;
mod row;

pub(crate) use curve::{BETWEEN_RUNS, doubt_collapses, median, spread};
pub(crate) use lengths::Lengths;
pub use point::{Point, Requests};
pub use row::Record;
pub(crate) use row::ours;
