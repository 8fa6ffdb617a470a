//! Brings a manifest into the one form that is compared, recorded and sent.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

use crate::secret::{COPY_ANNOTATIONS, sealed_digest};
use crate::{Fault, FieldPath, ObjectId, Policy, pods, reference};

/// What a server fills in, which manifests exported from one still carry.
const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Annotations that controllers and other tools keep up to date themselves.
const BOOKKEEPING: [&str; 4] = [
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kapp.k14s.io/identity",
    "kapp.k14s.io/original-diff-md5",
];

pub(super) fn tidy(id: &ObjectId, body: &mut Value) -> Vec<Fault> {
    if let Some(path) = pods::token_path(id, body) {
        path.remove(body);
    }
    let Some(metadata) = body.get_mut("metadata").and_then(Value::as_object_mut) else { return Vec::new() };
    SERVER_METADATA.iter().for_each(|key| _ = metadata.remove(*key));
    match id.namespace.as_str() {
        "" => _ = metadata.remove("namespace"),
        namespace => _ = metadata.insert("namespace".into(), namespace.into()),
    }
    if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
        COPY_ANNOTATIONS.iter().chain(&BOOKKEEPING).for_each(|key| _ = annotations.remove(*key));
    }
    if !id.is_secret() {
        return Vec::new();
    }
    let faults = ["data", "stringData"].iter().flat_map(|section| check_secret(body, section)).collect();
    fold_string_data(body);
    faults
}

/// The server gives these kinds their template's labels if they have none, and trueup's mark would keep it from that.
pub(super) fn inherit_labels(id: &ObjectId, body: &mut Value, policy: &Policy) {
    let of_template = || FieldPath::of("spec.template.metadata.labels");
    let is_bare = |labels: &Value| labels.is_null() || labels.as_object().is_some_and(Map::is_empty);
    if (id.is("batch", "Job") || id.is("", "ReplicationController"))
        && is_bare(&body["metadata"]["labels"])
        && let Some(mut labels) = of_template().get(body).and_then(Value::as_object).cloned()
    {
        // A copy would be neither ignored nor masked, and a mistake is to be reported where it was written.
        let is_apart =
            |key: &str| policy.ignore.iter().chain(&policy.secret).any(|it| it.overlaps(&of_template().key(key)));
        labels.retain(|key, value| value.is_string() && !is_apart(key));
        FieldPath::of("metadata.labels").set(body, labels.into());
    }
}

/// The server would quote a bad value back, so it never gets one.
fn check_secret(body: &mut Value, section: &str) -> Vec<Fault> {
    let at = FieldPath::of(section);
    let entries = match body.get_mut(section) {
        Some(Value::Object(entries)) => entries,
        None | Some(Value::Null) => return Vec::new(),
        Some(_) => return vec![Fault::new(format!("{section} must be a map of keys to values")).at(at)],
    };
    let mut faults = Vec::new();
    for (key, value) in entries {
        let fault = |why: &str, hint| Fault::new(format!("{} {why}", at.key(key))).at(at.key(key)).hint(hint);
        match value {
            Value::Null => *value = "".into(),
            Value::String(_) if section == "stringData" || sealed_digest(value).is_some() => {}
            // The server skips line breaks in base64, and stores it without them.
            Value::String(text) => match STANDARD.decode(text.replace(['\r', '\n'], "")) {
                Ok(bytes) => *text = STANDARD.encode(bytes),
                Err(_) => faults.push(fault("is not base64", "encode it, or put it under stringData")),
            },
            _ => faults.push(fault("must be a string", "put the value in quotes")),
        }
    }
    faults
}

/// Moves the `stringData` values into `data`, but for those that wait for a reference.
///
/// Ownership follows `stringData` while storage follows `data`, so a key sent as the first could never be removed.
fn fold_string_data(body: &mut Value) {
    let Some(Value::Object(entries)) = body.as_object_mut().and_then(|body| body.remove("stringData")) else { return };
    let mut later = Map::new();
    for (key, value) in entries {
        match value.as_str().filter(|text| !reference::is_template(text)) {
            Some(text) => _ = FieldPath::of("data").key(&key).set(body, STANDARD.encode(text).into()),
            None => _ = later.insert(key, value),
        }
    }
    if !later.is_empty() {
        FieldPath::of("stringData").set(body, later.into());
    }
}
