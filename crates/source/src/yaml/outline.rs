//! Where each value of a document stands, for resolving routes.

use std::collections::HashMap;
use std::ops::Range;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle};

use crate::Step;
use crate::limits::{YAML_DEPTH, YAML_NODES};

type NodeId = usize;

/// The nodes of the first document, as far as it parses. The first is the root.
#[derive(Default)]
pub(crate) struct Outline {
    nodes: Vec<Node>,
}

struct Node {
    span: Range<usize>,
    shape: Shape,
}

enum Shape {
    Scalar {
        plain: bool,
    },
    Alias(Option<NodeId>),
    List(Vec<NodeId>),
    /// Each key's entries in order; a repeated key has several.
    Map(HashMap<String, Vec<Entry>>),
}

#[derive(Clone, Copy)]
struct Entry {
    key: NodeId,
    value: NodeId,
}

/// How far a route led.
pub(crate) struct Found<'a> {
    outline: &'a Outline,
    key: Option<NodeId>,
    node: NodeId,
    /// Whether that is the whole route.
    pub exact: bool,
}

/// A list or map that is being read.
struct Open {
    node: NodeId,
    key: Option<(String, NodeId)>,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let offset = offsets(text);
        let mut nodes: Vec<Node> = Vec::new();
        let mut anchors = HashMap::new();
        let mut open: Vec<Open> = Vec::new();
        for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
            let mut name = String::new();
            let (shape, anchor) = match event {
                Event::Scalar(value, style, anchor, _) => {
                    name = value.into_owned();
                    (
                        Shape::Scalar {
                            plain: style == ScalarStyle::Plain,
                        },
                        anchor,
                    )
                }
                Event::Alias(anchor) => (Shape::Alias(anchors.get(&anchor).copied()), 0),
                Event::SequenceStart(anchor, _) => (Shape::List(Vec::new()), anchor),
                Event::MappingStart(anchor, _) => (Shape::Map(HashMap::new()), anchor),
                Event::SequenceEnd | Event::MappingEnd => {
                    open.pop();
                    continue;
                }
                Event::DocumentEnd => break,
                _ => continue,
            };
            if open.len() > YAML_DEPTH || nodes.len() > 2 * YAML_NODES {
                break;
            }
            let id = nodes.len();
            if anchor != 0 {
                anchors.insert(anchor, id);
            }
            if let Some(parent) = open.last_mut() {
                match (&mut nodes[parent.node].shape, parent.key.take()) {
                    (Shape::List(items), _) => items.push(id),
                    (Shape::Map(entries), Some((name, key))) => {
                        entries
                            .entry(name)
                            .or_default()
                            .push(Entry { key, value: id });
                    }
                    _ => parent.key = Some((name, id)),
                }
            }
            if matches!(shape, Shape::List(_) | Shape::Map(_)) {
                open.push(Open {
                    node: id,
                    key: None,
                });
            }
            let start = offset(span.start);
            nodes.push(Node {
                span: start..offset(span.end).max(start),
                shape,
            });
        }
        Self { nodes }
    }

    pub fn find(&self, steps: &[Step]) -> Found<'_> {
        let mut found = Found {
            outline: self,
            key: None,
            node: 0,
            exact: !self.nodes.is_empty(),
        };
        for step in steps {
            let next = match (step, self.shape(found.node)) {
                (Step::Index(index), Some(Shape::List(items))) => {
                    items.get(*index).map(|&item| (None, item))
                }
                (Step::Key(key), _) => {
                    let entry = self.entry(found.node, key, &mut Vec::new());
                    entry.map(|entry| (Some(entry.key), entry.value))
                }
                _ => None,
            };
            let Some((key, node)) = next else {
                return Found {
                    exact: false,
                    ..found
                };
            };
            found = Found { key, node, ..found };
        }
        found
    }

    /// Each occurrence of `key` in the map at `steps`.
    pub fn occurrences(&self, steps: &[Step], key: &str) -> Vec<Range<usize>> {
        let Some(Shape::Map(entries)) = self.shape(self.find(steps).node) else {
            return vec![];
        };
        let entries = entries.get(key).into_iter().flatten();
        entries
            .map(|entry| self.nodes[entry.key].span.clone())
            .collect()
    }

    /// The unquoted scalars, in order.
    pub fn plain_scalars(self) -> impl Iterator<Item = Range<usize>> {
        let plain = |node: &Node| matches!(node.shape, Shape::Scalar { plain: true });
        self.nodes.into_iter().filter(plain).map(|node| node.span)
    }

    fn target(&self, id: NodeId) -> Option<&Node> {
        let node = self.nodes.get(id)?;
        if let Shape::Alias(target) = node.shape {
            self.nodes.get(target?)
        } else {
            Some(node)
        }
    }

    fn shape(&self, id: NodeId) -> Option<&Shape> {
        self.target(id).map(|node| &node.shape)
    }

    /// The entry that gives `key` its value, in the map itself or in one merged into it.
    fn entry(&self, map: NodeId, key: &str, tried: &mut Vec<NodeId>) -> Option<Entry> {
        let Shape::Map(entries) = self.shape(map)? else {
            return None;
        };
        if let Some(own) = entries.get(key) {
            return own.last().copied();
        }
        // A map can be merged into itself.
        if tried.contains(&map) || tried.len() > YAML_DEPTH {
            return None;
        }
        tried.push(map);
        entries
            .get("<<")?
            .iter()
            .rev()
            .find_map(|merge| match self.shape(merge.value)? {
                Shape::List(maps) => maps.iter().find_map(|&map| self.entry(map, key, tried)),
                _ => self.entry(merge.value, key, tried),
            })
    }
}

impl Found<'_> {
    /// What to underline, always within one line.
    pub fn highlight(&self, text: &str) -> Range<usize> {
        let nodes = &self.outline.nodes;
        let Some(node) = nodes.get(self.node) else {
            return 0..0;
        };
        let start = nodes[self.key.unwrap_or(self.node)].span.start;
        let rest = &text[start..text.floor_char_boundary(start + 200)];
        let line = rest.lines().next().unwrap_or_default();
        let line_end = start + line.split(" #").next().unwrap_or_default().trim_end().len();
        match node.shape {
            Shape::Scalar { .. } | Shape::Alias(_) if node.span.end > start => {
                let end = text[start..node.span.end.min(start + line.len())]
                    .trim_end()
                    .len();
                start..start + end
            }
            _ => start..line_end,
        }
    }

    /// The span of the value, if the whole route leads to an unquoted scalar.
    pub fn plain(&self) -> Option<Range<usize>> {
        let node = self.outline.target(self.node).filter(|_| self.exact)?;
        matches!(node.shape, Shape::Scalar { plain: true }).then(|| node.span.clone())
    }
}

/// Turns the parser's markers into byte offsets. Its own index is not reliably in either unit.
fn offsets(text: &str) -> impl Fn(Marker) -> usize {
    let mut start = 0;
    let lines: Vec<(usize, Option<Vec<u32>>)> = text
        .split_inclusive('\n')
        .map(|line| {
            let columns = || line.char_indices().map(|(at, _)| at as u32).collect();
            start += line.len();
            (start - line.len(), (!line.is_ascii()).then(columns))
        })
        .collect();
    move |marker| {
        let offset = match lines.get(marker.line().saturating_sub(1)) {
            Some((start, None)) => start + marker.col(),
            Some((start, Some(columns))) => match columns.get(marker.col()) {
                Some(&at) => start + at as usize,
                None => lines.get(marker.line()).map_or(text.len(), |next| next.0),
            },
            None => text.len(),
        };
        text.floor_char_boundary(offset)
    }
}
