//! What earlier results say of points that have not been measured, and of what they will cost.

mod amount;
mod convert;
mod cost;
mod forecaster;
mod naming;
mod predictions;

pub(crate) use amount::Amount;
pub(crate) use convert::{figures_of, has_own_prompts, model_setup};
pub use cost::Costs;
pub(crate) use cost::{USUAL_STARTUP, clock, hours, time_left};
pub use forecaster::Forecaster;
pub(crate) use naming::{label, setup_headings, setup_json, setup_row};
pub use predictions::{Asked, Predictions};
