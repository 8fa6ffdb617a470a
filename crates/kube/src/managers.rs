//! `managedFields`: who owns which field of a live object.

use jiff::Timestamp;
use serde_json::{Map, Value};
use trueup_core::path::scalar_text;
use trueup_core::{Drift, FieldPath, Hasher, Segment};

/// Our field manager.
pub(crate) const MANAGER: &str = "trueup";

/// Other deploy tools. What they set is a manifest's, not theirs to keep up, however their names read.
const DEPLOYERS: [&str; 6] =
    ["argocd-controller", "argocd-application-controller", "helm", "helm-controller", "kapp", "kustomize-controller"];
const CONTROLLER_WORDS: [&str; 8] =
    ["controller", "operator", "manager", "injector", "kube-", "kubelet", "autoscal", "webhook"];

/// An object as the server holds it, with its `managedFields` taken out and read.
#[derive(Clone)]
pub(crate) struct Held {
    pub(crate) value: Value,
    pub(crate) entries: Vec<Entry>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) manager: String,
    pub(crate) applied: bool,
    pub(crate) subresource: String,
    pub(crate) time: Option<Timestamp>,
    /// The `FieldsV1` tree.
    pub(crate) fields: Value,
}

/// What a manager has to do with a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    None,
    /// It owns the field or a part of it.
    Direct,
    /// It owns something around the field that cannot be split.
    Enclosing,
}

impl Held {
    pub(crate) fn parse(json: &[u8]) -> Result<Self, serde_json::Error> {
        serde_json::from_slice::<Map<_, _>>(json).map(|object| Self::new(object.into()))
    }

    pub(crate) fn new(mut value: Value) -> Self {
        let entries =
            value.get_mut("metadata").and_then(Value::as_object_mut).and_then(|it| it.remove("managedFields"));
        let entry = |mut entry: Value| Entry {
            manager: entry["manager"].as_str().unwrap_or_default().into(),
            applied: entry["operation"] == "Apply",
            subresource: entry["subresource"].as_str().unwrap_or_default().into(),
            time: entry["time"].as_str().and_then(|time| time.parse().ok()),
            fields: entry.get_mut("fieldsV1").map_or_default(Value::take),
        };
        let entries = if let Some(Value::Array(entries)) = entries {
            entries.into_iter().map(entry).collect()
        } else {
            Vec::new()
        };
        Self { value, entries }
    }

    pub(crate) fn metadata(&self, key: &str) -> &str {
        self.value["metadata"][key].as_str().unwrap_or_default()
    }

    pub(crate) fn is_terminating(&self) -> bool {
        !self.metadata("deletionTimestamp").is_empty()
    }

    /// The fields of our last apply.
    pub(crate) fn our_fields(&self) -> &Value {
        self.entries.iter().find(|entry| entry.is_ours()).map_or(&Value::Null, |entry| &entry.fields)
    }

    pub(crate) fn our_claim(&self, path: &FieldPath) -> Claim {
        claim(self.our_fields(), &self.value, path)
    }

    /// Whether the field is a list in which each item has its own managers.
    pub(crate) fn shares_items(&self, path: &FieldPath) -> bool {
        let count = path.get(&self.value).and_then(Value::as_array).map_or(0, Vec::len);
        let is_claimed =
            |item: FieldPath| self.entries.iter().any(|it| claim(&it.fields, &self.value, &item) == Claim::Direct);
        (0..count).map(|at| path.then(Segment::Index(at))).any(is_claimed)
    }

    /// Everyone else with a claim on the field.
    pub(crate) fn rivals(&self, path: &FieldPath) -> impl Iterator<Item = (&Entry, Claim)> {
        let others = self.entries.iter().filter(|entry| !entry.is_ours());
        others.map(|entry| (entry, claim(&entry.fields, &self.value, path))).filter(|(_, claim)| *claim != Claim::None)
    }

    /// Who last changed any of these fields that are no longer ours.
    pub(crate) fn blame<'p>(&self, paths: impl IntoIterator<Item = &'p FieldPath>) -> Drift {
        let lost = paths.into_iter().filter(|path| self.our_claim(path) == Claim::None);
        let last = lost.flat_map(|path| self.rivals(path)).map(|(entry, _)| entry).max_by_key(|entry| entry.time);
        last.map_or_default(|entry| Drift { manager: Some(entry.manager.clone()), time: entry.time })
    }

    /// Adds which fields are ours, their values, and the order of the lists that they are in.
    pub(crate) fn hash_ours(&self, hasher: &mut Hasher) {
        hash(self.our_fields(), &self.value, hasher);
    }
}

impl Entry {
    pub(crate) fn is_ours(&self) -> bool {
        self.manager == MANAGER && self.applied && self.subresource.is_empty()
    }

    pub(crate) fn is_kubectl(&self) -> bool {
        self.manager.starts_with("kubectl") && self.subresource != "status"
    }

    pub(crate) fn is_deployer(&self) -> bool {
        DEPLOYERS.contains(&self.manager.as_str()) && self.subresource.is_empty()
    }

    /// Whether this is a program that keeps its fields up by itself. The name is all there is to go by.
    pub(crate) fn is_controller(&self) -> bool {
        let name = self.manager.to_lowercase();
        !self.is_kubectl()
            && !self.is_deployer()
            && (!self.subresource.is_empty() || CONTROLLER_WORDS.iter().any(|word| name.contains(word)))
    }
}

/// The members of a `FieldsV1` node, without the `.` that stands for the node itself.
pub(crate) fn members(fields: &Value) -> impl Iterator<Item = (&String, &Value)> {
    fields.as_object().into_iter().flatten().filter(|(member, _)| *member != ".")
}

/// The part of `value` that a member stands for, with its position if it is a list item.
pub(crate) fn locate<'v>(member: &str, value: &'v Value) -> Option<(usize, &'v Value)> {
    let (sort, rest) = member.split_once(':')?;
    if sort == "f" {
        return Some((0, value.get(rest)?));
    }
    let wanted: Value = serde_json::from_str(rest).ok()?;
    value.as_array()?.iter().enumerate().find(|(_, item)| is_item(sort, &wanted, item))
}

fn is_item(sort: &str, wanted: &Value, item: &Value) -> bool {
    match wanted.as_object().filter(|_| sort == "k") {
        // A key that the item lacks was filled in with its default.
        Some(keys) => keys.iter().all(|(key, value)| item[key].is_null() || item[key] == *value),
        None => item == wanted,
    }
}

/// The step from `value` to the part that a member stands for.
pub(crate) fn segment(member: &str, value: &Value) -> Option<Segment> {
    let (at, item) = locate(member, value)?;
    Some(match member.split_once(':')? {
        ("f", key) => Segment::Key(key.into()),
        ("k", keys) => {
            let keys: Map<String, Value> = serde_json::from_str(keys).ok()?;
            Segment::Select(
                keys.into_iter().filter_map(|(key, _)| scalar_text(&item[&key]).map(|text| (key, text))).collect(),
            )
        }
        _ => Segment::Index(at),
    })
}

fn claim(mut fields: &Value, mut value: &Value, path: &FieldPath) -> Claim {
    for (depth, step) in path.segments().iter().enumerate() {
        if depth > 0 && fields.as_object().is_some_and(Map::is_empty) {
            return Claim::Enclosing;
        }
        let child = [step.clone()].into_iter().collect::<FieldPath>().get(value);
        let inner = match step {
            Segment::Key(key) => fields.get(format!("f:{key}")),
            _ => child.and_then(|child| {
                let is_child = |member: &str| {
                    let (sort, rest) = member.split_once(':').unwrap_or_default();
                    serde_json::from_str(rest).is_ok_and(|wanted| is_item(sort, &wanted, child))
                };
                members(fields).find(|(member, _)| is_child(member)).map(|(_, inner)| inner)
            }),
        };
        let Some(inner) = inner else { return Claim::None };
        (fields, value) = (inner, child.unwrap_or(&Value::Null));
    }
    Claim::Direct
}

fn hash(fields: &Value, value: &Value, hasher: &mut Hasher) {
    let mut is_leaf = true;
    for (member, inner) in members(fields) {
        is_leaf = false;
        let (at, child) = locate(member, value).unwrap_or((usize::MAX, &Value::Null));
        hasher.text(member);
        if value.is_array() {
            hasher.value(&at.into());
        }
        hash(inner, child, hasher);
    }
    if is_leaf {
        hasher.value(value);
    }
    hasher.text("");
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use trueup_core::DigestKey;

    use super::*;

    fn held(env: Value, replicas: u32) -> Held {
        let ours = json!({"f:spec": {"f:selector": {}, "f:env": {r#"k:{"name":"A"}"#: {".": {}, "f:value": {}}, r#"k:{"name":"B"}"#: {".": {}, "f:name": {}}}}});
        let entries = json!([
            {"manager": "trueup", "operation": "Apply", "fieldsV1": ours},
            {"manager": "kubectl-edit", "operation": "Update", "fieldsV1": {"f:spec": {"f:replicas": {}}}},
        ]);
        Held::new(
            json!({"metadata": {"managedFields": entries}, "spec": {"replicas": replicas, "selector": {"a": "b"}, "env": env}}),
        )
    }

    fn digest(held: &Held) -> trueup_core::Digest {
        let mut hasher = DigestKey::new([0; 32]).hasher();
        held.hash_ours(&mut hasher);
        hasher.finish()
    }

    #[test]
    fn the_digest_moves_with_our_values_and_their_order_and_nothing_else() {
        let (a, b) = (json!({"name": "A", "value": "1"}), json!({"name": "B"}));
        let original = digest(&held(json!([a, b]), 1));
        assert_eq!(original, digest(&held(json!([a, {"name": "B", "value": "theirs"}]), 5)));
        assert_ne!(original, digest(&held(json!([b, a]), 1)));
        assert_ne!(original, digest(&held(json!([{"name": "A", "value": "2"}, b]), 1)));
    }

    #[test]
    fn claims_follow_keys_and_stop_at_atomic_values() {
        let held = held(json!([{"name": "A", "value": "1"}]), 1);
        let ours = |path: &str| held.our_claim(&path.parse().unwrap());
        assert!(ours("spec.env[name=A].value") == Claim::Direct && ours("spec.env[0]") == Claim::Direct);
        assert!(ours("spec.selector.a") == Claim::Enclosing && ours("spec.replicas") == Claim::None);
        assert_eq!(held.blame([&FieldPath::of("spec.replicas")]).manager.as_deref(), Some("kubectl-edit"));
    }
}
