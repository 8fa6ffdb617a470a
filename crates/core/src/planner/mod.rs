//! Decides what happens to each object. It is a function of values: the engine does the asking and the writing.
//!
//! Objects are taken in graph order. [`Planner::propose`] says what one should be, given what is settled about those
//! before it; a target assesses that; [`Planner::decide`] turns the assessment into a [`Step`]. A step that rests on
//! unknown values goes through the same two calls again during the apply, once they are known.

mod conceal;
mod decide;
mod facts;
mod fingerprint;
mod follow;
mod leave;
mod member;
mod reasons;
mod render;
#[cfg(test)]
mod tests;
mod versions;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

pub use conceal::Travellers;
pub use fingerprint::fingerprint;
pub use follow::content_digest;
pub use leave::{Departure, Leavers};
pub use reasons::drift_change;
pub use versions::{version_base, version_number};

use crate::graph::Graph;
use crate::record::Following;
use crate::{
    Assessment, Change, Digest, Draft, Fault, Masks, Member, ObjectId, Outputs, Packed, Policy, Problem, Record, Side,
};
use facts::Facts;
use follow::Follow;
use versions::Choice;

/// What the user allowed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowances {
    /// Take over objects that are not this app's.
    pub adopt: bool,
    /// Delete or replace objects even if data goes with them.
    pub data_loss: bool,
    /// Leave secret values in diffs.
    pub show_secrets: bool,
    /// Release every member that would be deleted.
    pub orphan_all: bool,
}

/// The cluster as it was observed. The planner looks only when the record cannot answer.
pub trait Observed {
    /// A live object.
    fn object(&self, id: &ObjectId) -> Option<Value>;

    /// The live `NAME-ver-N` objects of a family that the record does not know.
    fn versions(&self, base: &ObjectId) -> Vec<ObjectId>;
}

/// What one object should be, before a target has looked.
pub struct Proposal {
    /// The object, for the target to assess.
    pub draft: Draft,
    node: usize,
    source: Digest,
    /// The member to compare with: for a new version, the one before it.
    predecessor: Option<ObjectId>,
    /// The digest of what followers care about; `None` while a part of it is unknown.
    content: Option<Digest>,
    /// The same as its followers last measured it, if that has changed because other fields are ignored now.
    former_content: Option<Digest>,
    follow: Follow,
    version: Option<Choice>,
    /// The fields that came from other objects, and those objects.
    derived: Vec<(crate::FieldPath, Vec<usize>)>,
}

/// What happens to one object, and what the record says before and after.
#[derive(Clone)]
pub struct Step {
    /// What the object should be.
    pub draft: Arc<Draft<Packed>>,
    /// What the target found, less the fields, which `change` has.
    pub assessment: Assessment,
    /// `None` if the object needs no write.
    pub change: Option<Arc<Change>>,
    /// Why the change must not be made.
    pub refusals: Vec<Problem>,
    /// The step rests on unknown values, so it must be planned again when its turn comes.
    pub provisional: bool,
    /// The member as it must be on record before anything is written.
    pub intent: Arc<Member>,
    /// The member once the step is done, but for what the write returns.
    pub done: Arc<Member>,
    /// The inputs whose drift this object's pods have seen.
    pub stale: Vec<usize>,
}

/// Plans one app against one reading of its record.
pub struct Planner {
    graph: Arc<Graph>,
    record: Arc<Record>,
    /// The record that the run will store. Planning adds manifests to it; the engine adds members.
    pub next: Record,
    allowances: Allowances,
    facts: Vec<Option<Facts>>,
    /// The recorded versions of each versioned object, newest first.
    families: HashMap<ObjectId, Vec<(u64, ObjectId)>>,
    /// An ARN outlives the manifest name that it was recorded under.
    arns: HashSet<String>,
}

impl Planner {
    /// Starts with nothing settled.
    pub fn new(graph: Arc<Graph>, record: Arc<Record>, allowances: Allowances) -> Self {
        let on_aws = record.members.values().filter(|member| member.side == Side::Aws);
        Self {
            facts: graph.objects.iter().map(|_| None).collect(),
            families: versions::families(&record),
            arns: on_aws.filter_map(|member| member.uid.clone()).collect(),
            next: Record::clone(&record),
            graph,
            record,
            allowances,
        }
    }

    /// Whether everything that the node takes values or changes from is settled. If not, that already failed.
    pub fn can_propose(&self, node: usize) -> bool {
        let object = &self.graph.objects[node];
        let named = object.versioned_names.iter().map(|(_, from)| *from);
        let read = object.templates.iter().flat_map(render::sources);
        named.chain(read).chain(object.inputs.iter().map(|input| input.node)).all(|from| self.facts[from].is_some())
    }

    /// What the object should be. `stale` are those of its [`suspects`](Self::suspects) that its pods have seen.
    pub fn propose(&mut self, node: usize, observed: &dyn Observed, stale: &[usize]) -> Result<Proposal, Vec<Fault>> {
        let graph = Arc::clone(&self.graph);
        let object = &graph.objects[node];
        let body = object.body.open();
        let source = self.next.keep(&object.id, &body, &[]);
        let latest = object.versioned.then(|| self.latest_version(&object.id, observed)).flatten();
        let predecessor =
            if object.versioned { latest.as_ref().map(|(_, id)| id.clone()) } else { Some(object.id.clone()) };
        let prior = predecessor.as_ref().and_then(|id| self.record.prior(id));

        let (mut draft, derived) = self.render(object, body, source, prior, observed)?;
        let unseen = Following::default();
        let live = || observed.object(predecessor.as_ref()?);
        let follow = self.follow(object, prior.map_or(&unseen, |prior| &prior.member.following), live, stale);
        let content = (object.followed || object.versioned)
            .then(|| self.content(&draft, &draft.policy.ignore, &follow, live))
            .flatten();
        let edited = prior.filter(|prior| object.followed && prior.member.source != source);
        let ignored = edited.map(|prior| Policy::read(&object.id, object.side, &prior.applied(), |_| None).0.ignore);
        let former_content =
            ignored.filter(|it| *it != draft.policy.ignore).and_then(|it| self.content(&draft, &it, &follow, live));
        let version = object.versioned.then(|| self.choose_version(&mut draft, latest, content, &follow, observed));
        draft.restart = follow.restart;
        let remembered = prior.into_iter().flat_map(|prior| &prior.member.from_secrets);
        draft.masks = Masks::new(&draft.id, remembered.chain(&draft.from_secrets).chain(&object.policy.secret));
        Ok(Proposal { draft, node, source, predecessor, content, former_content, follow, version, derived })
    }

    /// The draft with which to look at an object that the app does not own, if anything needs it.
    pub fn watched(&self, node: usize, observed: &dyn Observed) -> Result<Draft, Vec<Fault>> {
        let object = &self.graph.objects[node];
        let (draft, _) =
            self.render(object, object.body.open(), self.record.key.digest(&Value::Null), None, observed)?;
        Ok(Draft { referenced: true, ..draft })
    }

    /// Takes in what a write or a wait showed, so that later objects can read it.
    pub fn learn(&mut self, node: usize, outputs: Outputs) {
        if let Some(facts) = &mut self.facts[node] {
            facts.outputs = Some(outputs);
        }
    }
}

impl Proposal {
    /// The draft as a target gets it.
    pub fn for_target(&self, allowances: Allowances) -> Draft {
        let masks = if allowances.show_secrets { Masks::default() } else { self.draft.masks.clone() };
        Draft { masks, ..self.draft.clone() }
    }
}
