//! From an assessment to an action, and the guards that may forbid it.

use std::sync::Arc;

use super::facts::{Facts, Motion, Signal};
use super::{Planner, Proposal, Step};
use crate::policy::Update;
use crate::{Action, Assessment, Change, Fault, FieldPath, Gap, Live, Member, Outputs, Owner, Reason, Restart};

impl Planner {
    /// Decides, and settles the node for those that depend on it.
    pub fn decide(&mut self, proposal: Proposal, mut assessment: Assessment) -> Step {
        let record = Arc::clone(&self.record);
        let prior = proposal.predecessor.as_ref().and_then(|id| record.prior(id));
        if let Some(live) = assessment.live.as_mut().filter(|live| self.is_ours_all_the_same(&proposal, live)) {
            live.owner = Owner::ThisApp;
        }
        let action = action(&proposal, &assessment);
        let causes = if action.is_some() { self.causes(&proposal, prior) } else { Vec::new() };
        let change = action.map(|action| self.change(action, &proposal, &assessment, prior, &causes));
        let object = &self.graph.objects[proposal.node];
        let refusals = change.iter().flat_map(|change| self.refusals(change, &proposal, &assessment));
        let refusals = refusals.map(|fault| object.origin.problem(Some(&proposal.draft.id), fault)).collect();

        let (intent, done) = self.members(&proposal, &mut assessment, action, record.prior(&proposal.draft.id));
        let intent = shared(intent, record.members.get(&proposal.draft.id));
        let done = shared(done, Some(&intent));
        let cause = causes.first().map(|(cause, _)| cause).or(proposal.follow.causes.first()).copied();
        self.facts[proposal.node] = Some(self.facts(&proposal, &mut assessment, change.as_ref(), cause));
        assessment.fields = Vec::new();
        let Proposal { draft, follow, .. } = proposal;
        let provisional = follow.unknown || draft.resolved().is_none();
        let (draft, change) = (Arc::new(draft.pack()), change.map(Arc::new));
        Step { draft, assessment, change, refusals, provisional, intent, done, stale: follow.stale }
    }

    /// The app's namespace is made before there is a record to list it, and a renamed manifest keeps its AWS resource.
    fn is_ours_all_the_same(&self, proposal: &Proposal, live: &Live) -> bool {
        let is_home = proposal.draft.id.is_namespace() && proposal.draft.id.name == self.record.app.namespace;
        let is_renamed = self.arns.contains(&live.uid) && !self.record.members.contains_key(&proposal.draft.id);
        match live.owner {
            Owner::Unrecorded => is_home || is_renamed,
            Owner::Foreign(None) => is_renamed,
            _ => false,
        }
    }

    fn refusals(&self, change: &Change, proposal: &Proposal, assessment: &Assessment) -> Vec<Fault> {
        let policy = &proposal.draft.policy;
        let mut faults = Vec::new();
        match assessment
            .live
            .as_ref()
            .filter(|live| !live.terminating && !self.allowances.adopt)
            .map(|live| &live.owner)
        {
            Some(Owner::Foreign(_) | Owner::Unrecorded) if policy.adopt => {}
            Some(owner) => faults.extend(not_ours(owner)),
            None => {}
        }
        let harmless = assessment.replacement.as_ref().is_some_and(|replacement| replacement.harmless);
        if change.action == Action::Replace && policy.update == Update::InPlace && !harmless {
            let fields: Vec<_> = change.immutable.iter().map(ToString::to_string).collect();
            let hint = if change.id.is_config() {
                "annotate it with trueup.dev/versioned: \"true\", which gives each content a name of its own; \
                 trueup.dev/update: replace-if-needed keeps the name, under which nodes may have cached the old data"
            } else {
                "to delete the object and create it again, annotate it with trueup.dev/update: replace-if-needed"
            };
            let fault =
                Fault::new(format!("{} cannot be changed in place: it is immutable", fields.join(", "))).hint(hint);
            faults.push(Fault { field: change.immutable.first().cloned(), ..fault });
        }
        faults.extend(super::leave::data_loss(change.action, &change.losses, self.allowances));
        faults
    }

    fn facts(
        &self,
        proposal: &Proposal,
        assessment: &mut Assessment,
        change: Option<&Change>,
        cause: Option<usize>,
    ) -> Facts {
        let Proposal { draft, version, content, .. } = proposal;
        let supersedes = version.as_ref().is_some_and(|choice| choice.supersedes);
        let is_content = |path: &FieldPath| match draft.id.is_config() {
            true => ["data", "binaryData"].iter().any(|section| path.is_in(section)),
            false => !path.is_in("metadata"),
        };
        let drifted =
            change.is_some_and(|change| change.reasons.iter().any(|reason| matches!(reason, Reason::Drift(_))));
        let motion = match change {
            Some(change) if change.action != Action::Create && !change.fields.iter().any(|it| is_content(&it.path)) => {
                None
            }
            Some(_) if drifted => Some(Motion::Repaired),
            Some(change) if change.action == Action::Create && !supersedes => Some(Motion::Created),
            Some(_) => Some(Motion::Changed),
            None => None,
        };
        let passes_on = (!proposal.follow.causes.is_empty()).then_some(Motion::Changed);
        let unknown = draft.gaps.iter().filter(|(_, gap)| *gap == Gap::Unknown).map(|(path, _)| path.clone());
        let outputs = assessment.outputs.take().filter(|_| draft.referenced);
        Facts {
            name: (content.is_some() || !supersedes).then(|| draft.id.name.clone()),
            outputs: outputs.map(|it| Outputs { unknown: it.unknown.into_iter().chain(unknown).collect(), ..it }),
            masks: draft.masks.clone(),
            signal: content.map_or(Signal::Unknown, Signal::Known),
            former_signal: proposal.former_content.filter(|_| motion.is_none()),
            motion: motion.or(passes_on).unwrap_or(Motion::Still),
            listed: change.is_some(),
            trail: self.trail(proposal.node, cause),
        }
    }
}

/// Most members stay as they were, and then there is one copy of each.
fn shared(member: Member, earlier: Option<&Arc<Member>>) -> Arc<Member> {
    earlier.filter(|earlier| ***earlier == member).cloned().unwrap_or_else(|| Arc::new(member))
}

fn action(proposal: &Proposal, assessment: &Assessment) -> Option<Action> {
    let draft = &proposal.draft;
    let Some(live) = assessment.live.as_ref().filter(|live| !live.terminating) else {
        return (!assessment.finished || !proposal.follow.causes.is_empty()).then_some(Action::Create);
    };
    let unknown_restart = draft.restart == Restart::Unknown;
    let differs = !assessment.fields.is_empty() || unknown_restart;
    let replaces = assessment.replacement.is_some()
        || (differs && draft.policy.update == Update::Replace && live.owner == Owner::ThisApp)
        || (unknown_restart && draft.id.runs_once());
    match live.owner {
        _ if replaces => Some(Action::Replace),
        Owner::ThisApp => differs.then_some(Action::Update),
        _ => Some(Action::Adopt),
    }
}

fn not_ours(owner: &Owner) -> Option<Fault> {
    let (whose, hint) = match owner {
        Owner::ThisApp => return None,
        Owner::Unrecorded => ("carries this app's mark, but is not in its record".into(), "if the record was lost, "),
        Owner::Elsewhere(home) => {
            (format!("belongs to an app of this name whose record is at {home}"), "point at that record, or ")
        }
        Owner::OtherApp(app) => {
            (format!("belongs to the app {} in namespace {}", app.name, app.namespace), "check -a and -n, or ")
        }
        Owner::Foreign(Some(tool)) => (format!("belongs to {tool}"), ""),
        Owner::Foreign(None) => ("is not part of this app".into(), ""),
    };
    Some(Fault::new(format!("it already exists and {whose}")).hint(format!("{hint}pass --adopt to take it over")))
}
