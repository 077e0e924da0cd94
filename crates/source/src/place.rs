//! Where in a file something stands.

use std::fmt;
use std::ops::Range;

use crate::SourceFile;

/// One step into a YAML document.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    /// Into a map.
    Key(String),
    /// Into a list, counted from 0.
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// The keys and indices that lead to a value. Shown as `scenarios.fixed-seq-len[0].isl`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Route(Vec<Step>);

impl Route {
    /// The steps, outermost first.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// This route and one more step.
    #[must_use]
    pub fn then(&self, step: impl Into<Step>) -> Self {
        self.0.iter().cloned().chain([step.into()]).collect()
    }
}

impl FromIterator<Step> for Route {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(depth, step)| match step {
                Step::Key(key) if depth == 0 => f.write_str(key),
                Step::Key(key) => write!(f, ".{key}"),
                Step::Index(index) => write!(f, "[{index}]"),
            })
    }
}

/// A line and a column in characters, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

/// A place in a file: a [`Route`] into its YAML, or a span of its text.
///
/// A route is resolved only when the place is shown. Where it names something that the file lacks,
/// the nearest enclosing value stands in. The default is a place in no file. Two places are equal
/// when they name the same route or span under the same path.
#[derive(Clone, Debug, Default)]
pub struct Place {
    file: SourceFile,
    route: Route,
    span: Option<Range<usize>>,
}

impl Place {
    /// The value at `route`.
    pub fn new(file: &SourceFile, route: Route) -> Self {
        Self {
            file: file.clone(),
            route,
            span: None,
        }
    }

    /// A range of bytes of the file's text, cut to fit it.
    pub fn at_span(file: &SourceFile, span: Range<usize>) -> Self {
        let text = file.text();
        let start = text.floor_char_boundary(span.start);
        let span = start..text.ceil_char_boundary(span.end.max(start));
        Self {
            file: file.clone(),
            route: Route::default(),
            span: Some(span),
        }
    }

    /// A whole line, counted from 1.
    pub fn at_line(file: &SourceFile, line: usize) -> Self {
        Self::at_span(file, file.line_span(line))
    }

    /// The place of `key` in the map here.
    #[must_use]
    pub fn key(&self, key: impl AsRef<str>) -> Self {
        self.join([key.as_ref().into()])
    }

    /// The place of an item of the list here.
    #[must_use]
    pub fn index(&self, index: usize) -> Self {
        self.join([index.into()])
    }

    /// The place some steps further in.
    #[must_use]
    pub fn join(&self, steps: impl IntoIterator<Item = Step>) -> Self {
        let route = self.route.0.iter().cloned().chain(steps).collect();
        Self {
            file: self.file.clone(),
            route,
            span: self.span.clone(),
        }
    }

    /// The place of the enclosing list or map.
    pub fn parent(&self) -> Option<Self> {
        let (_, outer) = self.route.0.split_last()?;
        Some(Self::new(&self.file, Route(outer.to_vec())))
    }

    /// The file.
    pub fn file(&self) -> &SourceFile {
        &self.file
    }

    /// The route.
    pub fn route(&self) -> &Route {
        &self.route
    }

    /// Whether the file really has a value at the whole route.
    pub fn exists(&self) -> bool {
        self.span.is_some() || self.file.outline().find(self.route.steps()).exact
    }

    /// The bytes to point at: a key with its value if that is short, else the key alone.
    pub fn span(&self) -> Range<usize> {
        let found = || {
            self.file
                .outline()
                .find(self.route.steps())
                .highlight(self.file.text())
        };
        self.span.clone().unwrap_or_else(found)
    }

    /// Where [`span`](Self::span) starts.
    pub fn start(&self) -> Position {
        self.file.position(self.span().start)
    }

    /// Just past the end of [`span`](Self::span).
    pub fn end(&self) -> Position {
        self.file.position(self.span().end)
    }

    /// The line on which it starts, counted from 1.
    pub fn line(&self) -> usize {
        self.start().line
    }

    /// The scalar here as it was typed, if it is not quoted.
    pub(crate) fn plain_text(&self) -> Option<&str> {
        let span = self.file.outline().find(self.route.steps()).plain()?;
        self.file.text().get(span)
    }

    /// This place, pointing at `span` whatever its route resolves to.
    pub(crate) fn narrowed(self, span: Range<usize>) -> Self {
        Self {
            span: Some(span),
            ..self
        }
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        (self.file.path(), &self.route, &self.span)
            == (other.file.path(), &other.route, &other.span)
    }
}

impl Eq for Place {}

/// `path:line`.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.path(), self.line())
    }
}
