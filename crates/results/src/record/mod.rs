//! The result of one point, in InferenceX's format.

mod curve;
mod doubts;
mod lengths;
pub(crate) mod measured;
mod point;
mod row;

pub(crate) use curve::{BETWEEN_RUNS, doubt_collapses, median, spread};
pub(crate) use lengths::Lengths;
pub use point::{Point, Requests};
pub use row::Record;
