//! Why a change happens, and how it is described.

use serde_json::Value;

use super::{Planner, Proposal};
use crate::secret::sealed_digest;
use crate::{Action, Assessment, Change, FieldPath, ObjectId, Owner, Prior, Reason, Restart, pods};

impl Planner {
    /// The objects whose change reaches this one, each with whether it rolls pods.
    pub(super) fn causes(&self, proposal: &Proposal, prior: Option<Prior<'_>>) -> Vec<(usize, bool)> {
        let Proposal { draft, follow, .. } = proposal;
        let acts = follow.restart != Restart::No || proposal.version.is_some() || draft.id.runs_once();
        let rolls = follow.restart != Restart::No && !draft.id.runs_once();
        let mut causes: Vec<_> = follow.causes.iter().filter(|_| acts).map(|cause| (*cause, rolls)).collect();
        if let Some(prior) = prior.filter(|_| !proposal.derived.is_empty()) {
            let applied = prior.applied();
            let gaps: std::collections::HashSet<_> = draft.gaps.iter().map(|(path, _)| path).collect();
            let is_listed = |from: &usize| self.facts[*from].as_ref().is_some_and(|facts| facts.listed);
            for (path, sources) in &proposal.derived {
                if !gaps.contains(path) && self.is_as_applied(path.get(&draft.body), path.get(&applied)) {
                    continue;
                }
                // With no source in the plan, the value moved in an earlier run, unless the manifest itself did.
                let any = !sources.iter().any(is_listed) && prior.member.source == proposal.source;
                let rolls = pods::rolls(&draft.id) && FieldPath::of("spec.template").contains(path);
                causes.extend(sources.iter().filter(|from| any || is_listed(from)).map(|from| (*from, rolls)));
            }
        }
        causes.sort_by_key(|(cause, rolls)| (*cause, !rolls));
        causes.dedup_by_key(|(cause, _)| *cause);
        causes
    }

    fn is_as_applied(&self, now: Option<&Value>, applied: Option<&Value>) -> bool {
        match applied.and_then(sealed_digest) {
            Some(digest) => now.is_some_and(|now| self.record.key.digest(now) == digest),
            None => now == applied,
        }
    }

    pub(super) fn change(
        &self,
        action: Action,
        proposal: &Proposal,
        assessment: &Assessment,
        prior: Option<Prior<'_>>,
        causes: &[(usize, bool)],
    ) -> Change {
        let draft = &proposal.draft;
        let settled = prior.filter(|prior| prior.member.uid.is_some());
        let mut reasons = Vec::new();
        if settled.is_none_or(|prior| prior.member.source != proposal.source) || draft.policy.nonce {
            reasons.push(Reason::Manifest);
        }
        reasons.extend(assessment.artifact.clone().map(Reason::Artifact));
        if settled.is_some() || assessment.live.is_some() {
            let dependency = |(cause, restarts): &(usize, bool)| Reason::Dependency {
                chain: self.chain(*cause),
                restarts: *restarts,
            };
            reasons.extend(causes.iter().map(dependency));
        }
        let vanished = action == Action::Create
            && !pods::cleans_itself_up(&draft.id, &draft.body)
            && settled.is_some_and(|prior| *prior.id == draft.id);
        // It used to take a name or value from another object, whose manifest no longer gives one.
        let was_derived =
            proposal.derived.is_empty() && settled.is_some_and(|it| it.member.applied != it.member.source);
        if reasons.is_empty() && assessment.drift.is_none() && !vanished && was_derived && proposal.version.is_none() {
            reasons.push(Reason::Manifest);
        }
        if assessment.drift.is_some() || vanished || reasons.is_empty() {
            reasons.push(Reason::Drift(assessment.drift.clone().unwrap_or_default()));
        }
        let mut change = described(action, draft.id.clone(), reasons, assessment);
        // The token is bookkeeping: the reason already says that the pods restart.
        let token = pods::token_path(&draft.id, &draft.body);
        change.fields.retain(|field| Some(&field.path) != token.as_ref());
        change.immutable.retain(|path| Some(path) != token.as_ref());
        change
    }
}

fn described(action: Action, id: ObjectId, mut reasons: Vec<Reason>, assessment: &Assessment) -> Change {
    reasons.shrink_to_fit();
    let replacement = assessment.replacement.clone().unwrap_or_default();
    let owner = assessment.live.as_ref().filter(|live| !live.terminating).map(|live| &live.owner);
    Change {
        fields: assessment.fields.clone(),
        immutable: replacement.immutable,
        losses: assessment.losses.clone(),
        unchecked: assessment.unchecked.clone(),
        earlier_owner: match owner {
            Some(Owner::Foreign(tool)) => tool.clone(),
            Some(Owner::OtherApp(app)) => Some(format!("trueup app {app}")),
            Some(Owner::Elsewhere(home)) => Some(format!("the trueup record at {home}")),
            _ => None,
        },
        ..Change::new(id, action, reasons)
    }
}

/// What separates a member, assessed as it was last applied, from what is live.
pub fn drift_change(prior: Prior<'_>, assessment: &Assessment) -> Option<Change> {
    let action = match assessment.live.as_ref().filter(|live| !live.terminating) {
        None if assessment.finished => return None,
        None => Action::Create,
        Some(_) if assessment.replacement.is_some() => Action::Replace,
        Some(live) if live.owner != Owner::ThisApp => Action::Adopt,
        Some(_) if assessment.fields.is_empty() => return None,
        Some(_) => Action::Update,
    };
    let mut reasons: Vec<_> = assessment.artifact.clone().map(Reason::Artifact).into_iter().collect();
    if action == Action::Create && prior.member.uid.is_none() {
        reasons.push(Reason::Manifest);
    } else if assessment.drift.is_some() || reasons.is_empty() {
        reasons.push(Reason::Drift(assessment.drift.clone().unwrap_or_default()));
    }
    Some(described(action, prior.id.clone(), reasons, assessment))
}
