//! What server-side apply cannot do alone: removing a field that someone else has touched.

use serde_json::{Value, json};
use trueup_core::{FieldPath, Segment, pods};

use super::Case;
use crate::managers::{Held, locate, members, segment};

/// Maps in which others' keys live beside ours, so that they are never removed as a whole.
pub(super) const SHARED_MAPS: [&str; 5] = ["annotations", "binaryData", "data", "labels", "metadata"];

/// The maps and lists that lose the last of our fields and are still declared, as `{}` or `[]`.
pub(super) fn emptied(case: &Case<'_>, body: &Value) -> Vec<FieldPath> {
    fn walk(fields: &Value, body: &Value, path: &FieldPath, found: &mut Vec<FieldPath>) {
        for (member, inner) in members(fields).filter(|(_, inner)| members(inner).next().is_some()) {
            let Some(((_, declared), step)) = locate(member, body).zip(segment(member, body)) else { continue };
            if is_empty(declared) {
                found.push(path.then(step));
            } else {
                walk(inner, declared, &path.then(step), found);
            }
        }
    }
    let mut found = Vec::new();
    walk(case.live.our_fields(), body, &FieldPath::default(), &mut found);
    // A built-in kind stores no empty list, and reads a null in a map as an empty string, so that map is not empty.
    found.retain(|path| case.draft.id.is_custom() || path.get(body) == Some(&json!({})));
    found
}

/// Whether this is a list with no items, or a map with no field that is set.
pub(super) fn is_empty(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|map| map.values().all(Value::is_null))
}

pub(super) fn is_unset(path: &FieldPath, object: &Value) -> bool {
    path.get(object).is_none_or(Value::is_null)
}

pub(super) fn is_ignored(live: &Value, path: &FieldPath, ignored: &[FieldPath]) -> bool {
    ignored.iter().any(|pattern| pattern.overlaps(path) || overlap_in(live, pattern, path))
}

/// The list items that an apply stops owning and that stay. Only the server knows how each list's items are told apart.
pub(super) fn released(live: &Held, applied: &Held, ignored: &[FieldPath]) -> Vec<FieldPath> {
    fn walk(before: &Value, after: &Value, value: &Value, path: &FieldPath, found: &mut Vec<FieldPath>) {
        for (member, inner) in members(before).filter(|(member, inner)| after.get(member) != Some(inner)) {
            let Some(((_, child), step)) = locate(member, value).zip(segment(member, value)) else { continue };
            match (after.get(member), &step) {
                (None, Segment::Select(_) | Segment::Index(_)) => found.push(path.then(step)),
                (kept, _) => walk(inner, kept.unwrap_or(&Value::Null), child, &path.then(step), found),
            }
        }
    }
    let mut found = Vec::new();
    walk(live.our_fields(), applied.our_fields(), &applied.value, &FieldPath::default(), &mut found);
    found.retain(|path| !is_ignored(&applied.value, path, ignored));
    found
}

/// A pod spec has its account under two names, and the server refills either from the other.
pub(super) fn sticky(case: &Case<'_>, dropped: &[FieldPath]) -> Vec<FieldPath> {
    let Some(template) = pods::template_path(&case.draft.id, case.body) else { return Vec::new() };
    let names = ["serviceAccountName", "serviceAccount"].map(|name| template.key("spec").key(name));
    let is_blank = names.iter().all(|path| path.get(case.body).is_none_or(|it| it.is_null() || it == ""));
    let was_set = names.iter().any(|path| dropped.contains(path) && path.get(&case.live.value).is_some());
    if is_blank && was_set { names.to_vec() } else { Vec::new() }
}

/// Whether two spellings of a path reach the same field, or one inside the other.
pub(super) fn overlap_in(root: &Value, a: &FieldPath, b: &FieldPath) -> bool {
    let theirs = b.expand(root);
    a.expand(root).iter().any(|(ours, _)| theirs.iter().any(|(theirs, _)| ours.overlaps(theirs)))
}

/// Those of `dropped` that an apply leaves in place, because a person or an earlier tool owns them too.
pub(super) fn lingering(held: &Held, dropped: &[FieldPath]) -> Vec<FieldPath> {
    let lingers = |path: &&FieldPath| {
        let rivals: Vec<_> = held.rivals(path).collect();
        path.get(&held.value).is_some() && !rivals.is_empty() && !rivals.iter().any(|(entry, _)| entry.is_controller())
    };
    dropped.iter().filter(lingers).cloned().collect()
}

/// Positions go last first, so that earlier ones stay true.
pub(super) fn remove<'p>(object: &mut Value, paths: impl IntoIterator<Item = &'p FieldPath>) {
    let mut paths: Vec<_> = paths.into_iter().collect();
    paths.sort();
    paths.dedup();
    paths.into_iter().rev().for_each(|path| _ = path.remove(object));
}
