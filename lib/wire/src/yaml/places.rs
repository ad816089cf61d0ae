//! Finds the line and column of a faulty field.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Parser};
use trunkline_domain::{quoted, shape::Shape};

use super::spelling::canonical_key;

/// A position in a document. Lines and columns both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

/// The position of each field, keyed by the path that `Shape::conform` gives the field.
pub struct Places(HashMap<String, Place>);

type Events<'a, 'text> = &'a mut dyn Iterator<Item = (Event<'text>, Place)>;

impl Place {
    pub const START: Self = Self { line: 1, column: 1 };
}

impl Places {
    /// `parse_tree` must have accepted `text`, because only its limits bound the recursion here.
    pub fn of(text: &str, shape: &Shape) -> Self {
        let mut events = Parser::new_from_str(text)
            .map_while(Result::ok)
            .filter(|(event, _)| opens(event) || closes(event) || is_leaf(event))
            .map(|(event, span)| {
                let place = Place {
                    line: span.start.line(),
                    column: span.start.col() + 1,
                };
                (event, place)
            });
        let mut places = Self(HashMap::new());
        if let Some((root, _)) = events.next() {
            places.walk(&root, &mut events, shape, "");
        }
        places
    }

    /// A field that is missing, or that comes from an alias, gets its nearest ancestor's position.
    /// Returns `None` if the document has none of its ancestors.
    pub fn find(&self, path: &str) -> Option<Place> {
        let ends = [path.len()]
            .into_iter()
            .chain(path.rmatch_indices(['.', '[']).map(|(end, _)| end));
        ends.into_iter()
            .find_map(|end| self.0.get(&path[..end]).copied())
    }

    /// Records the positions of everything inside `node`, and consumes the events up to its end.
    fn walk(&mut self, node: &Event, events: Events, shape: &Shape, path: &str) {
        let mut index = 0;
        while opens(node)
            && let Some((mut child, place)) = events.next().filter(|(event, _)| !closes(event))
        {
            let (path, shape) = match (node, shape) {
                (Event::SequenceStart { .. }, Shape::List(inner)) => {
                    (format!("{path}[{index}]"), &**inner)
                }
                (Event::SequenceStart { .. }, _) => (format!("{path}[{index}]"), &Shape::Any),
                _ => {
                    let written_key: &str = match &child {
                        Event::Scalar { value, .. } => value,
                        _ => "",
                    };
                    let (key, inner) = canonical_key(shape, written_key);
                    let Some((value, _)) = events.next() else {
                        return;
                    };
                    child = value;
                    match shape {
                        Shape::Map(_) => (format!("{path}[{}]", quoted(&key)), inner),
                        _ if path.is_empty() => (key, inner),
                        _ => (format!("{path}.{key}"), inner),
                    }
                }
            };
            self.walk(&child, events, shape, &path);
            self.0.insert(path, place);
            index += 1;
        }
    }
}

fn is_leaf(event: &Event) -> bool {
    matches!(event, Event::Scalar { .. } | Event::Alias { .. })
}

fn opens(event: &Event) -> bool {
    matches!(
        event,
        Event::MappingStart { .. } | Event::SequenceStart { .. }
    )
}

fn closes(event: &Event) -> bool {
    matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. })
}
