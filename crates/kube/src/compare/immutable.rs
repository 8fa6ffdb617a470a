//! Telling a change that needs a new object from a manifest that is simply wrong.

use std::collections::BTreeSet;
use std::sync::Arc;

use http::Method;
use serde_json::Value;
use trueup_core::{Assessment, Draft, FieldChange, FieldPath, Prior, Replacement};
use trueup_engine::{Run, Target as _};

use super::merge::merged;
use super::preview::differences;
use super::{Case, Edit, new_body, quota};
use crate::client::{ApiError, Call, Status};
use crate::managers::Claim;
use crate::target::KubeTarget;

/// How validation words a field that cannot go from its old value to the new one.
const CANNOT_CHANGE: [&str; 15] = [
    "immutable",
    "cannot change",
    "cannot be changed",
    "may not change",
    "may not be changed",
    "updates to ",
    "can not be less than",
    "may not add or remove",
    "can not be modified",
    "can only be modified in tandem",
    "must not update from",
    "less than or equal to previous value",
    "only deletion is allowed",
    "only additions",
    "no additions/deletions",
];

/// A StatefulSet's refusal names its whole spec. These are the parts that can change all the same.
const MUTABLE_IN_STATEFUL_SET: [&str; 7] = [
    "spec.replicas",
    "spec.ordinals",
    "spec.template",
    "spec.updateStrategy",
    "spec.revisionHistoryLimit",
    "spec.persistentVolumeClaimRetentionPolicy",
    "spec.minReadySeconds",
];

/// The object that takes the old one's place.
pub(crate) struct Rebuild {
    pub(crate) body: Value,
    pub(crate) autoscaled: bool,
}

/// The fields that a refusal calls immutable, if it calls any so.
pub(super) fn fields(error: &ApiError) -> Option<Vec<FieldPath>> {
    let status = error.status().filter(|status| status.code == 422 && !status.message.contains("AdmissionPolicy"))?;
    let causes = status
        .details
        .causes
        .iter()
        .filter(|it| CANNOT_CHANGE.iter().any(|words| it.message.to_lowercase().contains(words)));
    Some(causes.filter_map(|cause| cause.field.parse().ok()).collect::<Vec<_>>()).filter(|fields| !fields.is_empty())
}

impl KubeTarget {
    /// The server validates first, so it answers that the name or the quota is taken only for a valid body.
    pub(crate) async fn ensure_valid(
        &self,
        run: &Run,
        draft: &Draft,
        prior: Option<Prior<'_>>,
        body: &Value,
    ) -> Result<(), ApiError> {
        let (id, live, mut body) = (&draft.id, self.peek(&draft.id).unwrap_or_default(), body.clone());
        if id.is("scheduling.k8s.io", "PriorityClass") && live["globalDefault"] == true {
            // There may be only one default, and until it goes the old object is that one.
            FieldPath::of("globalDefault").remove(&mut body);
        }
        let collection = self.resource_of(draft)?.collection(&id.namespace);
        let create = Call::with_json(Method::POST, collection, &body).strictly_ours();
        let Err(error) = self.try_out(run, id, create).await else { return Ok(()) };
        let Some(status) = error.status() else { return Err(error) };
        if is_only_taken(status) {
            return Ok(());
        }
        let applied = prior.map_or_default(|prior| prior.applied());
        let is_freed = quota::is_freed(status, id, &live, &applied, &draft.body);
        if is_freed && !self.has_overdrawn_quota(&id.namespace).await? { Ok(()) } else { Err(error) }
    }

    /// Shows that the new object is valid before anything may delete the old one.
    pub(super) async fn preview_replacement(
        &self,
        case: &Case<'_>,
        edit: &Edit,
        dropped: &[FieldPath],
        refused: &[FieldPath],
        assessment: &mut Assessment,
    ) -> Result<(), ApiError> {
        let Case { run, draft, live, resource, .. } = *case;
        let mut body = new_body(run, draft, case.body, resource);
        if edit.autoscaled {
            FieldPath::of("spec.replicas").set(&mut body, live.value["spec"]["replicas"].clone());
        }
        if let Err(error) = self.ensure_valid(run, draft, case.prior, &body).await {
            // It is tried again just before the old object goes.
            assessment.unchecked = Some(self.excuse(&draft.id, false, &error).ok_or(error)?);
        }
        self.ensure_obtainable(&draft.id, resource, &live.value, &body).await?;
        if !run.scrutiny().from_record {
            self.ensure_unused(&draft.id, &live.value).await?;
            self.ensure_uncached(run, draft, &live.value).await?;
        }
        if assessment.fields.is_empty() {
            assessment.fields = self.replaced_fields(case, &body, &edit.body, dropped).await;
        }
        let immutable = refused.iter().flat_map(|field| narrow(case, field, &assessment.fields));
        let mut immutable: Vec<_> = immutable.collect();
        immutable.dedup();
        if assessment.fields.is_empty() {
            let unexplained = |path: &FieldPath| {
                let [before, after] =
                    [&live.value, &body].map(|root| trueup_core::diff::show(root, path, &draft.masks));
                FieldChange { path: path.clone(), before, after }
            };
            assessment.fields = immutable.iter().map(unexplained).collect();
        }
        assessment.losses = self.losses(run, &draft.id, &live.value, &BTreeSet::new()).await?;
        assessment.replacement = Some(Replacement { immutable, ..Replacement::default() });
        assessment.memo = Some(Arc::new(Rebuild { body, autoscaled: edit.autoscaled }));
        assessment.reclaim = false;
        Ok(())
    }

    /// A dry-run under a free name shows the new object as the server would spell it.
    async fn replaced_fields(
        &self,
        case: &Case<'_>,
        body: &Value,
        update: &Value,
        dropped: &[FieldPath],
    ) -> Vec<FieldChange> {
        let Case { run, draft, live, resource, .. } = *case;
        let free = draft.id.renamed(&format!("trueup-{}", live.metadata("uid")));
        let mut renamed = body.clone();
        FieldPath::of("metadata.name").set(&mut renamed, free.name.as_str().into());
        let Ok(mut new) = self.try_out(run, &draft.id, Call::apply(resource.path(&free), &renamed)).await else {
            return differences(case, &merged(case, update, dropped));
        };
        FieldPath::of("metadata.name").set(&mut new.value, draft.id.name.as_str().into());
        let mut fields = differences(case, &new.value);
        fields.retain(|field| [live, &new].iter().any(|held| held.our_claim(&field.path) != Claim::None));
        fields
    }
}

/// The old object still has the name, and perhaps the address or port.
fn is_only_taken(status: &Status) -> bool {
    let causes = &status.details.causes;
    status.reason == "AlreadyExists"
        || (!causes.is_empty() && causes.iter().all(|it| it.message.contains("already allocated")))
}

/// A refusal of the whole `spec` is narrowed to the parts of it that differ.
fn narrow(case: &Case<'_>, refused: &FieldPath, fields: &[FieldChange]) -> Vec<FieldPath> {
    let is_mutable = |path: &FieldPath| {
        case.draft.id.is("apps", "StatefulSet")
            && MUTABLE_IN_STATEFUL_SET.iter().any(|part| FieldPath::of(part) == *path)
    };
    let inside = fields.iter().filter(|field| *refused == FieldPath::of("spec") && refused.contains(&field.path));
    let parts: Vec<FieldPath> = inside
        .map(|field| field.path.segments().iter().take(2).cloned().collect())
        .filter(|it| !is_mutable(it))
        .collect();
    if parts.is_empty() { vec![refused.clone()] } else { parts }
}
