//! Refusals that the run itself lifts. They say nothing about a manifest, and a write outwaits them.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::Value;
use trueup_core::ObjectId;
use trueup_engine::{Target as _, locked};

use crate::client::Status;
use crate::target::KubeTarget;

/// Something that keeps an object out for now.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gate {
    /// This namespace's quotas, limits or pod security.
    Limits(String),
    /// This StorageClass, whose claims may not grow yet.
    Expansion(String),
    /// The deleted object of this name, which admission still counts.
    Predecessor(ObjectId),
}

/// The gates that this run opens.
#[derive(Default)]
pub(crate) struct Gates(Mutex<BTreeSet<Gate>>);

impl Gates {
    pub(crate) fn open(&self, gate: Gate) {
        locked(&self.0).insert(gate);
    }

    /// It goes by the manifest, since a claim that names no class may be planned before its class is.
    pub(crate) fn declare_class(&self, class: &Value) {
        let name = class["metadata"]["name"].as_str().filter(|_| class["allowVolumeExpansion"] == true);
        name.into_iter().for_each(|name| self.open(Gate::Expansion(name.into())));
    }
}

/// The StorageClass of a claim, if it has one.
pub(crate) fn class_of(claim: &Value) -> Option<ObjectId> {
    let name = claim["spec"]["storageClassName"].as_str().filter(|name| !name.is_empty())?;
    Some(ObjectId::new("storage.k8s.io", "StorageClass", "", name))
}

impl KubeTarget {
    /// The gate behind a refusal, if this run opens it.
    pub(crate) fn opening_gate(&self, id: &ObjectId, status: &Status) -> Option<Gate> {
        let says = |words: &[&str]| status.code == 403 && words.iter().any(|it| status.message.contains(it));
        let class = says(&["must support resize"]).then(|| class_of(&self.peek(id)?)).flatten();
        let suspects = [
            says(&["exceeded quota", "already marked as default"]).then(|| Gate::Predecessor(id.clone())),
            says(&["quota", "PodSecurity", " usage per ", "limit to request ratio"])
                .then(|| Gate::Limits(id.namespace.clone())),
            class.map(|class| Gate::Expansion(class.name.clone())),
        ];
        suspects.into_iter().flatten().find(|gate| locked(&self.gates.0).contains(gate))
    }
}
