//! One of the maps that a variant is merged from.

use std::sync::Arc;

use infersweep_source::yaml::{Map, Value};
use infersweep_source::{Place, Step};

/// How a layer goes over those below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// Maps merge, and anything else replaces.
    Base,
    /// The same, but null deletes.
    Override,
    /// An override in which each list stands for its item at this index, or its only one.
    Zip(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Layer {
    pub value: Arc<Value>,
    pub place: Place,
    pub mode: Mode,
}

impl Layer {
    pub fn merge_into(&self, merged: &mut Map) {
        if let Some(map) = self.value.as_map() {
            merge(merged, map, self.mode);
        }
    }

    /// Where this layer would write the value at `steps`, and how many of them it lacks.
    pub fn locate(&self, steps: &[Step]) -> (usize, Place) {
        let (mut value, mut mode) = (self.value.as_ref(), self.mode);
        let mut route = Vec::new();
        for (depth, step) in steps.iter().enumerate() {
            let Some(inner) = value.at(std::slice::from_ref(step)) else {
                route.extend_from_slice(&steps[depth..]);
                return (steps.len() - depth, self.place.join(route));
            };
            value = inner;
            route.push(step.clone());
            if let Some((index, item)) = zipped(value, mode) {
                route.push(Step::Index(index));
                (value, mode) = (item, Mode::Override);
            }
        }
        (0, self.place.join(route))
    }
}

fn zipped(value: &Value, mode: Mode) -> Option<(usize, &Value)> {
    let (Mode::Zip(index), Value::List(items)) = (mode, value) else {
        return None;
    };
    let index = if items.len() == 1 { 0 } else { index };
    Some((index, items.get(index)?))
}

fn merge(below: &mut Map, above: &Map, mode: Mode) {
    for (key, value) in above {
        let (value, mode) =
            zipped(value, mode).map_or((value, mode), |(_, item)| (item, Mode::Override));
        match (value, below.get_mut(key)) {
            (Value::Null, _) if mode != Mode::Base => _ = below.shift_remove(key),
            // `benchmark:` with nothing under it takes nothing from a shared block.
            (Value::Null, Some(Value::Map(_))) => {}
            (Value::Map(inner), Some(Value::Map(existing))) => merge(existing, inner, mode),
            _ => _ = below.insert(key.clone(), sliced(value, mode)),
        }
    }
}

/// A value that has nothing to merge with, so that its nulls stay.
fn sliced(value: &Value, mode: Mode) -> Value {
    match (zipped(value, mode), value, mode) {
        (Some((_, item)), ..) => item.clone(),
        (None, Value::Map(map), Mode::Zip(_)) => {
            let entries = map
                .iter()
                .map(|(key, value)| (key.clone(), sliced(value, mode)));
            Value::Map(entries.collect())
        }
        _ => value.clone(),
    }
}

/// The length and the place of each list of a zip.
pub(super) fn dimensions(value: &Value, place: &Place, found: &mut Vec<(usize, Place)>) {
    match value {
        Value::List(items) => found.push((items.len(), place.clone())),
        Value::Map(map) => {
            for (key, value) in map {
                dimensions(value, &place.key(key), found);
            }
        }
        _ => {}
    }
}
