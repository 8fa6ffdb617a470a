//! The body that is sent: the manifest, our labels, and whatever has to be carried over from the live object.

use serde_json::{Map, Value};
use trueup_core::{AppId, Draft, FieldPath, ObjectId, Restart, Segment, pods};
use trueup_engine::Run;

use super::Case;
use super::service::allocated;
use crate::client::Resource;
use crate::managers::Claim;
use crate::mark;

/// Where a CA bundle is injected, and the annotations that ask for it.
const CA_BUNDLES: [&str; 3] = ["webhooks.*.clientConfig.caBundle", "spec.caBundle", CONVERSION_CA];
const INJECTS_CA: [&str; 4] = [
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
    "cert-manager.io/inject-apiserver-ca",
    "service.beta.openshift.io/inject-cabundle",
];

const CONVERSION_CA: &str = "spec.conversion.webhook.clientConfig.caBundle";
/// A line break, which charts put where a bundle will be injected.
const PLACEHOLDER_CA: &str = "Cg==";

const AKS_MANAGER: &str = "admissionsenforcer";
const AKS_TERMS: [&str; 2] = ["kubernetes.azure.com/managedby", "control-plane"];

/// Where kapp put its labels and they cannot be taken out again, or not without restarting pods.
const KAPP_LABELLED: [&str; 3] =
    ["spec.selector.matchLabels", "spec.template.metadata.labels", "spec.volumeClaimTemplates.*.metadata.labels"];
pub(super) const KAPP_LABELS: [&str; 2] = ["kapp.k14s.io/app", "kapp.k14s.io/association"];

/// Maps of strings, in which a null is the empty string.
const STRING_MAPS: [&str; 7] =
    ["annotations", "binaryData", "data", "labels", "matchLabels", "nodeSelector", "selector"];

/// The body of a create.
pub(crate) fn new_body(run: &Run, draft: &Draft, manifest: &Value, resource: &Resource) -> Value {
    let mut body = marked(&run.app, manifest, resource);
    set_token(draft.restart, &draft.id, &mut body, None);
    body
}

/// The manifest with our labels, and without what only looks like a value.
pub(super) fn marked(app: &AppId, manifest: &Value, resource: &Resource) -> Value {
    let mut body = manifest.clone();
    if let Some(top) = body.as_object_mut() {
        top.retain(|key, value| !value.is_null() && (key != "status" || !resource.has_status));
    }
    let kind = ObjectId::new(&resource.group, &resource.kind, "", "");
    // A null that is sent is owned, and then fights with the default or the controller that fills the field.
    if !kind.is_custom() && !kind.is_crd() {
        drop_nulls(&mut body);
    }
    let bound = kind.is_claim().then(|| FieldPath::of("spec.volumeName"));
    for path in allocated(&kind).chain(bound) {
        path.remove_if(&mut body, |value| *value == "" || *value == 0);
    }
    if kind.is_crd() {
        // A CRD is established with no bundle, but not with an invalid one.
        FieldPath::of(CONVERSION_CA).remove_if(&mut body, |value| *value == PLACEHOLDER_CA);
    }
    drop_empty_metadata(&mut body);
    for (path, value) in mark::labels(app) {
        path.set(&mut body, value.into());
    }
    body
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => map.retain(|key, child| {
            if !STRING_MAPS.contains(&key.as_str()) {
                drop_nulls(child);
            }
            !child.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// An empty map would be owned as a whole, and then every key that a controller adds would look like a change.
fn drop_empty_metadata(body: &mut Value) {
    let is_empty = |value: &Value| value.is_null() || value.as_object().is_some_and(Map::is_empty);
    for path in
        ["metadata", "spec.template.metadata", "spec.jobTemplate.metadata", "spec.jobTemplate.spec.template.metadata"]
    {
        if let Some(Value::Object(metadata)) = FieldPath::of(path).get_mut(body) {
            metadata.retain(|_, value| !is_empty(value));
        }
    }
}

fn set_token(restart: Restart, id: &ObjectId, body: &mut Value, live: Option<&Value>) {
    let Some(path) = pods::token_path(id, body) else { return };
    let token = match restart {
        Restart::Token(token) => Some(token.to_string().into()),
        Restart::No | Restart::Unknown => live.and_then(|live| path.get(live)).cloned(),
    };
    token.into_iter().for_each(|token| _ = path.set(body, token));
}

impl Case<'_> {
    /// The fields that are left as they are: by the user's wish, or because a controller fills them in.
    pub(super) fn ignored(&self, autoscaled: bool) -> Vec<FieldPath> {
        let (id, body) = (&self.draft.id, self.body);
        let mut ignored = self.draft.policy.ignore.clone();
        ignored.extend(autoscaled.then(|| FieldPath::of("spec.replicas")));
        if id.is("rbac.authorization.k8s.io", "ClusterRole") && body["aggregationRule"].is_object() {
            ignored.push(FieldPath::of("rules"));
        }
        if id.is_crd() || matches!(id.group.as_str(), "admissionregistration.k8s.io" | "apiregistration.k8s.io") {
            let injected = INJECTS_CA.iter().any(|key| body["metadata"]["annotations"].get(key).is_some());
            let is_placeholder =
                |value: &Value| injected || value.is_null() || *value == "" || *value == PLACEHOLDER_CA;
            let bundles = CA_BUNDLES.iter().flat_map(|path| FieldPath::of(path).expand(body));
            ignored.extend(bundles.filter(|(_, value)| is_placeholder(value)).map(|(path, _)| path));
        }
        ignored
    }

    /// A manifest with each port's default protocol spelled out, or it would fit a UDP port of the same number too.
    pub(super) fn with_protocols(&self, mut manifest: Value) -> Value {
        let id = &self.draft.id;
        let template = pods::template_path(id, &manifest).filter(|_| !id.is_custom());
        let of_pods = ["spec.containers.*.ports.*", "spec.initContainers.*.ports.*"]
            .map(|ports| template.as_ref().map(|template| template.join(&FieldPath::of(ports))));
        let of_service = id.is("", "Service").then(|| FieldPath::of("spec.ports.*"));
        let ports = of_pods.into_iter().chain([of_service]).flatten().flat_map(|ports| ports.expand(&manifest));
        let bare: Vec<_> = ports.filter(|(_, port)| port["protocol"].is_null()).map(|(path, _)| path).collect();
        bare.iter().for_each(|port| _ = port.key("protocol").set(&mut manifest, "TCP".into()));
        manifest
    }

    /// The body of an update.
    pub(super) fn outgoing(&self, ignored: &[FieldPath]) -> Value {
        let live = &self.live.value;
        let mut body = marked(&self.run.app, self.body, self.resource);
        ignored.iter().for_each(|pattern| self.leave_alone(pattern, &mut body));
        set_token(self.draft.restart, &self.draft.id, &mut body, Some(live));
        if pods::template_path(&self.draft.id, self.body).is_some() {
            let patterns = KAPP_LABELLED.iter().flat_map(|at| KAPP_LABELS.map(|label| FieldPath::of(at).key(label)));
            for (path, value) in patterns.flat_map(|pattern| pattern.expand(live)) {
                path.set(&mut body, value.clone());
            }
        }
        if self.draft.id.kind.ends_with("WebhookConfiguration") {
            self.keep_aks_exclusions(&mut body);
        }
        body
    }

    /// AKS adds terms to every webhook's selector, which is one field, and puts them back whenever they go.
    fn keep_aks_exclusions(&self, body: &mut Value) {
        for (path, terms) in FieldPath::of("webhooks.*.namespaceSelector.matchExpressions").expand(&self.live.value) {
            let terms = terms.as_array().map_or(&[][..], Vec::as_slice);
            let is_aks = terms.iter().any(|term| term["key"] == AKS_TERMS[0])
                || self.live.entries.iter().any(|entry| entry.manager == AKS_MANAGER);
            let Some(selector) = path.parent().get(body).filter(|it| is_aks && it.is_object()) else { continue };
            let mut wanted = selector["matchExpressions"].as_array().cloned().unwrap_or_default();
            let added = terms.iter().filter(|term| AKS_TERMS.iter().any(|key| term["key"] == *key));
            wanted.extend(added.filter(|term| !wanted.contains(term)).cloned().collect::<Vec<_>>());
            path.set(body, wanted.into());
        }
    }

    /// Leaving out a field that only we own would reset it, so that is sent with its live value instead.
    fn leave_alone(&self, pattern: &FieldPath, body: &mut Value) {
        let live = self.live;
        let declared: Vec<_> = pattern.expand(body).into_iter().map(|(path, _)| path).collect();
        for path in declared.iter().rev().filter(|path| path.get(&live.value).is_none()) {
            // A list item that is new is being created, so it gets the manifest's value.
            if enclosing_item(path).get(&live.value).is_some() {
                path.remove(body);
            }
        }
        for (path, value) in pattern.expand(&live.value) {
            let is_theirs =
                live.our_claim(&path) == Claim::None && live.rivals(&path).any(|(_, claim)| claim == Claim::Direct);
            let is_item = !matches!(path.segments().last(), Some(Segment::Key(_)));
            if is_theirs && !is_item {
                path.remove(body);
            } else if live.our_claim(&path) != Claim::None || path.get(body).is_some() {
                path.set(body, value.clone());
            }
        }
    }
}

fn enclosing_item(path: &FieldPath) -> FieldPath {
    let length = path.segments().iter().rposition(|step| !matches!(step, Segment::Key(_))).map_or(0, |at| at + 1);
    path.segments().iter().take(length).cloned().collect()
}
