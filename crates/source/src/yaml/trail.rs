//! A route kept on the stack, so that reading a clean file allocates none.

use crate::Step;

#[derive(Clone, Copy)]
pub(super) enum Trail<'a> {
    Root,
    Key(&'a Trail<'a>, &'a str),
    Index(&'a Trail<'a>, usize),
}

impl Trail<'_> {
    pub fn steps(&self) -> Vec<Step> {
        let (outer, step) = match *self {
            Self::Root => return Vec::new(),
            Self::Key(outer, key) => (outer, key.into()),
            Self::Index(outer, index) => (outer, index.into()),
        };
        let mut steps = outer.steps();
        steps.push(step);
        steps
    }
}
