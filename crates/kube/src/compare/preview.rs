//! Asks the server, by dry-runs, what an update would make of an object.

use std::sync::Arc;

use serde_json::{Value, json};
use trueup_core::policy::Update;
use trueup_core::{Assessment, FieldChange, FieldPath, Gap, ObjectId, Shown, diff, pods};

use super::dropped::dropped;
use super::merge::{merge_patch, merged};
use super::obstacles::obstacles;
use super::service::{allocated, fresh_family_policy, stops_being_headless};
use super::{Case, Receipt, immutable, marked, new_body, surgery};
use crate::client::{ApiError, Call, Served};
use crate::losses::lost_by_scaling;
use crate::managers::{Claim, Held};
use crate::mark;
use crate::target::KubeTarget;

/// What the server keeps up by itself on every write.
const BOOKKEEPING: [&str; 5] =
    ["apiVersion", "kind", "metadata.generation", "metadata.resourceVersion", "metadata.selfLink"];

/// How to make an update, as the dry-runs showed.
#[derive(Clone)]
pub(crate) struct Edit<Body = Value> {
    /// The body of the apply.
    pub(crate) body: Body,
    /// A merge patch to send first, which makes the whole change at once where an apply alone would leave fields behind.
    pub(crate) patch: Option<Value>,
    /// The fields that must be gone afterwards.
    pub(crate) removed: Vec<FieldPath>,
    /// A default that the patch must spell out, because the server would refill the field with its old value.
    reset: Option<(FieldPath, Value)>,
    /// Maps and lists that the patch must leave empty, because an apply would make them null.
    emptied: Vec<FieldPath>,
    /// The `resourceVersion` that was assessed.
    pub(crate) revision: String,
    /// The body has values that were read from the live object, and so holds only for that revision.
    pub(crate) repeats_live: bool,
    pub(crate) autoscaled: bool,
}

/// An [`Edit`] that waits for its turn. Its body is kept as text, and only if it is not that of a create.
pub(crate) type PackedEdit = Edit<Option<Box<str>>>;

impl Edit {
    fn packed(self, Case { run, draft, resource, .. }: &Case<'_>) -> PackedEdit {
        let Self { body, patch, removed, reset, emptied, revision, repeats_live, autoscaled } = self;
        let body = (body != new_body(run, draft, &draft.body, resource)).then(|| body.to_string().into());
        Edit { body, patch, removed, reset, emptied, revision, repeats_live, autoscaled }
    }

    fn needs_patch(&self) -> bool {
        !self.removed.is_empty() || self.reset.is_some() || !self.emptied.is_empty()
    }

    fn with_reset(&self, mut object: Value) -> Value {
        self.reset.iter().for_each(|(path, default)| _ = path.set(&mut object, default.clone()));
        for path in &self.emptied {
            let empty = if path.get(&self.body).is_some_and(Value::is_array) { json!([]) } else { json!({}) };
            surgery::is_unset(path, &object).then(|| path.set(&mut object, empty));
        }
        object
    }
}

/// What an update would come to.
enum Verdict {
    Accepted(Held),
    Immutable(Vec<FieldPath>),
    Unchecked(String),
}

impl KubeTarget {
    /// Fills in the differences and how to make them, and returns the object as it will be.
    pub(super) async fn preview(
        &self,
        case: &Case<'_>,
        extras: Vec<FieldPath>,
        vouched: bool,
        receipt: &mut Receipt,
        assessment: &mut Assessment,
    ) -> Result<Option<Value>, ApiError> {
        let Case { run, draft, live, .. } = *case;
        let replicas = FieldPath::of("spec.replicas");
        let sets_replicas = replicas.get(case.body).is_some() || live.our_claim(&replicas) == Claim::Direct;
        receipt.autoscaled |= sets_replicas && self.is_autoscaled(run, &draft.id, live).await?;
        let ignored = case.ignored(receipt.autoscaled);
        let mut edit = Edit {
            body: case.outgoing(&ignored),
            patch: None,
            removed: extras,
            reset: None,
            emptied: Vec::new(),
            revision: live.metadata("resourceVersion").into(),
            repeats_live: !ignored.is_empty(),
            autoscaled: receipt.autoscaled,
        };
        let dropped = dropped(case, &edit.body, &ignored);
        edit.reset = fresh_family_policy(case, &dropped);
        edit.emptied = surgery::emptied(case, &edit.body);

        let after = match self.judge(case, &mut edit, &dropped, &ignored).await? {
            Verdict::Accepted(after) => {
                assessment.fields = differences(case, &after.value);
                if edit.patch.is_none() && !assessment.fields.iter().any(|field| is_ours(field, live, &after)) {
                    // Only a webhook's stamps differ, and those would differ after any write.
                    assessment.fields.clear();
                }
                assessment.reclaim =
                    assessment.fields.is_empty() && edit.patch.is_none() && after.our_fields() != live.our_fields();
                after.value
            }
            Verdict::Immutable(fields) => {
                return self.preview_replacement(case, &edit, &dropped, &fields, assessment).await.map(|()| None);
            }
            Verdict::Unchecked(why) => {
                let lingering = surgery::lingering(live, &dropped);
                let after = edit.with_reset(merged(case, &edit.body, dropped.iter().chain(&edit.removed)));
                edit.removed.extend(lingering);
                if !vouched || edit.needs_patch() {
                    assessment.fields = differences(case, &after);
                    // The server respells values, so one that neither we nor anyone else has touched is as it should be.
                    let applied = case.prior.map_or_default(|prior| prior.applied());
                    let is_untouched = |path: &FieldPath| {
                        path.get(&applied).is_some_and(|was| path.get(case.body) == Some(was) && !was.is_array())
                            && live.our_claim(path) != Claim::None
                    };
                    assessment.fields.retain(|field| !is_untouched(&field.path));
                }
                edit.patch = edit.needs_patch().then(|| merge_patch(&live.value, &after));
                assessment.unchecked = Some(why);
                after
            }
        };
        let token = pods::token_path(&draft.id, case.body);
        let reruns = draft.id.runs_once() && assessment.fields.iter().any(|field| Some(&field.path) == token.as_ref());
        if reruns || (draft.policy.update == Update::Replace && !assessment.fields.is_empty()) {
            return self.preview_replacement(case, &edit, &dropped, &[], assessment).await.map(|()| None);
        }
        assessment.losses = lost_by_scaling(&draft.id, &live.value, &after);
        let changes_pods = assessment.fields.iter().any(|field| FieldPath::of("spec.template").contains(&field.path));
        if let Some(warning) = why_pods_stay(&draft.id, &after).filter(|_| changes_pods) {
            self.warn_once(run, &draft.id, warning);
        }
        if !assessment.fields.is_empty() || assessment.reclaim || !case.is_ours {
            assessment.memo = Some(Arc::new(edit.packed(case)));
        }
        Ok(Some(after))
    }

    async fn judge(
        &self,
        case: &Case<'_>,
        edit: &mut Edit,
        dropped: &[FieldPath],
        ignored: &[FieldPath],
    ) -> Result<Verdict, ApiError> {
        let Case { run, draft, live, resource, .. } = *case;
        if !matches!(self.kinds.served(&resource.group, &resource.kind, &resource.api_version)?, Served::Exactly(_)) {
            return Ok(Verdict::Unchecked(format!("{} is served only once its CRD is applied", resource.api_version)));
        }
        if ignored.is_empty() && stops_being_headless(&draft.id, &live.value, &edit.body) {
            return Ok(Verdict::Immutable(vec![FieldPath::of("spec.clusterIP")]));
        }
        edit.removed.extend(surgery::sticky(case, dropped));
        let error = match self.try_out(run, &draft.id, Call::apply(resource.path(&draft.id), &edit.body)).await {
            Ok(applied) => {
                let released = surgery::released(live, &applied, ignored);
                edit.removed.extend(surgery::lingering(&applied, &[dropped, &released].concat()));
                edit.emptied.retain(|path| surgery::is_unset(path, &applied.value));
                if !edit.needs_patch() {
                    return Ok(Verdict::Accepted(applied));
                }
                let mut goal = applied.value;
                let unallocated = allocated(&draft.id).flat_map(|pattern| pattern.expand(&goal)).map(|(path, _)| path);
                let unallocated: Vec<_> =
                    unallocated.filter(|path| path.get(&live.value).or(path.get(&edit.body)).is_none()).collect();
                surgery::remove(&mut goal, edit.removed.iter().chain(&unallocated));
                match self.try_patch(case, edit, goal).await {
                    Ok(patched) => return Ok(Verdict::Accepted(patched)),
                    Err(error) => error,
                }
            }
            Err(error) => match self.clear_the_way(case, edit, dropped, &error).await {
                Some(patched) => return Ok(Verdict::Accepted(patched)),
                None => error,
            },
        };
        let has_unknowns = draft.gaps.iter().any(|(_, gap)| *gap == Gap::Unknown);
        match (immutable::fields(&error), self.excuse(&draft.id, has_unknowns, &error)) {
            (Some(fields), _) => Ok(Verdict::Immutable(fields)),
            (None, Some(why)) => Ok(Verdict::Unchecked(why)),
            (None, None) => Err(error),
        }
    }

    /// An apply is refused while an old field that excludes a new one lingers, such as `value` beside `valueFrom`.
    async fn clear_the_way(
        &self,
        case: &Case<'_>,
        edit: &mut Edit,
        dropped: &[FieldPath],
        error: &ApiError,
    ) -> Option<Held> {
        let status = error.status().filter(|status| status.code == 422)?;
        let live = case.live;
        let known: Vec<_> = edit.removed.iter().cloned().chain(surgery::lingering(live, dropped)).collect();
        let base = merged(case, &edit.body, dropped.iter().chain(&edit.removed));
        let suspects = obstacles(status, &base, &edit.body);
        let without = |removed: &[FieldPath]| {
            let mut goal = base.clone();
            surgery::remove(&mut goal, removed);
            goal
        };
        // As little as will do: nothing more, then each suspect alone, then all of them.
        let singly = suspects.iter().filter(|_| suspects.len() > 1).map(|suspect| vec![suspect.clone()]);
        let attempts = (!known.is_empty() || !edit.emptied.is_empty())
            .then(Vec::new)
            .into_iter()
            .chain(singly)
            .chain((!suspects.is_empty()).then(|| suspects.clone()));
        for removed in attempts.collect::<Vec<_>>() {
            let mut attempt = Edit { removed: [&known[..], &removed].concat(), ..edit.clone() };
            if let Ok(patched) = self.try_patch(case, &mut attempt, without(&removed)).await {
                *edit = attempt;
                return Some(patched);
            }
        }
        None
    }

    async fn try_patch(&self, case: &Case<'_>, edit: &mut Edit, goal: Value) -> Result<Held, ApiError> {
        let patch = merge_patch(&case.live.value, &edit.with_reset(goal));
        let patched =
            self.try_out(case.run, &case.draft.id, Call::merge(case.resource.path(&case.draft.id), &patch)).await?;
        // What comes back by itself is a default, and nobody's leftover.
        edit.removed.retain(|path| path.get(&patched.value).is_none());
        edit.patch = Some(patch);
        Ok(patched)
    }
}

/// Why a workload's pods do not follow its template, if they do not.
fn why_pods_stay(id: &ObjectId, workload: &Value) -> Option<&'static str> {
    if workload["spec"]["updateStrategy"]["type"] == "OnDelete" {
        return Some("its update strategy is OnDelete, so its pods change only when you delete them");
    }
    let is_paused = id.is("apps", "Deployment") && workload["spec"]["paused"] == true;
    is_paused.then_some("it is paused, so its pods change only when it is resumed")
}

fn is_ours(field: &FieldChange, live: &Held, after: &Held) -> bool {
    [live, after].iter().any(|held| held.our_claim(&field.path) != Claim::None)
}

/// What a user would call different between the live object and `after`.
pub(super) fn differences(case: &Case<'_>, after: &Value) -> Vec<FieldChange> {
    let Case { run, draft, live, resource, .. } = *case;
    let mut noise = BOOKKEEPING.map(FieldPath::of).to_vec();
    noise.push(FieldPath::annotation("deprecated.daemonset.template.generation"));
    noise.extend(resource.has_status.then(|| FieldPath::of("status")));
    if !case.is_ours {
        noise.extend(mark::labels(&run.app).map(|(path, _)| path).into_iter().chain(mark::foreign_marks()));
    }
    let mut fields = diff(&live.value, after, &draft.masks);
    fields.retain(|field| !noise.iter().any(|path| path.contains(&field.path)));
    let declared = marked(&run.app, case.body, resource);
    let is_allocated =
        |path: &FieldPath| allocated(&draft.id).any(|it| it.contains(path)) && path.get(&declared).is_none();
    for field in &mut fields {
        if field.after != Shown::Absent && is_allocated(&field.path) {
            field.after = Shown::Unknown;
        } else if let Shown::Value(Value::Object(port)) = &mut field.after
            && is_allocated(&field.path.key("nodePort"))
        {
            port.remove("nodePort");
        }
    }
    fields
}
