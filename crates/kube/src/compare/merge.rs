//! Merging done here and not by the server: a forecast of an apply, and merge patches.

use serde_json::{Map, Value};
use trueup_core::{FieldPath, Segment, diff};

use super::Case;
use super::surgery::{is_empty, is_unset, remove};
use crate::managers::{locate, members, segment};

/// What an apply would make of the live object, worked out here for when the server will not say.
pub(super) fn merged<'p>(case: &Case<'_>, body: &Value, removed: impl IntoIterator<Item = &'p FieldPath>) -> Value {
    let (live, body) = (case.live, &case.with_protocols(body.clone()));
    let mut object = live.value.clone();
    let mut removed: Vec<_> = removed.into_iter().cloned().collect();
    left_sets(live.our_fields(), &live.value, body, &FieldPath::default(), &mut removed);
    removed.retain(|path| !is_unset(path, &object) && !live.rivals(path).any(|(entry, _)| entry.is_controller()));
    remove(&mut object, &removed);
    // A map or list that left the manifest goes with the last thing in it.
    for mut around in removed.iter().map(FieldPath::parent) {
        while is_unset(&around, body) && around.remove_if(&mut object, is_empty) {
            around = around.parent();
        }
    }
    overlay(&mut object, body, &live.entries.iter().map(|entry| &entry.fields).collect::<Vec<_>>());
    object
}

/// Our values in sets, such as finalizers, that `body` lacks. Only a position names one, so it holds for `live` alone.
fn left_sets(ours: &Value, live: &Value, body: &Value, path: &FieldPath, found: &mut Vec<FieldPath>) {
    for (member, inner) in members(ours) {
        let Some(((_, child), step)) = locate(member, live).zip(segment(member, live)) else { continue };
        match (locate(member, body), &step) {
            (None, Segment::Index(_)) => found.push(path.then(step)),
            (kept, _) => left_sets(inner, child, kept.map_or(&Value::Null, |(_, kept)| kept), &path.then(step), found),
        }
    }
}

/// `fields` are all managers' `FieldsV1` nodes for this value, which show how a list is keyed.
fn overlay(object: &mut Value, body: &Value, fields: &[&Value]) {
    let mut keyed = fields.iter().flat_map(|node| members(node)).filter_map(|(member, _)| member.strip_prefix("k:"));
    let keys: Option<Map<String, Value>> = keyed.next().and_then(|keys| serde_json::from_str(keys).ok());
    let is_set = fields.iter().flat_map(|node| members(node)).any(|(member, _)| member.starts_with("v:"));
    match (&mut *object, body, keys) {
        (_, Value::Null, _) => {}
        (Value::Object(map), Value::Object(wanted), _) => {
            for (key, value) in wanted.iter().filter(|(_, value)| !value.is_null()) {
                let inner: Vec<_> = fields.iter().filter_map(|node| node.get(format!("f:{key}"))).collect();
                overlay(map.entry(key).or_insert(Value::Null), value, &inner);
            }
        }
        (Value::Array(items), Value::Array(wanted), Some(keys)) => overlay_items(items, wanted, &keys, fields),
        (Value::Array(items), Value::Array(wanted), None) if is_set => {
            if !items.iter().filter(|item| wanted.contains(item)).eq(wanted) {
                items.retain(|item| !wanted.contains(item));
                items.extend(wanted.iter().cloned());
            }
        }
        (Value::Array(items), Value::Array(wanted), None) if items.len() == wanted.len() && has_all(items, wanted) => {}
        _ => *object = body.clone(),
    }
}

/// Our items take the places that ours had, in the manifest's order; others' stay where they are.
fn overlay_items(items: &mut Vec<Value>, wanted: &[Value], keys: &Map<String, Value>, fields: &[&Value]) {
    let same = |item: &Value, wanted: &Value| keys.keys().all(|key| wanted[key].is_null() || wanted[key] == item[key]);
    let merge = |wanted: &Value| {
        let mut item = items.iter().find(|item| same(item, wanted)).cloned().unwrap_or_default();
        let alone = Value::Array(vec![item.clone()]);
        let nodes = fields.iter().flat_map(|node| members(node)).filter(|(member, _)| locate(member, &alone).is_some());
        overlay(&mut item, wanted, &nodes.map(|(_, inner)| inner).collect::<Vec<_>>());
        item
    };
    let mut ours = wanted.iter().map(merge).collect::<Vec<_>>().into_iter();
    for item in items.iter_mut().filter(|item| wanted.iter().any(|wanted| same(item, wanted))) {
        *item = ours.next().unwrap_or_default();
    }
    items.retain(|item| !item.is_null());
    items.extend(ours);
}

/// Whether the live items differ from the wanted ones only by what the server added.
fn has_all(items: &[Value], wanted: &[Value]) -> bool {
    items.iter().zip(wanted).all(|(item, wanted)| diff::is_within(wanted, item))
}

/// The JSON merge patch that turns `from` into `to`, less what the server keeps up by itself.
pub(super) fn merge_patch(from: &Value, to: &Value) -> Value {
    let mut patch = patch_between(from, to);
    remove(&mut patch, &["status", "metadata.generation", "metadata.resourceVersion"].map(FieldPath::of));
    patch
}

fn patch_between(from: &Value, to: &Value) -> Value {
    let (Value::Object(from), Value::Object(to)) = (from, to) else { return to.clone() };
    let removed = from.keys().filter(|key| !to.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = to.iter().filter(|(key, value)| from.get(*key) != Some(value));
    removed
        .chain(changed.map(|(key, value)| (key.clone(), patch_between(from.get(key).unwrap_or(&Value::Null), value))))
        .collect()
}
