//! Which workloads a HorizontalPodAutoscaler scales, so that their `replicas` is left alone.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use trueup_core::{Body, FieldPath, ObjectId};
use trueup_engine::{Memo, Run, locked};

use crate::client::{ApiError, Call, unless_forbidden};
use crate::managers::Held;
use crate::mark;
use crate::target::KubeTarget;

/// Namespace, kind and name. The group is left out, since autoscalers often give an outdated one.
type Scaled = (String, String, String);

/// `None` if autoscalers may not be listed.
type Listing = Result<Option<Arc<BTreeSet<Scaled>>>, ApiError>;

#[derive(Default)]
pub(crate) struct Autoscalers {
    /// What the manifests' autoscalers scale; `None` in a run without manifests.
    declared: Mutex<Option<BTreeSet<Scaled>>>,
    live: Memo<String, Listing>,
}

impl Autoscalers {
    pub(crate) fn declare(&self, manifests: impl Iterator<Item = (ObjectId, Body)>) {
        *locked(&self.declared) = Some(manifests.map(|(id, body)| scaled_by(&id.namespace, &body)).collect());
    }

    pub(crate) fn forget_live(&self) {
        self.live.forget();
    }
}

fn scaled_by(namespace: &str, autoscaler: &Value) -> Scaled {
    let part = |key: &str| autoscaler["spec"]["scaleTargetRef"][key].as_str().unwrap_or_default().to_owned();
    (namespace.into(), part("kind"), part("name"))
}

impl KubeTarget {
    /// Asks the cluster at most once a namespace.
    pub(crate) async fn is_autoscaled(&self, run: &Run, id: &ObjectId, live: &Held) -> Result<bool, ApiError> {
        let scaled = (id.namespace.clone(), id.kind.clone(), id.name.clone());
        let declared = locked(&self.autoscalers.declared).as_ref().map(|declared| declared.contains(&scaled));
        if declared == Some(true) {
            return Ok(true);
        }
        let Some(resource) = self.kinds.builtin("autoscaling", "HorizontalPodAutoscaler") else { return Ok(false) };
        let list = async || {
            let listed = unless_forbidden(self.api.list_values(Call::get(resource.collection(&id.namespace))).await)?;
            // One of ours that the manifests no longer have is about to go.
            let stays = |it: &&Value| declared.is_none() || mark::app_of(it).as_ref() != Some(&run.app);
            Ok(listed.map(|all| Arc::new(all.iter().filter(stays).map(|it| scaled_by(&id.namespace, it)).collect())))
        };
        Ok(match self.autoscalers.live.get(id.namespace.clone(), list).await? {
            Some(live) => live.contains(&scaled),
            None => live.rivals(&FieldPath::of("spec.replicas")).any(|(entry, _)| entry.is_controller()),
        })
    }
}
