//! Walking a list or a map.

use std::iter::Enumerate;

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess};

use super::cursor::Cursor;
use super::{among, with};
use crate::yaml::placeholder::Placeholder;
use crate::yaml::problem::Problem;
use crate::yaml::trail::Trail;
use crate::yaml::{Map, Value};
use crate::{closest, did_you_mean};

pub(super) struct Items<'a> {
    list: &'a Cursor<'a>,
    items: Enumerate<std::slice::Iter<'a, Value>>,
}

impl<'a> Items<'a> {
    pub fn new(list: &'a Cursor<'a>, items: &'a [Value]) -> Self {
        Self {
            list,
            items: items.iter().enumerate(),
        }
    }
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let Cursor {
            trail, decoding, ..
        } = self.list;
        let items = self.items.by_ref();
        items
            .map(|(index, value)| Cursor {
                value,
                trail: Trail::Index(trail, index),
                decoding,
            })
            .find(|item| !among(&decoding.dropped, &item.trail))
            .map(|item| item.feed(seed))
            .transpose()
    }
}

pub(super) struct Entries<'a> {
    cursor: &'a Cursor<'a>,
    map: &'a Map,
    entries: indexmap::map::Iter<'a, String, Value>,
    /// The known keys, for a struct.
    fields: Option<&'static [&'static str]>,
    /// Missing fields that are given a placeholder after the real ones.
    supplied: Vec<&'static str>,
    /// The value of the key just given, unless that was a supplied one.
    current: Option<Cursor<'a>>,
}

impl<'a> Entries<'a> {
    pub fn new(
        cursor: &'a Cursor<'a>,
        map: &'a Map,
        fields: Option<&'static [&'static str]>,
    ) -> Self {
        let supplied = cursor.decoding.supplied.iter();
        let supplied = supplied.filter(|(steps, _)| *steps == cursor.trail.steps());
        let supplied = supplied.map(|&(_, field)| field).collect();
        Self {
            cursor,
            map,
            entries: map.iter(),
            fields,
            supplied,
            current: None,
        }
    }

    fn report_unknown(&self, key: &str, fields: &[&str]) {
        let Cursor {
            trail, decoding, ..
        } = self.cursor;
        let Some(level) = decoding.options.unknown_keys else {
            return;
        };
        let unused = || {
            fields
                .iter()
                .copied()
                .filter(|field| !self.map.contains_key(*field))
        };
        if let Some(meant) = closest(key, unused()) {
            decoding
                .report
                .borrow_mut()
                .mistyped
                .insert(with(trail.steps(), meant.into()));
        }
        decoding.unknown(
            with(trail.steps(), key.into()),
            key,
            did_you_mean(key, unused()),
            level,
        );
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let Cursor {
            trail, decoding, ..
        } = self.cursor;
        while let Some((key, value)) = self.entries.next() {
            let entry = Cursor {
                value,
                trail: Trail::Key(trail, key),
                decoding,
            };
            match self.fields {
                Some(fields) if !fields.contains(&key.as_str()) => self.report_unknown(key, fields),
                _ if among(&decoding.dropped, &entry.trail) => {}
                fields => {
                    self.current = Some(entry);
                    return match fields {
                        Some(_) => seed.deserialize(StrDeserializer::new(key)),
                        // Such a key may be wanted as a number or an enum.
                        None => Cursor {
                            value: &key.as_str().into(),
                            ..entry
                        }
                        .feed(seed),
                    }
                    .map(Some);
                }
            }
        }
        self.current = None;
        self.supplied
            .pop()
            .map(|field| seed.deserialize(StrDeserializer::new(field)))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        match self.current {
            Some(entry) => entry.feed(seed),
            None => seed
                .deserialize(Placeholder::NEW)
                .map_err(|_| crate::yaml::problem::Kind::Placeholder.into()),
        }
    }
}
