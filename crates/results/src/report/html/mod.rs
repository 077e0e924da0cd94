//! One HTML file that works offline.
//!
//! It holds the results twice. `still` draws them for a reader without JavaScript, and `data` gives
//! them to the files in `script/`, which draw whatever view the address asks for.

mod axis;
mod data;
mod look;
mod markup;
mod page;
mod plot;
mod still;

pub(crate) use markup::{Escaped, write_table};
pub(crate) use page::Frame;
