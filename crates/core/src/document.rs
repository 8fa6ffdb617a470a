//! A manifest as it was read, and where it came from.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::{Fault, FieldPath, Location, ObjectId, Packed, Problem};

/// Finds lines on demand, so that loading keeps no position for fields that are never at fault.
pub trait Lines: Send + Sync {
    /// The line of the field, or of the nearest enclosing field that the document has.
    fn line_of(&self, field: &FieldPath) -> Option<usize>;
}

/// Where a document came from. The default is a document out of the record, which has no file.
#[derive(Clone, Default)]
pub struct Origin {
    /// The file, and the line on which the document starts.
    pub location: Option<Location>,
    /// What `code.path` is relative to.
    pub directory: Option<Arc<Path>>,
    /// The lines of the document's fields.
    pub lines: Option<Arc<dyn Lines>>,
}

impl Origin {
    /// Places a fault at the line of its field.
    pub fn problem(&self, object: Option<&ObjectId>, fault: Fault) -> Problem {
        let line = self.lines.as_ref().zip(fault.field.as_ref()).and_then(|(lines, field)| lines.line_of(field));
        let location = self.location.clone().map(|start| Location { line: line.or(start.line), ..start });
        Problem { location, object: object.cloned(), fault }
    }
}

/// One manifest: a map with an `apiVersion` and a `kind`.
#[derive(Clone)]
pub struct Document {
    /// The manifest, typed as kubectl would type it.
    pub body: Packed,
    /// Where it came from.
    pub origin: Origin,
}

impl Document {
    /// The API group, empty for the core group.
    pub fn group(&self) -> &str {
        group_of(self.api_version())
    }

    /// The `apiVersion`.
    pub fn api_version(&self) -> &str {
        &self.body.head().api_version
    }

    /// The `kind`.
    pub fn kind(&self) -> &str {
        &self.body.head().kind
    }

    /// See [`Head::id`](crate::Head::id).
    pub fn id(&self, default_namespace: &str) -> ObjectId {
        self.body.head().id(default_namespace)
    }
}

// The body may hold secrets.
impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Document({})", self.id(""))
    }
}

/// The group part of an `apiVersion`.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
