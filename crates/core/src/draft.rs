//! A manifest with its references resolved as far as they can be.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::diff::show;
use crate::secret::sealed_fields;
use crate::{Body, Digest, DigestKey, FieldChange, FieldPath, Masks, ObjectId, Packed, Policy, Prior, Shown};

/// What stands in a [`Draft`]'s body where a value is not known yet.
pub const UNKNOWN: &str = "known-after-apply";

/// Why a field of a [`Draft`] has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// It comes from an object that this apply has yet to write.
    Unknown,
    /// It is a secret, and the record kept only this digest of it.
    Sealed(Digest),
}

/// What to do with the token on a workload's pod template.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Restart {
    /// Carry the live token, or its absence, forward.
    #[default]
    No,
    /// Set this token, which rolls the pods.
    Token(Digest),
    /// Whether the pods roll is known only after apply.
    Unknown,
}

/// What one object should be. One that is kept for later holds its manifest [`Packed`].
#[derive(Clone)]
pub struct Draft<B = Body> {
    /// The object, under its versioned name if it has one.
    pub id: ObjectId,
    /// The manifest. Fields listed in `gaps` hold a placeholder.
    pub body: B,
    /// The fields that have no value.
    pub gaps: Vec<(FieldPath, Gap)>,
    /// The fields that took their value from a secret.
    pub from_secrets: Vec<FieldPath>,
    /// What a diff of this object must hide.
    pub masks: Masks,
    /// What the manifest's annotations ask for.
    pub policy: Arc<Policy>,
    /// Whether the pods must roll.
    pub restart: Restart,
    /// What `code.path` is relative to. Absent when the manifest came from the record and there are no files.
    pub directory: Option<Arc<Path>>,
    /// Whether another manifest refers to this object's fields, so that the target must report its outputs.
    pub referenced: bool,
}

/// A [`Draft`] with no gaps: the only thing that a target will write.
#[derive(Clone, Copy, Debug)]
pub struct Resolved<'a>(&'a Draft);

impl std::ops::Deref for Resolved<'_> {
    type Target = Draft;

    fn deref(&self) -> &Draft {
        self.0
    }
}

impl<B> Draft<B> {
    fn with_body<C>(self, body: C) -> Draft<C> {
        let Self { id, gaps, from_secrets, masks, policy, restart, directory, referenced, .. } = self;
        Draft { id, body, gaps, from_secrets, masks, policy, restart, directory, referenced }
    }
}

impl Draft<Packed> {
    /// A copy to work with.
    pub fn open(&self) -> Draft {
        self.clone().with_body(self.body.open())
    }
}

impl Draft {
    /// A draft with no gaps, secrets by reference or files.
    pub fn new(id: ObjectId, body: Body, policy: Arc<Policy>) -> Self {
        let masks = Masks::new(&id, &policy.secret);
        let (gaps, from_secrets, restart) = Default::default();
        Self { id, body, gaps, from_secrets, masks, policy, restart, directory: None, referenced: false }
    }

    /// A member as it was last applied, with a gap for each secret.
    pub fn recorded(prior: Prior<'_>, body: Body, policy: Arc<Policy>) -> Self {
        let from_secrets = prior.member.from_secrets.clone();
        let masks = Masks::new(prior.id, from_secrets.iter().chain(&policy.secret));
        let may_be_sealed = prior.id.is_secret() || !from_secrets.is_empty();
        let sealed = may_be_sealed.then(|| sealed_fields(&body)).into_iter().flatten();
        let mut gaps: Vec<_> = sealed.map(|(path, digest)| (path, Gap::Sealed(digest))).collect();
        if prior.member.uid.is_none() {
            let unknown = FieldPath::of_strings(&body, |text| text.contains(UNKNOWN));
            gaps.extend(unknown.into_iter().map(|(path, _)| (path, Gap::Unknown)));
        }
        Self { gaps, from_secrets, masks, ..Self::new(prior.id.clone(), body, policy) }
    }

    /// Puts it to rest.
    pub fn pack(self) -> Draft<Packed> {
        let packed = self.body.pack();
        self.with_body(packed)
    }

    /// The manifest's `apiVersion`. Empty for an object outside the app, which is read in any version.
    pub fn api_version(&self) -> &str {
        self.body.api_version()
    }

    /// Proof that every value is known.
    pub fn resolved(&self) -> Option<Resolved<'_>> {
        (self.gaps.is_empty() && self.restart != Restart::Unknown).then_some(Resolved(self))
    }

    /// Whether the value at `path`, or one inside it, is missing.
    pub fn has_gap(&self, path: &FieldPath) -> bool {
        self.gaps.iter().any(|(gap, _)| gap.overlaps(path))
    }

    /// Fills the gaps from `live`, which has the manifest's shape, so that the rest can be compared.
    ///
    /// Also returns the differences that this hides: unknown values, and secrets that no longer match their digest.
    pub fn fill_from(&self, live: &Value, key: &DigestKey) -> (Body, Vec<FieldChange>) {
        let mut body = self.body.clone();
        let mut hidden = Vec::new();
        for (path, gap) in &self.gaps {
            let value = path.get(live).filter(|value| !value.is_null());
            match (value, gap) {
                (Some(value), _) => _ = path.set(body.edit(), value.clone()),
                // An empty string is valid wherever a secret can stand, in base64 too.
                (None, Gap::Sealed(_)) => _ = path.set(body.edit(), "".into()),
                (None, Gap::Unknown) => {}
            }
            let after = match gap {
                Gap::Unknown => Shown::Unknown,
                Gap::Sealed(digest) if value.is_some_and(|value| key.digest(value) == *digest) => continue,
                Gap::Sealed(_) => Shown::Masked,
            };
            hidden.push(FieldChange { path: path.clone(), before: show(live, path, &self.masks), after });
        }
        (body, hidden)
    }
}

/// Adds the differences from [`Draft::fill_from`] to a diff, in place of what it says about the same fields.
pub fn overrule(fields: &mut Vec<FieldChange>, hidden: Vec<FieldChange>) {
    let paths: std::collections::HashSet<_> = hidden.iter().map(|field| &field.path).collect();
    fields.retain(|field| !paths.contains(&field.path));
    fields.extend(hidden);
}

// The body may hold secrets.
impl<B> fmt::Debug for Draft<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Draft({})", self.id)
    }
}
