//! A run directory, and driving its jobs to their end.

mod admit;
mod back_off;
mod cancel;
mod contents;
mod directory;
mod drive;
mod driver;
mod ending;
mod error;
mod event;
mod schedule;
mod status;
mod steering;
mod stopping;
mod update;

pub use self::cancel::cancel;
pub use self::directory::{JobResults, Run};
pub use self::drive::Summary;
pub use self::error::RunError;
pub use self::event::Event;
pub use self::status::{JobStatus, RunStatus, status};
pub use self::steering::{Room, Steering};
