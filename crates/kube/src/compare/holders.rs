//! What keeps an object from being replaced: a pod or a claim that holds on to the old one.

use serde_json::Value;
use trueup_core::planner::content_digest;
use trueup_core::policy::Update;
use trueup_core::{Draft, Fault, ObjectId, pods};
use trueup_engine::Run;

use crate::client::{ApiError, Call, unless_forbidden};
use crate::target::KubeTarget;

const CACHED_BY_NODES: &str = "nodes cache immutable config by name, so restarted pods may still get the old data: \
                               trueup.dev/versioned gives each content a name of its own";

impl KubeTarget {
    /// Storage that is in use would hang half deleted, and no new pod could start on it or on its successor.
    pub(super) async fn ensure_unused(&self, id: &ObjectId, live: &Value) -> Result<(), ApiError> {
        let (user, hint) = if id.is_claim() {
            let stays = |pod: &Value| pod["metadata"]["deletionTimestamp"].is_null();
            (self.pod_on(id, stays).await?, "stop the pods that use it first, or give the new claim another name")
        } else {
            (bound_claim(id, live), "delete the claim first, or give the new volume another name")
        };
        refuse(user, hint)
    }

    /// The kubelet stops watching immutable config, and keeps its copy while any pod on the node names it.
    pub(super) async fn ensure_uncached(&self, run: &Run, draft: &Draft, live: &Value) -> Result<(), ApiError> {
        let content = |object: &Value| (content_digest(&run.key, &draft.id, object), object["immutable"] == true);
        if !draft.id.is_config() || live["immutable"] != true || content(&draft.body) == content(live) {
            return Ok(());
        }
        // The planner refuses these itself, and shows the change.
        if draft.policy.update != Update::InPlace {
            let is_alive = |pod: &Value| !matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
            refuse(self.pod_on(&draft.id, is_alive).await?, &format!("{CACHED_BY_NODES}; or stop its pods first"))?;
        }
        self.warn_once(run, &draft.id, CACHED_BY_NODES);
        Ok(())
    }

    /// A pod that has a node, names `id` and `counts`.
    async fn pod_on(&self, id: &ObjectId, counts: impl Fn(&Value) -> bool) -> Result<Option<ObjectId>, ApiError> {
        let Some(resource) = self.kinds.builtin("", "Pod") else { return Ok(None) };
        let all = self.api.list_values(Call::get(resource.collection(&id.namespace))).await;
        let holds_it = |pod: &Value| {
            let names_it = || pods::mentions(&resource.id_of(pod), pod).iter().any(|mention| mention.id == *id);
            pod["spec"]["nodeName"].is_string() && counts(pod) && names_it()
        };
        Ok(unless_forbidden(all)?.into_iter().flatten().find(holds_it).map(|pod| resource.id_of(&pod)))
    }
}

fn refuse(user: Option<ObjectId>, hint: &str) -> Result<(), ApiError> {
    let refusal = |user| Fault::new(format!("it has to be replaced, and cannot go while {user} uses it"));
    user.map_or(Ok(()), |user| Err(refusal(user).hint(hint).into()))
}

fn bound_claim(id: &ObjectId, live: &Value) -> Option<ObjectId> {
    let [namespace, name] = ["namespace", "name"].map(|key| live["spec"]["claimRef"][key].as_str().unwrap_or_default());
    let is_bound = id.is("", "PersistentVolume") && live["status"]["phase"] == "Bound";
    is_bound.then(|| ObjectId::new("", "PersistentVolumeClaim", namespace, name))
}
