//! The definition of a load on an LLM server: its prompts, its request bodies and its extent.
//!
//! The flags of `infersweep bench` and a recipe's `benchmark:` both become a [`LoadSpec`], from which
//! the load generator plans each point. The concurrency and the request rate are not in it, since
//! they are what differs between the points of one load. This crate does no I/O.
//!
//! ```
//! use infersweep_load::LoadSpec;
//!
//! let mut load = LoadSpec::default();
//! load.dataset_path = Some("prompts.jsonl".into());
//! load.duration = Some(60.0);
//! assert_eq!(load.check(), Ok(()));
//! load.random_prefix_len = Some(512);
//! assert_eq!(load.check().unwrap_err().key, "random_prefix_len");
//! ```

mod check;
mod spec;

pub use check::{BadLoad, Problem};
pub use spec::{Dataset, GoodputLimits, Images, LoadSpec};
