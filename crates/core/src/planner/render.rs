//! Fills in what a manifest takes from other objects.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::facts::{Read, stored_field};
use super::{Observed, Planner};
use crate::draft::UNKNOWN;
use crate::graph::{Object, Template};
use crate::policy::Update;
use crate::reference::Part;
use crate::{Body, Digest, Draft, Fault, FieldPath, Gap, Prior, Side, pods};

pub(super) const NONCE: &str = "kapp.k14s.io/nonce";

/// A draft, and for each field that came from other objects, those objects.
type Rendered = (Draft, Vec<(FieldPath, Vec<usize>)>);

pub(super) fn sources(template: &Template) -> impl Iterator<Item = usize> {
    template.parts.iter().filter_map(|part| match part {
        Part::Reference((node, _)) => Some(*node),
        Part::Text(_) => None,
    })
}

impl Planner {
    pub(super) fn render(
        &self,
        object: &Object,
        body: Body,
        source: Digest,
        prior: Option<Prior<'_>>,
        observed: &dyn Observed,
    ) -> Result<Rendered, Vec<Fault>> {
        let mut draft = Draft {
            directory: object.origin.directory.clone(),
            referenced: !object.read.is_empty() || (object.followed && object.side == Side::Aws),
            ..Draft::new(object.id.clone(), body, Arc::clone(&object.policy))
        };
        let (mut derived, mut faults) = (Vec::new(), Vec::new());
        for template in &object.templates {
            match self.fill(template, &mut draft) {
                Ok(path) => derived.push((path, sources(template).collect())),
                Err(fault) => faults.push(fault.at(template.path.clone())),
            }
        }
        if object.id.is_secret() && !object.templates.is_empty() {
            FieldPath::of("stringData").remove(draft.body.edit());
        }
        let pinned = pinned(object, source, prior, observed);
        for (path, from) in &object.versioned_names {
            let current = self.facts[*from].as_ref().and_then(|facts| facts.name.as_deref());
            let name = pinned.as_ref().and_then(|applied| path.get(applied)?.as_str()).or(current);
            path.set(draft.body.edit(), name.unwrap_or(UNKNOWN).into());
            draft.gaps.extend(name.is_none().then(|| (path.clone(), Gap::Unknown)));
            derived.push((path.clone(), vec![*from]));
        }
        if object.policy.nonce {
            // The revision's number makes it new on every apply, yet the same in a plan and the apply after it.
            let nonce = Value::from(self.record.next_revision().to_string());
            FieldPath::annotation(NONCE).set(draft.body.edit(), nonce);
        }
        if faults.is_empty() { Ok((draft, derived)) } else { Err(faults) }
    }

    /// Resolves one string, and returns where it went.
    fn fill(&self, template: &Template, draft: &mut Draft) -> Result<FieldPath, Fault> {
        let (mut text, mut unknown, mut secret) = (String::new(), false, false);
        for part in &template.parts {
            match part {
                Part::Text(literal) => text.push_str(literal),
                Part::Reference((node, field)) => match self.read(*node, field)? {
                    Read::Known { text: value, secret: is_secret } => {
                        text.push_str(&value);
                        secret |= is_secret;
                    }
                    Read::Unknown => {
                        text.push_str(UNKNOWN);
                        unknown = true;
                    }
                },
            }
        }
        let path = stored_field(&draft.id, &template.path);
        let text = if path == template.path { text } else { STANDARD.encode(text) };
        path.set(draft.body.edit(), text.into());
        draft.gaps.extend(unknown.then(|| (path.clone(), Gap::Unknown)));
        draft.from_secrets.extend(secret.then(|| path.clone()));
        Ok(path)
    }
}

/// The manifest that a Job or Pod ran with, if it must keep naming those versions: new names would run it again.
fn pinned(object: &Object, source: Digest, prior: Option<Prior<'_>>, observed: &dyn Observed) -> Option<Value> {
    let keeps = object.id.runs_once() && object.policy.update == Update::InPlace && !object.versioned_names.is_empty();
    let prior = prior.filter(|prior| keeps && prior.member.source == source && !object.versioned)?;
    let cleans_itself_up = pods::cleans_itself_up(&object.id, &object.body.open()) && prior.member.uid.is_some();
    (cleans_itself_up || observed.object(prior.id).is_some()).then(|| prior.applied())
}
