//! How a change passes from an object to those that follow it, and when it rolls pods.
//!
//! Each follower remembers the signal that it last saw of each input. When one differs its token moves, and since the
//! token is part of its own signal, the change travels on. A workload carries the token on its pod template.

use std::cell::LazyCell;

use jiff::Timestamp;
use serde_json::Value;

use super::Planner;
use super::facts::{Motion, Signal};
use super::render::NONCE;
use crate::graph::{Input, Object};
use crate::policy::Update;
use crate::record::Following;
use crate::{Digest, DigestKey, Draft, FieldPath, ObjectId, Restart, pods};

/// Where a follower stands.
pub(super) struct Follow {
    /// What it has seen so far, to be on record before any input is written.
    pub(super) before: Following,
    /// What it has seen once its step is done.
    pub(super) after: Following,
    pub(super) restart: Restart,
    /// The inputs that moved, or may.
    pub(super) causes: Vec<usize>,
    /// Some input's signal is known only after apply.
    pub(super) unknown: bool,
    pub(super) stale: Vec<usize>,
}

/// Whether following is done by a token on the object's pods.
fn restarts_pods(object: &Object) -> bool {
    let reruns = matches!(object.policy.update, Update::Replace | Update::ReplaceIfNeeded);
    let is_custom = object.id.is_custom() && pods::template_path(&object.id, &object.body.open()).is_some();
    (pods::rolls(&object.id) || (object.id.runs_once() && reruns) || is_custom)
        && !object.policy.never_restart
        && object.policy.update != Update::Skip
        // A new version is a new object, whose pods are new anyway.
        && !object.versioned
}

impl Planner {
    /// The inputs that count for this object.
    fn inputs<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = Input> {
        let on_pods = !object.inputs.is_empty() && restarts_pods(object);
        let by_pod_spec = on_pods && !object.id.is_custom();
        object.inputs.iter().copied().filter(move |input| {
            let from = &self.graph.objects[input.node];
            let excluded =
                || object.policy.never_restart_for.iter().any(|it| it.kind == from.id.kind && it.name == from.id.name);
            (input.declared || by_pod_spec) && !(on_pods && (from.policy.never_restart || excluded()))
        })
    }

    /// The inputs of a workload that someone tampered with, each with the last time that it was known to be right.
    pub fn suspects(&self, node: usize) -> Vec<(usize, ObjectId, Option<Timestamp>)> {
        let object = &self.graph.objects[node];
        let suspect = |input: Input| {
            let facts = self.facts[input.node].as_ref().filter(|facts| facts.motion == Motion::Repaired)?;
            let id = self.graph.objects[input.node].id.renamed(facts.name.as_ref()?);
            let since = self.record.members.get(&id)?.written;
            (pods::rolls(&object.id) && restarts_pods(object) && id.is_config()).then_some((input.node, id, since))
        };
        self.inputs(object).filter_map(suspect).collect()
    }

    pub(super) fn follow(
        &self,
        object: &Object,
        recorded: &Following,
        live: impl Fn() -> Option<Value>,
        stale: &[usize],
    ) -> Follow {
        let live = LazyCell::new(live);
        let (before, after) = (Following { seen: Default::default(), ..*recorded }, Following::default());
        let mut follow =
            Follow { before, after, restart: Restart::No, causes: Vec::new(), unknown: false, stale: stale.to_vec() };
        let earlier = LazyCell::new(|| self.record.key.digest(&"some earlier content".into()));
        for input in self.inputs(object) {
            let id = &self.graph.objects[input.node].id;
            let signal = self.signal(input.node);
            let now = if let Signal::Known(digest) = signal { Some(digest) } else { None };
            let seen = match recorded.seen.get(id) {
                _ if stale.contains(&input.node) => Some(*earlier),
                Some(seen) if self.facts[input.node].as_ref().is_some_and(|it| it.former_signal == Some(*seen)) => now,
                Some(seen) => Some(*seen),
                None if self.ran_without(object, input, &live) => Some(*earlier),
                None => now,
            };
            let unknown = signal == Signal::Unknown;
            follow.unknown |= unknown;
            follow.causes.extend((unknown || (now.is_some() && now != seen)).then_some(input.node));
            follow.before.seen.extend(seen.map(|seen| (id.clone(), seen)));
            follow.after.seen.extend(now.or(seen).map(|now| (id.clone(), now)));
        }
        follow.after.token = recorded.token;
        if !follow.causes.is_empty() || recorded.restarting {
            self.move_token(object, &mut follow, live.as_ref());
        }
        follow
    }

    /// With nothing on record, what an object has seen of an input is what was live before this apply.
    fn ran_without(
        &self,
        object: &Object,
        input: Input,
        live: &LazyCell<Option<Value>, impl FnOnce() -> Option<Value>>,
    ) -> bool {
        let named = |live: &Value| {
            let mentions = pods::mentions(&object.id, live);
            mentions.iter().any(|mention| mention.id == self.graph.objects[input.node].id)
        };
        match self.facts[input.node].as_ref().map(|facts| facts.motion) {
            Some(Motion::Changed) => live.is_some(),
            Some(Motion::Created) => !input.declared && live.as_ref().is_some_and(named),
            _ => false,
        }
    }

    /// The new token depends only on the old one and the inputs, so a run that repeats a killed one rolls nothing twice.
    fn move_token(&self, object: &Object, follow: &mut Follow, live: Option<&Value>) {
        let on_pods = restarts_pods(object);
        if on_pods {
            let Some(live) = live else { return };
            let path = pods::token_path(&object.id, &object.body.open()).unwrap_or_default();
            let live_token = path.get(live).and_then(Value::as_str).and_then(|token| token.parse().ok());
            if !follow.before.restarting {
                follow.before =
                    Following { token: live_token, restarting: true, seen: std::mem::take(&mut follow.before.seen) };
            } else if follow.causes.is_empty() && live_token != follow.before.token {
                // A killed run rolled the pods, onto content that has since been taken back.
                follow.causes.extend(self.inputs(object).map(|input| input.node));
            }
        }
        if follow.causes.is_empty() {
            return;
        }
        let mut hasher = self.record.key.hasher();
        follow.before.token.iter().chain(follow.after.seen.values()).for_each(|digest| _ = hasher.digest(*digest));
        let token = hasher.finish();
        follow.after.token = Some(token);
        follow.restart = match (on_pods, follow.unknown) {
            (false, _) => Restart::No,
            (true, false) => Restart::Token(token),
            (true, true) => Restart::Unknown,
        };
    }

    /// The digest of everything about an object that its followers, or its next version, depend on.
    pub(super) fn content(
        &self,
        draft: &Draft,
        ignored: &[FieldPath],
        follow: &Follow,
        live: impl Fn() -> Option<Value>,
    ) -> Option<Digest> {
        let key = &self.record.key;
        let kept = (draft.policy.update == Update::Skip && draft.policy.versioning.is_none()).then(live).flatten();
        let is_content = |path: &FieldPath| !path.is_in("metadata");
        if follow.unknown || (kept.is_none() && draft.gaps.iter().any(|(path, _)| is_content(path))) {
            return None;
        }
        let mut body =
            std::borrow::Cow::Borrowed(kept.as_ref().filter(|_| draft.id.is_config()).unwrap_or(&draft.body));
        ignored.iter().for_each(|path| path.remove_all(body.to_mut()));
        let mut hasher = key.hasher();
        hasher.digest(content_digest(key, &draft.id, &body)).value(&draft.body["metadata"]["annotations"][NONCE]);
        follow.after.token.into_iter().for_each(|token| _ = hasher.digest(token));
        Some(hasher.finish())
    }
}

/// The digest of an object without its metadata and status; for config, of its data alone.
pub fn content_digest(key: &DigestKey, id: &ObjectId, body: &Value) -> Digest {
    let counts = |name: &str| match name {
        "data" | "binaryData" => true,
        "apiVersion" | "kind" | "metadata" | "status" => false,
        _ => !id.is_config(),
    };
    let is_empty = |value: &Value| value.is_null() || value.as_object().is_some_and(serde_json::Map::is_empty);
    let mut sections: Vec<_> =
        body.as_object().into_iter().flatten().filter(|(name, value)| counts(name) && !is_empty(value)).collect();
    sections.sort_unstable_by_key(|(name, _)| *name);
    let mut hasher = key.hasher();
    sections.into_iter().for_each(|(name, value)| _ = hasher.text(name).value(value));
    hasher.finish()
}
