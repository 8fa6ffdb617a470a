//! Which fields of an object are secret.

use std::collections::HashSet;
use std::sync::LazyLock;

use serde_json::Value;

use super::COPY_ANNOTATIONS;
use crate::{FieldPath, LAMBDA_GROUP, ObjectId, Segment};

pub(super) static OF_SECRETS: LazyLock<Vec<FieldPath>> = LazyLock::new(|| masks_with(&["data.*", "stringData.*"]));
static OF_LAMBDA: LazyLock<Vec<FieldPath>> =
    LazyLock::new(|| masks_with(&["spec.environment.variables.*", "status.environment.variables.*"]));
static OF_OTHERS: LazyLock<Vec<FieldPath>> = LazyLock::new(|| masks_with(&[]));

/// The fields of one object whose values must not be shown.
#[derive(Clone, Debug, Default)]
pub struct Masks {
    of_kind: &'static [FieldPath],
    own: Vec<FieldPath>,
}

impl Masks {
    /// What is secret in every object of this kind, and the fields that took their value `from_secrets`.
    pub fn new<'p>(id: &ObjectId, from_secrets: impl IntoIterator<Item = &'p FieldPath>) -> Self {
        let of_kind = match id {
            _ if id.is_secret() => &OF_SECRETS,
            _ if id.group == LAMBDA_GROUP => &OF_LAMBDA,
            _ => &OF_OTHERS,
        };
        // An item known only by its position may have moved, so its neighbours are masked too.
        let widen = |step: &Segment| if matches!(step, Segment::Index(_)) { Segment::Any } else { step.clone() };
        Self {
            of_kind,
            own: from_secrets.into_iter().map(|path| path.segments().iter().map(widen).collect()).collect(),
        }
    }

    fn paths(&self) -> impl Iterator<Item = &FieldPath> {
        self.of_kind.iter().chain(&self.own)
    }

    /// Whether a linked manifest can have a masked value. Other tools' copies of it are only ever live.
    pub(super) fn reach_manifest(&self) -> bool {
        self.paths().any(|path| !OF_OTHERS.contains(path))
    }

    /// Whether `value`, which is a part of `root`, is masked.
    pub(crate) fn hides(&self, root: &Value, value: &Value) -> bool {
        self.values(root).any(|masked| std::ptr::eq(masked, value))
    }

    /// Whether the field is masked or holds one that is.
    pub(crate) fn touch(&self, path: &FieldPath) -> bool {
        self.paths().any(|mask| mask.overlaps(path))
    }

    /// A copy of `root` with null for each masked value.
    pub(crate) fn blank(&self, root: &Value) -> Value {
        let mut blanked = root.clone();
        self.paths().flat_map(|mask| mask.expand(root)).for_each(|(path, _)| _ = path.set(&mut blanked, Value::Null));
        blanked
    }

    /// The masked values inside `root`.
    pub fn values<'v>(&self, root: &'v Value) -> impl Iterator<Item = &'v Value> {
        self.paths().flat_map(move |path| path.find(root))
    }

    /// The masked values inside `roots`, by address: exact however the lists around them are keyed or ordered.
    pub(crate) fn addresses(&self, roots: &[&Value]) -> HashSet<*const Value> {
        roots.iter().flat_map(|root| self.values(root)).map(std::ptr::from_ref).collect()
    }
}

fn masks_with(patterns: &[&str]) -> Vec<FieldPath> {
    let copies = COPY_ANNOTATIONS.map(FieldPath::annotation);
    patterns.iter().copied().map(FieldPath::of).chain(copies).collect()
}
