//! One graph for both sides. Every edge knows why it exists, and so what it waits for.

mod order;
mod why;

use std::sync::Arc;

pub use order::Order;
pub use why::{Edge, Why};

use crate::reference::Part;
use crate::{Fault, FieldPath, ObjectId, Origin, Packed, Policy, Problem, Side};

/// An object of the app, or one outside it that the app reads.
#[derive(Clone)]
pub struct Object {
    /// For a versioned object, the name without `-ver-N`.
    pub id: ObjectId,
    /// Where it lives.
    pub side: Side,
    /// The manifest, with references unresolved.
    pub body: Packed,
    /// Where the manifest came from.
    pub origin: Origin,
    /// What its annotations ask for.
    pub policy: Arc<Policy>,
    /// A change makes a new `NAME-ver-N`. False for the plain copy that `versioned-keep-original` adds.
    pub versioned: bool,
    /// No manifest declares it: another object only names it.
    pub outside: bool,
    /// Its strings that hold references.
    pub templates: Vec<Template>,
    /// Its fields that name a versioned object, and so follow that object's name.
    pub versioned_names: Vec<(FieldPath, usize)>,
    /// The objects whose changes count as its own.
    pub inputs: Vec<Input>,
    /// The fields that other objects read from it.
    pub read: Vec<FieldPath>,
    /// Some object has it among its `inputs`.
    pub followed: bool,
    /// For a CRD, the group and kind of its resources.
    pub(crate) defines: Option<(String, String)>,
}

/// A string with references in it.
#[derive(Clone, Debug)]
pub struct Template {
    /// Where the string is.
    pub path: FieldPath,
    /// Its pieces; a reference is a node and one of its fields.
    pub parts: Vec<Part<(usize, FieldPath)>>,
}

/// An object whose changes count as another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    /// The node.
    pub node: usize,
    /// An annotation says so. Otherwise the pod spec names it.
    pub declared: bool,
}

impl Object {
    /// Places a fault in this object's manifest.
    pub fn problem(&self, fault: Fault) -> Problem {
        self.origin.problem(Some(&self.id), fault)
    }

    /// The fields of its status that other objects read.
    pub fn status_read(&self) -> impl Iterator<Item = &FieldPath> {
        self.read.iter().filter(|field| field.is_in("status"))
    }

    /// The manifest's `apiVersion`. Empty for an object outside the app, which is read in any version.
    pub fn api_version(&self) -> &str {
        &self.body.head().api_version
    }
}

/// The objects of an app and the order between them.
///
/// Nodes are numbered: first the objects, then the groups. A group stands between many objects and many others,
/// which keeps the number of edges linear.
#[derive(Clone)]
pub struct Graph {
    /// The objects; an object's index is its node.
    pub objects: Vec<Object>,
    /// The names of the groups, in node order.
    pub groups: Vec<String>,
    /// The order of applying.
    pub order: Order,
    /// The app's kapp `Config` documents.
    pub configs: Vec<Packed>,
}

impl Graph {
    /// The node, as messages name it.
    pub fn name(&self, node: usize) -> String {
        match self.objects.get(node) {
            Some(object) => object.id.to_string(),
            None => self.groups.get(node - self.objects.len()).cloned().unwrap_or_default(),
        }
    }
}
