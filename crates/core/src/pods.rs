//! Where objects keep a pod template, and every place in which one object names another.

use std::sync::LazyLock;

use serde_json::Value;

use crate::{Body, FieldPath, ObjectId};

/// The pod template annotation whose change rolls the pods.
pub const RESTART_TOKEN: &str = "trueup.dev/restart-token";

const CONFIG_MAP: (&str, &str) = ("", "ConfigMap");
const SECRET: (&str, &str) = ("", "Secret");

/// A path to a name, and the group and kind of what it names. `{a,b}` stands for both keys.
type Row = (&'static str, (&'static str, &'static str));

const IN_POD_SPEC: [Row; 16] = [
    ("{containers,initContainers,ephemeralContainers}.*.env.*.valueFrom.configMapKeyRef.name", CONFIG_MAP),
    ("{containers,initContainers,ephemeralContainers}.*.env.*.valueFrom.secretKeyRef.name", SECRET),
    ("{containers,initContainers,ephemeralContainers}.*.envFrom.*.configMapRef.name", CONFIG_MAP),
    ("{containers,initContainers,ephemeralContainers}.*.envFrom.*.secretRef.name", SECRET),
    ("volumes.*.configMap.name", CONFIG_MAP),
    ("volumes.*.{secret,azureFile}.secretName", SECRET),
    ("volumes.*.projected.sources.*.configMap.name", CONFIG_MAP),
    ("volumes.*.projected.sources.*.secret.name", SECRET),
    ("volumes.*.csi.nodePublishSecretRef.name", SECRET),
    ("volumes.*.{cephfs,cinder,flexVolume,iscsi,rbd,scaleIO,storageos}.secretRef.name", SECRET),
    ("imagePullSecrets.*.name", SECRET),
    ("volumes.*.persistentVolumeClaim.claimName", ("", "PersistentVolumeClaim")),
    ("{serviceAccountName,serviceAccount}", ("", "ServiceAccount")),
    ("priorityClassName", ("scheduling.k8s.io", "PriorityClass")),
    ("runtimeClassName", ("node.k8s.io", "RuntimeClass")),
    ("resourceClaims.*.resourceClaimTemplateName", ("resource.k8s.io", "ResourceClaimTemplate")),
];

const ELSEWHERE: [(&str, Row); 17] = [
    ("ServiceAccount", ("{imagePullSecrets,secrets}.*.name", SECRET)),
    ("Ingress", ("spec.tls.*.secretName", SECRET)),
    ("Ingress", ("spec.ingressClassName", ("networking.k8s.io", "IngressClass"))),
    ("PersistentVolumeClaim", ("spec.storageClassName", ("storage.k8s.io", "StorageClass"))),
    ("App", ("spec.fetch.*.inline.pathsFrom.*.configMapRef.name", CONFIG_MAP)),
    ("App", ("spec.fetch.*.inline.pathsFrom.*.secretRef.name", SECRET)),
    ("App", ("spec.fetch.*.{imgpkgBundle,http,git,helmChart.repository}.secretRef.name", SECRET)),
    (
        "App",
        (
            "spec.template.*.{ytt.inline.pathsFrom,ytt.valuesFrom,helmTemplate.valuesFrom,cue.valuesFrom}.*.configMapRef.name",
            CONFIG_MAP,
        ),
    ),
    (
        "App",
        (
            "spec.template.*.{ytt.inline.pathsFrom,ytt.valuesFrom,helmTemplate.valuesFrom,cue.valuesFrom}.*.secretRef.name",
            SECRET,
        ),
    ),
    ("App", ("spec.{cluster.kubeconfigSecretRef,template.*.sops.pgp.privateKeySecretRef}.name", SECRET)),
    ("PackageInstall", ("spec.{cluster.kubeconfigSecretRef,values.*.secretRef}.name", SECRET)),
    ("PackageRepository", ("spec.fetch.inline.pathsFrom.*.configMapRef.name", CONFIG_MAP)),
    ("PackageRepository", ("spec.fetch.inline.pathsFrom.*.secretRef.name", SECRET)),
    ("StatefulSet", ("spec.volumeClaimTemplates.*.spec.storageClassName", ("storage.k8s.io", "StorageClass"))),
    (
        "ValidatingAdmissionPolicyBinding",
        ("spec.policyName", ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy")),
    ),
    (
        "MutatingAdmissionPolicyBinding",
        ("spec.policyName", ("admissionregistration.k8s.io", "MutatingAdmissionPolicy")),
    ),
    ("PersistentVolumeClaim", ("spec.volumeName", ("", "PersistentVolume"))),
];

struct Slot {
    path: FieldPath,
    group: &'static str,
    kind: &'static str,
}

fn slots((pattern, (group, kind)): Row) -> impl Iterator<Item = Slot> {
    let (before, rest) = pattern.split_once('{').unwrap_or(("", pattern));
    let (choices, after) = rest.split_once('}').unwrap_or((rest, ""));
    choices.split(',').map(move |choice| Slot { path: FieldPath::of(&format!("{before}{choice}{after}")), group, kind })
}

static POD_SLOTS: LazyLock<Vec<Slot>> = LazyLock::new(|| IN_POD_SPEC.into_iter().flat_map(slots).collect());
static OTHER_SLOTS: LazyLock<Vec<(&str, Slot)>> =
    LazyLock::new(|| ELSEWHERE.into_iter().flat_map(|(kind, row)| slots(row).map(move |slot| (kind, slot))).collect());

/// A field in which one object names another of its own namespace, or a cluster-scoped one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention {
    /// The field that holds the name.
    pub path: FieldPath,
    /// What it names, placed in the referrer's namespace.
    pub id: ObjectId,
    /// The field is part of a pod spec.
    pub by_pods: bool,
}

/// Where the object's pod template is: empty for a Pod, which is its own.
pub fn template_path(id: &ObjectId, body: &Value) -> Option<FieldPath> {
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "Pod") => Some(FieldPath::default()),
        ("", "PodTemplate") => Some(FieldPath::of("template")),
        ("batch", "CronJob") => Some(FieldPath::of("spec.jobTemplate.spec.template")),
        // By shape, so that custom workloads count too.
        _ => body["spec"]["template"]["spec"]["containers"].is_array().then(|| FieldPath::of("spec.template")),
    }
}

/// Where the object's restart token goes.
pub fn token_path(id: &ObjectId, body: &Value) -> Option<FieldPath> {
    Some(template_path(id, body)?.key("metadata").key("annotations").key(RESTART_TOKEN))
}

/// Whether changing the object's pod template replaces its running pods.
pub fn rolls(id: &ObjectId) -> bool {
    id.group == "apps" && matches!(id.kind.as_str(), "Deployment" | "StatefulSet" | "DaemonSet")
}

/// Whether this is a Job that Kubernetes deletes once it has ended.
pub fn cleans_itself_up(id: &ObjectId, body: &Body) -> bool {
    id.is("batch", "Job") && !body["spec"]["ttlSecondsAfterFinished"].is_null()
}

/// Every object that this one names.
pub fn mentions(id: &ObjectId, body: &Value) -> Vec<Mention> {
    let mut found = Vec::new();
    let mut scan = |slot: &Slot, prefix: &FieldPath, root: &Value, by_pods| {
        for (path, name) in slot.path.expand(root) {
            let id = ObjectId::new(slot.group, slot.kind, &id.namespace, name.as_str().unwrap_or_default());
            found.push(Mention { path: prefix.join(&path), id, by_pods });
        }
    };
    if let Some(path) = template_path(id, body).map(|template| template.key("spec"))
        && let Some(spec) = path.get(body)
    {
        POD_SLOTS.iter().for_each(|slot| scan(slot, &path, spec, true));
    }
    for (_, slot) in OTHER_SLOTS.iter().filter(|(kind, _)| *kind == id.kind) {
        scan(slot, &FieldPath::default(), body, false);
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn config_is_found_in_every_part_of_a_pod_spec() {
        let spec = json!({
            "containers": [{"name": "app", "envFrom": [{"secretRef": {"name": "a"}}]}],
            "initContainers": [{"name": "init", "env": [{"name": "X", "valueFrom": {"configMapKeyRef": {"name": "b"}}}]}],
            "imagePullSecrets": [{"name": "c"}],
            "volumes": [
                {"name": "1", "projected": {"sources": [{"secret": {"name": "d"}}, {"configMap": {"name": "e"}}]}},
                {"name": "2", "csi": {"nodePublishSecretRef": {"name": "f"}}},
                {"name": "3", "rbd": {"secretRef": {"name": "g"}}},
                {"name": "4", "secret": {"secretName": "h"}},
            ],
        });
        let body = json!({"spec": {"jobTemplate": {"spec": {"template": {"spec": spec}}}}});
        let found = mentions(&ObjectId::new("batch", "CronJob", "n", "c"), &body);
        let mut names: Vec<_> = found.iter().map(|mention| mention.id.short()).collect();
        names.sort();
        assert_eq!(names.join(" "), "ConfigMap/b ConfigMap/e Secret/a Secret/c Secret/d Secret/f Secret/g Secret/h");
        assert!(found.iter().all(|mention| mention.path.get(&body) == Some(&json!(mention.id.name))));
    }
}
