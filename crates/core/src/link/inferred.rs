//! Edges that follow from what the objects are.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use super::Linker;
use super::clues::{Clues, is_guard};
use crate::graph::{Input, Object, Why};
use crate::kapp::Config;
use crate::pods::Mention;
use crate::policy::Manage;
use crate::reference::Part;
use crate::{FieldPath, ObjectId, Side};

impl Linker {
    /// Fields that hold another object's name.
    pub(super) fn link_names(&mut self, config: &Config) {
        // Many objects may name one, which is then parsed once.
        let mut named = HashMap::new();
        for node in 0..self.objects.len() {
            let (id, body) = (self.objects[node].id.clone(), self.objects[node].body.open());
            for mention in take(&mut self.clues[node].mentions) {
                self.link_mention(node, mention);
            }
            for field in config.name_fields(&id, &body) {
                let namespace = field.holder["namespace"].as_str().unwrap_or(&id.namespace);
                let fits = |from: &usize| {
                    let target = &self.objects[*from];
                    field.may_name(&target.id, named.entry(*from).or_insert_with(|| target.body.parse()))
                };
                let found = self.index.named(namespace, field.name).find(fits);
                if let Some(from) = found.filter(|from| *from != node && self.objects[*from].versioned) {
                    self.link_name(from, node, field.path);
                }
            }
            for (path, needed) in take(&mut self.clues[node].prerequisites) {
                if let Some(from) = self.index.get(&self.objects, &needed) {
                    self.link_name(from, node, path);
                }
            }
        }
    }

    fn link_mention(&mut self, node: usize, Mention { path, id, by_pods }: Mention) {
        let from = match self.index.get(&self.objects, &id).filter(|from| !self.objects[*from].outside) {
            // The account must come first, or Kubernetes deletes its token.
            Some(from) if !by_pods && self.clues[from].is_token => None,
            Some(from) => {
                self.link_name(from, node, path);
                Some(from)
            }
            None => named_by_reference(&self.objects[node], &path),
        };
        let is_own_config = |config: &Object| config.id.is_config() && config.policy.manage == Manage::Own;
        if let Some(from) = from.filter(|from| by_pods && is_own_config(&self.objects[*from])) {
            self.follow(node, Input { node: from, declared: false });
        }
    }

    fn link_name(&mut self, from: usize, node: usize, path: FieldPath) {
        if self.objects[from].versioned {
            self.objects[node].versioned_names.push((path.clone(), from));
        }
        self.connect(from, node, Why::Names(path));
    }

    /// Namespaces before what is in them, and CRDs before their resources.
    pub(super) fn link_containers(&mut self) {
        let definitions = definitions(&self.objects);
        for node in 0..self.objects.len() {
            let Object { id, side: Side::Cluster, outside: false, .. } = &self.objects[node] else { continue };
            let namespace = self.index.get(&self.objects, &ObjectId::of_namespace(&id.namespace));
            let definition = definitions.get(&id.group).and_then(|kinds| kinds.get(&id.kind)).copied();
            namespace.into_iter().for_each(|from| self.connect(from, node, Why::Namespace));
            definition.into_iter().for_each(|from| self.connect(from, node, Why::Definition));
        }
    }

    pub(super) fn link_preferences(&mut self) {
        // By group name: what should be in place before pods start, and the objects that make those pods.
        let mut gates: BTreeMap<String, (Vec<usize>, Vec<usize>)> = BTreeMap::new();
        let permissions = |it: &ObjectId| format!("permissions of ServiceAccount {}/{}", it.namespace, it.name);
        let limits = |namespace: &str| format!("limits in namespace {namespace}");
        for (node, (Object { id, .. }, Clues { grantees, runs_as, .. })) in
            self.objects.iter().zip(&self.clues).enumerate()
        {
            grantees.iter().for_each(|account| gates.entry(permissions(account)).or_default().0.push(node));
            if id.is("", "ResourceQuota") || id.is("", "LimitRange") || id.is("networking.k8s.io", "NetworkPolicy") {
                gates.entry(limits(&id.namespace)).or_default().0.push(node);
            } else if let Some(account) = runs_as {
                gates.entry(permissions(account)).or_default().1.push(node);
                gates.entry(limits(&id.namespace)).or_default().1.push(node);
            }
        }
        // Quotas count these too.
        for (node, Object { id, .. }) in self.objects.iter().enumerate() {
            let is_counted = id.is_config() || id.is("", "Service") || id.is_claim();
            is_counted.then(|| gates.get_mut(&limits(&id.namespace)).map(|(_, later)| later.push(node)));
        }
        for (name, (earlier, later)) in gates {
            self.connect_all(name, (&earlier, Why::Prefers("includes it")), (&later, Why::Prefers("is subject to it")));
        }

        // A webhook that is registered before its backend runs would refuse the rest of the app, and so might a policy.
        let in_cluster = (0..self.objects.len()).filter(|node| self.objects[*node].side == Side::Cluster);
        let (guards, rest): (Vec<_>, Vec<_>) =
            in_cluster.filter(|node| !self.objects[*node].outside).partition(|node| is_guard(&self.objects[*node].id));
        let name = "everything but admission rules".into();
        self.connect_all(name, (&rest, Why::Prefers("includes it")), (&guards, Why::Includes));
    }
}

/// The app's CRDs, by the group and kind that they define.
pub(super) fn definitions(objects: &[Object]) -> HashMap<String, HashMap<String, usize>> {
    let mut found: HashMap<_, HashMap<_, _>> = HashMap::new();
    for (node, (group, kind)) in objects.iter().enumerate().filter_map(|(node, it)| Some((node, it.defines.clone()?))) {
        found.entry(group).or_default().insert(kind, node);
    }
    found
}

/// The object whose name fills the whole field at `path` by a reference.
fn named_by_reference(object: &Object, path: &FieldPath) -> Option<usize> {
    match &object.templates.iter().find(|template| template.path == *path)?.parts[..] {
        [Part::Reference((from, field))] if *field == FieldPath::of("metadata.name") => Some(*from),
        _ => None,
    }
}
