//! Fields that a person added with kubectl. They show in neither a receipt nor a dry-run apply.

use serde_json::Value;
use trueup_core::diff::show;
use trueup_core::secret::COPY_ANNOTATIONS;
use trueup_core::{Extra, FieldPath, Segment, diff};
use trueup_engine::Scrutiny;

use super::merge::merge_patch;
use super::outgoing::KAPP_LABELS;
use super::{Case, Receipt, surgery};
use crate::client::{ApiError, Call};
use crate::managers::{Entry, locate, members, segment};
use crate::mark;
use crate::target::KubeTarget;

/// What kubectl writes for its own purposes.
const KUBECTL_STAMPS: [&str; 4] = [
    "kubectl.kubernetes.io/restartedAt",
    "kubernetes.io/change-cause",
    "deployment.kubernetes.io/revision",
    COPY_ANNOTATIONS[0],
];

#[derive(Default)]
pub(super) struct Extras {
    pub(super) found: Vec<Extra>,
    /// What has to be removed to be rid of them.
    pub(super) removable: Vec<FieldPath>,
}

impl KubeTarget {
    pub(super) async fn extras(&self, case: &Case<'_>, receipt: &mut Receipt) -> Result<Extras, ApiError> {
        if !case.live.entries.iter().any(|entry| adds_extras(case, entry)) {
            receipt.defaults = None;
            return Ok(Extras::default());
        }
        Box::pin(self.find_extras(case, receipt)).await
    }

    async fn find_extras(&self, case: &Case<'_>, receipt: &mut Receipt) -> Result<Extras, ApiError> {
        let Case { run, draft, live, .. } = *case;
        let mut candidates = candidates(case);
        let replicas = FieldPath::of("spec.replicas");
        if candidates.contains(&replicas) && self.is_autoscaled(run, &draft.id, live).await? {
            candidates.retain(|path| *path != replicas);
        }
        let mut hasher = run.key.hasher();
        candidates
            .iter()
            .for_each(|path| _ = hasher.text(&path.to_string()).value(path.get(&live.value).unwrap_or(&Value::Null)));
        let known_defaults = receipt.defaults.take();
        if candidates.is_empty() || known_defaults == Some(hasher.finish()) {
            receipt.defaults = known_defaults.filter(|_| !candidates.is_empty());
            return Ok(Extras::default());
        }
        // kubectl also owns the defaults that the server added to what it wrote. Those come back when removed.
        run.secrets().learn(&draft.masks, &live.value);
        let mut extras = Extras::default();
        match self.effect_of_removing(case, &candidates).await {
            Err(error) if error.code() == Some(422) => {
                for candidate in candidates.chunks(1) {
                    // What cannot be removed at all was set when the object was made, and is nobody's addition.
                    if let Ok(some) = self.effect_of_removing(case, candidate).await {
                        extras.found.extend(some.found);
                        extras.removable.extend(some.removable);
                    }
                }
            }
            all => extras = all?,
        }
        receipt.defaults = extras.found.is_empty().then(|| hasher.finish());
        Ok(extras)
    }

    async fn effect_of_removing(&self, case: &Case<'_>, paths: &[FieldPath]) -> Result<Extras, ApiError> {
        let Case { run, draft, live, resource, .. } = *case;
        let mut goal = live.value.clone();
        surgery::remove(&mut goal, paths);
        let patch = Call::merge(resource.path(&draft.id), &merge_patch(&live.value, &goal));
        let after = match self.try_out(run, &draft.id, patch).await {
            Ok(after) => after.value,
            // Without the server's word, all of them count.
            Err(error) if error.status().is_some_and(|status| status.code != 422) => goal,
            Err(error) => return Err(error),
        };
        let mut changed: Vec<_> = diff(&live.value, &after, &draft.masks).into_iter().map(|field| field.path).collect();
        let touches = |a: &FieldPath, b: &FieldPath| surgery::overlap_in(&live.value, a, b);
        changed.retain(|field| paths.iter().any(|path| touches(path, field)));
        let removable = paths.iter().filter(|path| changed.iter().any(|field| touches(path, field))).cloned().collect();
        let extra =
            |path: FieldPath| Extra { value: show(&live.value, &path, &draft.masks), by: live.blame([&path]), path };
        Ok(Extras { found: changed.into_iter().map(extra).collect(), removable })
    }
}

/// A person's kubectl always does. What an earlier deployer left is shown at adoption, and goes with `--remove-extra`.
fn adds_extras(case: &Case<'_>, entry: &Entry) -> bool {
    let Scrutiny { remove_extra, from_record, .. } = case.run.scrutiny();
    entry.is_kubectl() || (entry.is_deployer() && !from_record && (remove_extra || !case.is_ours))
}

/// The fields that kubectl owns and neither the manifest nor any other manager has.
fn candidates(case: &Case<'_>) -> Vec<FieldPath> {
    let live = case.live;
    let others: Vec<_> = live.entries.iter().filter(|entry| !adds_extras(case, entry)).map(|it| &it.fields).collect();
    let (body, mut found) = (case.with_protocols(case.body.clone()), Vec::new());
    for entry in live.entries.iter().filter(|entry| adds_extras(case, entry)) {
        collect(&entry.fields, &others, &live.value, &body, &FieldPath::default(), &mut found);
    }
    found.sort();
    found.dedup_by(|inner, outer| outer.contains(inner));
    let ignored = case.ignored(false);
    let is_ignored = |path: &FieldPath| ignored.iter().any(|pattern| surgery::overlap_in(&live.value, pattern, path));
    found.retain(|path| !path.is_in("status") && !is_ignored(path));
    found
}

fn collect(
    fields: &Value,
    others: &[&Value],
    live: &Value,
    body: &Value,
    path: &FieldPath,
    found: &mut Vec<FieldPath>,
) {
    for (member, inner) in members(fields) {
        let Some(((_, value), step)) = locate(member, live).zip(segment(member, live)) else { continue };
        let is_named = |names: &[&str]| matches!(&step, Segment::Key(key) if names.contains(&key.as_str()));
        if is_named(&KUBECTL_STAMPS)
            || is_named(&KAPP_LABELS)
            || mark::foreign_marks().any(|mark| mark == path.then(step.clone()))
        {
            continue;
        }
        let declared = locate(member, body).map(|(_, declared)| declared).filter(|declared| !declared.is_null());
        let others: Vec<_> = others.iter().filter_map(|node| node.get(member)).collect();
        let is_leaf = inner.as_object().is_some_and(serde_json::Map::is_empty);
        // kubectl made this whole value, unless it is a map in which others may yet put keys.
        let is_whole = (is_leaf || inner.get(".").is_some()) && !(value.is_object() && is_named(&surgery::SHARED_MAPS));
        let is_blank = value.as_object().is_some_and(serde_json::Map::is_empty);
        if is_whole && declared.is_none() && others.is_empty() {
            found.extend((!is_blank).then(|| path.then(step)));
        } else {
            collect(inner, &others, value, declared.unwrap_or(&Value::Null), &path.then(step), found);
        }
    }
}
