//! Edges that users write: references, `follows`, `after`, waves and change rules.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::json;

use super::{Clues, Linker};
use crate::graph::{Input, Object, Template, Why};
use crate::kapp::{Operation, builtin_groups};
use crate::policy::{Manage, Named, Wave};
use crate::reference::{self, Part, Reference};
use crate::{Fault, FieldPath, ObjectId, ObjectRef, Policy, Side};

impl Linker {
    pub(super) fn link_references(&mut self, outside: &BTreeSet<ObjectId>) {
        for node in 0..self.objects.len() {
            if !self.objects[node].body.may_hold(reference::OPEN) {
                continue;
            }
            let body = self.objects[node].body.open();
            for (path, text) in FieldPath::of_strings(&body, reference::is_template) {
                match self.template(node, &path, text, outside) {
                    Ok(template) => self.objects[node].templates.push(template),
                    Err(fault) => self.fail(node, fault.at(path)),
                }
            }
        }
    }

    fn template(
        &mut self,
        node: usize,
        path: &FieldPath,
        text: &str,
        outside: &BTreeSet<ObjectId>,
    ) -> Result<Template, Fault> {
        if path.holds_identity() {
            return Err(Fault::new(format!("{path} says which object this is, so it cannot hold a reference")));
        }
        let mut parts = Vec::new();
        for part in reference::parse(text)? {
            parts.push(match part {
                Part::Text(text) => Part::Text(text),
                Part::Reference(Reference { object, field }) => {
                    let from = self.find_or_add(node, &object, |id| outside.contains(id))?;
                    self.objects[from].read.push(field.clone());
                    self.connect(from, node, Why::Reads(field.clone()));
                    Part::Reference((from, field))
                }
            });
        }
        Ok(Template { path: path.clone(), parts })
    }

    /// The node that `wanted` means: an object of the app, or a new one for an outside object that is `allowed`.
    fn find_or_add(
        &mut self,
        node: usize,
        wanted: &ObjectRef,
        allowed: impl Fn(&ObjectId) -> bool,
    ) -> Result<usize, Fault> {
        let referrer = &self.objects[node].id;
        let group = wanted.group.as_deref().unwrap_or_default();
        let id = ObjectId::new(group, &wanted.kind, self.index.namespace_for(wanted, referrer), &wanted.name);
        match self.index.resolve(&self.objects, wanted, referrer)? {
            Some(found) if !self.objects[found].outside || allowed(&id) => return Ok(found),
            None if allowed(&id) => {}
            _ => return Err(self.index.missing(&self.objects, wanted, referrer)),
        }
        self.index.insert(&id, self.objects.len());
        let policy = Policy { manage: Manage::Ignore, ..Policy::default() };
        self.objects.push(Object { outside: true, ..Object::new(id, Side::Cluster, json!({}), policy) });
        self.clues.push(Clues::default());
        Ok(self.objects.len() - 1)
    }

    pub(super) fn link_annotations(&mut self) {
        for node in 0..self.objects.len() {
            let policy = Arc::clone(&self.objects[node].policy);
            for named in &policy.follows {
                if let Some(from) = self.find_named(node, named, |id| id.is_config() && !named.optional) {
                    self.follow(node, Input { node: from, declared: true });
                    self.connect(from, node, Why::Follows);
                }
            }
            for named in &policy.after {
                if let Some(from) = self.find_named(node, named, |_| false) {
                    self.connect(from, node, Why::After);
                }
            }
        }
    }

    fn find_named(&mut self, node: usize, named: &Named, outside: impl Fn(&ObjectId) -> bool) -> Option<usize> {
        if named.optional {
            return self.index.resolve(&self.objects, &named.object, &self.objects[node].id).ok().flatten();
        }
        let found = self.find_or_add(node, &named.object, outside);
        found.map_err(|fault| self.fail(node, fault.at(named.field.clone()))).ok()
    }

    pub(super) fn follow(&mut self, node: usize, input: Input) {
        self.objects[node].inputs.push(input);
        self.objects[input.node].followed = true;
    }

    pub(super) fn link_waves(&mut self) {
        let mut waves: BTreeMap<Wave, Vec<usize>> = BTreeMap::new();
        for (node, object) in self.objects.iter().enumerate().filter(|(_, object)| !object.outside) {
            waves.entry(object.policy.wave).or_default().push(node);
        }
        let mut previous = None;
        for ((wave, earlier), later) in waves.iter().zip(waves.values().skip(1)) {
            let group = self.connect_all(wave.to_string(), (earlier, Why::Includes), (later, Why::Wave));
            // Keeps the waves in order even if every object of one was pulled ahead.
            if let Some((previous, group)) = previous.zip(group) {
                self.connect(previous, group, Why::Includes);
            }
            previous = group;
        }
    }

    pub(super) fn link_change_rules(&mut self) {
        for side in rule_sides(&self.objects, Operation::Upsert) {
            let why = Why::Rule { yields: side.yields };
            self.connect_all(side.name, (&side.earlier, why.clone()), (&side.later, why));
        }
    }
}

/// Objects that change rules put before others.
pub(super) struct RuleSides {
    pub(super) name: String,
    pub(super) earlier: Vec<usize>,
    pub(super) later: Vec<usize>,
    pub(super) yields: bool,
}

/// The change groups that an object is in, kapp's own included.
pub(super) fn groups_of(object: &Object) -> impl Iterator<Item = String> {
    object.policy.groups.iter().cloned().chain(builtin_groups(&object.id, &object.body.open()))
}

/// What the rules that order one `operation` against the same operation ask for.
pub(super) fn rule_sides(objects: &[Object], operation: Operation) -> Vec<RuleSides> {
    let mut holders: BTreeMap<(&str, bool, bool), Vec<usize>> = BTreeMap::new();
    for (node, object) in objects.iter().enumerate() {
        for rule in object.policy.rules.iter().filter(|rule| rule.this == operation && rule.other == operation) {
            holders.entry((&rule.group, rule.before, rule.yields)).or_default().push(node);
        }
    }
    let mut members: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (node, object) in objects.iter().enumerate().filter(|_| !holders.is_empty()) {
        groups_of(object).for_each(|group| members.entry(group).or_default().push(node));
    }
    let sides = |((group, before, yields), holders): ((&str, bool, bool), Vec<usize>)| {
        // An object that a rule matches as well as its group is not ordered against itself.
        let others = members.get(group).into_iter().flatten().copied();
        let others = others.filter(|node| holders.binary_search(node).is_err()).collect();
        let (earlier, later) = if before { (holders, others) } else { (others, holders) };
        let name = format!("{} change group {group}", if before { "start of" } else { "end of" });
        RuleSides { name, earlier, later, yields }
    };
    holders.into_iter().map(sides).collect()
}
