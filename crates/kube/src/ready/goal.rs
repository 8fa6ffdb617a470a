//! What a wait is for. Thousands may go on at once, so it keeps only a few facts of the object.

use serde_json::Value;
use trueup_core::{Draft, FieldPath, Health};

use super::OldContainers;
use super::health::{as_declared, health, missed_deadline};

pub(super) struct Goal<'a> {
    draft: &'a Draft,
    /// The fields that other objects read.
    fields: &'a [FieldPath],
    uid: Value,
    /// The `resourceVersion` and generation at the start.
    start: (Option<u128>, Option<u64>),
    /// A Deployment keeps the last rollout's failure until the next one makes progress.
    old_failure: Option<Value>,
    old_containers: OldContainers,
}

impl<'a> Goal<'a> {
    pub(super) fn new(
        draft: &'a Draft,
        fields: &'a [FieldPath],
        object: &Value,
        old_containers: OldContainers,
    ) -> Self {
        let is_unseen = object["status"]["observedGeneration"] != object["metadata"]["generation"];
        let old_failure = missed_deadline(object).filter(|_| is_unseen).cloned();
        Self {
            draft,
            fields,
            uid: object["metadata"]["uid"].clone(),
            start: age_of(object),
            old_failure,
            old_containers,
        }
    }

    pub(super) fn judge(&self, object: &Value) -> Health {
        let health = self.old_containers.hold_back(object, as_declared(self.draft, health(&self.draft.id, object)));
        match (health, self.fields.iter().find(|field| field.get(object).is_none())) {
            (Health::Ready, Some(field)) => {
                Health::Pending(format!("it has no {field} yet, which another object refers to"))
            }
            (Health::Failed(_), _)
                if self.old_failure.as_ref().is_some_and(|it| missed_deadline(object) == Some(it)) =>
            {
                Health::Pending("its rollout has made no progress yet".into())
            }
            (health, _) => health,
        }
    }

    /// A shared watch may still be showing the object as it was before our write.
    pub(super) fn is_outdated(&self, object: &Value) -> bool {
        let (revision, generation) = age_of(object);
        object["metadata"]["uid"] != self.uid || revision < self.start.0 || generation < self.start.1
    }
}

fn age_of(object: &Value) -> (Option<u128>, Option<u64>) {
    let metadata = &object["metadata"];
    (metadata["resourceVersion"].as_str().and_then(|it| it.parse().ok()), metadata["generation"].as_u64())
}
