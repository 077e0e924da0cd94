//! How the series of a plot differ from each other.

use std::fmt::{self, Display};

/// Markers as path steps from their centres, so that series differ without colour.
const SHAPES: [&str; 7] = [
    "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
    "m-4-4h8v8h-8z",
    "m0-5.5l5 9h-10z",
    "m0-5.5l5.5 5.5-5.5 5.5-5.5-5.5z",
    "m0 5.5l5-9h-10z",
    "m-1.7-5h3.4v3.3h3.3v3.4h-3.3v3.3h-3.4v-3.3h-3.3v-3.4h3.3z",
    "m5.5 0l-9 5v-10z",
];
pub(super) const CROSS: &str = "m-4-4l8 8m0-8l-8 8";
const COLOURS: usize = 8;
const DASHES: usize = 5;

/// How a series is drawn. It displays as the attributes of the series' elements.
#[derive(Clone, Copy)]
pub(super) struct Look {
    /// Unique in the page.
    pub id: usize,
    /// Its place in its section.
    pub rank: usize,
}

impl Look {
    pub fn shape(self) -> &'static str {
        SHAPES[self.rank % SHAPES.len()]
    }
}

impl Display for Look {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            r#"class="series c{} d{}" data-s="{}""#,
            self.rank % COLOURS,
            self.rank % DASHES,
            self.id
        )
    }
}
