//! Holds a draft against the live object. The server is the judge, and is asked only when the receipt cannot tell.

mod create;
mod dropped;
mod dry_run;
mod extras;
mod holders;
mod immutable;
mod merge;
mod obstacles;
mod outgoing;
mod preview;
mod quota;
mod receipt;
mod service;
mod shapes;
mod surgery;
mod unmoved;
mod unstored;

use std::sync::Arc;

use serde_json::Value;
use trueup_core::draft::overrule;
use trueup_core::policy::Update;
use trueup_core::secret::sealed_digest;
use trueup_core::{
    Assessment, Draft, Drift, FieldChange, FieldPath, Health, Live, Outputs, Owner, Prior, Restart, pods,
};
use trueup_engine::{Run, Target as _};

pub(crate) use immutable::Rebuild;
use outgoing::marked;
pub(crate) use outgoing::new_body;
use preview::Edit;
pub(crate) use preview::PackedEdit;
pub(crate) use receipt::Receipt;
use receipt::quiet_revision;
pub(crate) use shapes::Shapes;

use crate::client::{ApiError, Resource};
use crate::gates::Gate;
use crate::managers::{Claim, Held};
use crate::mark;
use crate::ready::{as_declared, health};
use crate::target::KubeTarget;

/// One object that exists, and what it should be.
pub(crate) struct Case<'a> {
    pub(crate) run: &'a Run,
    pub(crate) draft: &'a Draft,
    pub(crate) prior: Option<Prior<'a>>,
    pub(crate) resource: &'a Resource,
    /// The draft's body, with its gaps filled from the live object.
    pub(crate) body: &'a Value,
    pub(crate) live: &'a Held,
    pub(crate) is_ours: bool,
}

impl KubeTarget {
    pub(crate) async fn compare(
        &self,
        run: &Run,
        draft: &Draft,
        prior: Option<Prior<'_>>,
    ) -> Result<Assessment, ApiError> {
        let mut assessment = match self.unmoved(run, draft, prior) {
            Some(assessment) => assessment,
            None => Box::pin(self.compare_closely(run, draft, prior)).await?,
        };
        assessment.health = as_declared(draft, assessment.health);
        let of_pod = prior.filter(|_| draft.id.is("", "Pod")).and_then(|prior| prior.member.receipt.as_ref());
        let old = Receipt::old_containers_in(of_pod);
        if !old.is_empty() {
            assessment.health = old.hold_back(&self.peek(&draft.id).unwrap_or_default(), assessment.health);
        }
        if matches!(assessment.health, Health::Pending(_)) && self.binds_on_use(&draft.id).await {
            assessment.health = Health::Ready;
        }
        Ok(assessment)
    }

    async fn compare_closely(
        &self,
        run: &Run,
        draft: &Draft,
        prior: Option<Prior<'_>>,
    ) -> Result<Assessment, ApiError> {
        let live = self.current(&draft.id, draft.api_version()).await?;
        let assessment = match live {
            Some(live) if !live.is_terminating() => self.compare_with(run, draft, prior, live).await?,
            gone => Box::pin(self.assess_create(run, draft, prior, gone)).await?,
        };
        let changes = assessment.live.is_none() || !assessment.fields.is_empty();
        if changes && draft.id.is_crd() {
            self.kinds.mark_changing(&draft.body);
        } else if changes && draft.id.is_gatekeeper() && assessment.live.is_some() {
            self.gates.open(Gate::Limits(draft.id.home().into()));
        }
        Ok(assessment)
    }

    async fn compare_with(
        &self,
        run: &Run,
        draft: &Draft,
        prior: Option<Prior<'_>>,
        live: Held,
    ) -> Result<Assessment, ApiError> {
        let identity = mark::identify(&run.app, &live, prior);
        let is_ours = identity.owner == Owner::ThisApp;
        let mut assessment =
            Assessment { live: Some(identity), health: health(&draft.id, &live.value), ..Assessment::default() };
        if run.scrutiny().health_only || draft.policy.update == Update::Skip {
            return Ok(assessment);
        }
        let resource = self.resource_of(draft)?;
        let (body, hidden) = draft.fill_from(&live.value, &run.key);
        let case = Case { run, draft, prior, resource: &resource, body: &body, live: &live, is_ours };
        let mut receipt = Receipt::new(run, draft, &body, &live);
        let stored = prior.and_then(|prior| prior.receipt::<Receipt>());
        let stored = stored.as_ref();
        let vouched = stored.filter(|stored| is_ours && stored.vouches_for(&receipt) && has_token(draft, &live));
        // The server is asked each time, since it stores such a field once its feature is on.
        let unstored = unstored::unstored(&live, &body);
        let trusted = match vouched.filter(|_| !run.scrutiny().recheck && unstored.is_empty()) {
            Some(stored) if self.still_holds(&case, stored).await? => Some(stored),
            _ => None,
        };
        let now = quiet_revision(&live, &unstored);
        // Only a read-back moves it on, or each change of status would have the next apply rewrite the record.
        let revision = vouched.filter(|_| !run.scrutiny().from_record).map_or(now, |stored| stored.revision);
        let old_containers = stored.map_or_default(|stored| stored.old_containers.clone());
        receipt = Receipt { revision, old_containers, ..trusted.cloned().unwrap_or(receipt) };

        let extras = self.extras(&case, &mut receipt).await?;
        let removed = if run.scrutiny().remove_extra { extras.removable } else { Vec::new() };
        let mut after = None;
        if trusted.is_none() || !removed.is_empty() {
            run.secrets().learn(&draft.masks, &live.value);
            after = Box::pin(self.preview(&case, removed, vouched.is_some(), &mut receipt, &mut assessment)).await?;
        }
        let pod = after.as_ref().filter(|_| draft.id.is("", "Pod"));
        let left = pod.map(|after| receipt.old_containers.after_write(&live.value, after)).filter(|it| !it.is_empty());
        assessment.intent =
            stored.zip(left).and_then(|(stored, old_containers)| Receipt { old_containers, ..stored.clone() }.packed());
        overrule(&mut assessment.fields, hidden);
        for path in unstored.iter().filter(|_| assessment.fields.is_empty()) {
            let warning = format!("the server accepts {path} and does not store it: its feature may be turned off");
            self.warn_once(run, &draft.id, &warning);
        }
        let is_changed = |path: &FieldPath| assessment.fields.iter().any(|field| field.path.overlaps(path));
        let (going, staying): (Vec<_>, _) = extras.found.into_iter().partition(|extra| is_changed(&extra.path));
        assessment.drift =
            drift(&case, stored, &receipt, &assessment.fields).or(going.first().map(|extra| extra.by.clone()));
        assessment.extras = staying;
        if assessment.fields.is_empty() && !assessment.reclaim {
            let is_proven = assessment.unchecked.is_none() || vouched.is_some();
            // An outdated receipt vouches for nothing, and still names a Pod's old containers.
            let kept = if is_proven { Some(&receipt) } else { stored.filter(|it| !it.old_containers.is_empty()) };
            assessment.receipt = kept.and_then(Receipt::packed);
        }
        if draft.referenced {
            assessment.outputs = Some(outputs(&assessment, draft, live, after));
        }
        Ok(assessment)
    }

    /// A receipt that was made under an autoscaler says nothing about `replicas` once that is gone.
    async fn still_holds(&self, case: &Case<'_>, receipt: &Receipt) -> Result<bool, ApiError> {
        let matters = receipt.autoscaled && case.body["spec"]["replicas"] != case.live.value["spec"]["replicas"];
        Ok(!matters || Box::pin(self.is_autoscaled(case.run, &case.draft.id, case.live)).await?)
    }

    /// The kind in the draft's version. A manifest out of the record may have one that is no longer served.
    pub(crate) fn resource_of(&self, draft: &Draft) -> Result<Arc<Resource>, ApiError> {
        Ok(self.kinds.expected(&draft.id.group, &draft.id.kind, draft.api_version())?)
    }
}

fn has_token(draft: &Draft, live: &Held) -> bool {
    let Restart::Token(token) = draft.restart else { return true };
    pods::token_path(&draft.id, &draft.body).and_then(|path| path.get(&live.value).cloned())
        == Some(token.to_string().into())
}

/// Set if some of the differences are someone else's doing.
fn drift(case: &Case<'_>, stored: Option<&Receipt>, now: &Receipt, fields: &[FieldChange]) -> Option<Drift> {
    let Case { run, live, draft, .. } = case;
    let prior = case.prior.filter(|prior| prior.member.uid.is_some() && !fields.is_empty())?;
    if stored.is_some_and(|stored| stored.held == now.held) {
        return None;
    }
    let (applied, token) =
        (marked(&run.app, &prior.applied(), case.resource), pods::token_path(&draft.id, &draft.body));
    let same_request = stored.is_some_and(|stored| stored.asked == now.asked);
    let was_moved = |path: &&FieldPath| {
        let (was, is) = (path.get(&applied).filter(|was| !was.is_null()), path.get(&live.value));
        let as_applied =
            was.and_then(sealed_digest).map_or(was == is, |digest| is.is_some_and(|is| run.key.digest(is) == digest));
        let lost = was.is_some() && !as_applied && (is.is_none() || live.our_claim(path) == Claim::None);
        Some(*path) != token.as_ref() && (lost || (same_request && !is_unknown(draft, path)))
    };
    let moved: Vec<_> = fields.iter().map(|field| &field.path).filter(was_moved).collect();
    (!moved.is_empty()).then(|| live.blame(moved))
}

fn is_unknown(draft: &Draft, path: &FieldPath) -> bool {
    draft.gaps.iter().any(|(gap, kind)| *kind == trueup_core::Gap::Unknown && gap == path)
}

fn outputs(assessment: &Assessment, draft: &Draft, live: Held, after: Option<Value>) -> Outputs {
    let is_adopted = assessment.live.as_ref().is_some_and(|Live { owner, .. }| *owner != Owner::ThisApp);
    if assessment.fields.is_empty() && draft.restart != Restart::Unknown && !is_adopted {
        return Outputs { value: live.value, unknown: Vec::new(), partial: assessment.health != Health::Ready };
    }
    if assessment.replacement.is_some() {
        return create::outputs(draft, after);
    }
    let mut unknown = ["status", "metadata.generation", "metadata.resourceVersion"].map(FieldPath::of).to_vec();
    let allocated = assessment.fields.iter().filter(|field| field.after == trueup_core::Shown::Unknown);
    unknown.extend(allocated.map(|field| field.path.clone()));
    Outputs { value: after.unwrap_or(live.value), unknown, partial: assessment.unchecked.is_some() }
}
