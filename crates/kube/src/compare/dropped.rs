//! What has left a manifest since it was last applied, told apart from what others have put beside it.

use serde_json::Value;
use trueup_core::path::scalar_text;
use trueup_core::secret::sealed_digest;
use trueup_core::{FieldPath, Masks, Segment, Shown, diff};

use super::surgery::{SHARED_MAPS, is_ignored, is_unset};
use super::{Case, marked};
use crate::managers::{Held, locate, members, segment};
use crate::mark;

/// The fields that were in the last applied manifest and are not in `body`. An adoption drops other tools' marks.
pub(super) fn dropped(case: &Case<'_>, body: &Value, ignored: &[FieldPath]) -> Vec<FieldPath> {
    let applied = case.prior.map_or_default(|prior| prior.applied());
    let gone = diff(&applied, case.body, &Masks::default()).into_iter().filter(|field| field.after == Shown::Absent);
    let was = case.with_protocols(marked(&case.run.app, &applied, case.resource));
    let aimed = gone.filter_map(|field| aimed_at_ours(&field.path, &was, case.live));
    let mut paths: Vec<_> = aimed.map(|path| outermost_absent(path, body, ignored)).collect();
    // Such a list goes item by item, since some may be others'.
    paths.retain(|path| !case.live.shares_items(path));
    paths.extend(dropped_in_lists(case.live, &was, &case.with_protocols(body.clone())));
    paths.extend(mark::foreign_marks().filter(|_| !case.is_ours));
    paths.dedup();
    paths.retain(|path| is_unset(path, body) && !path.is_in("status") && !is_ignored(&case.live.value, path, ignored));
    paths
}

/// A diff names an item by a position or by one likely key, which in the live list may also fit someone else's.
fn aimed_at_ours(path: &FieldPath, was: &Value, live: &Held) -> Option<FieldPath> {
    path.segments().iter().try_fold(FieldPath::default(), |list, step| {
        let item = list.then(step.clone());
        let Segment::Select(_) = step else { return (!matches!(step, Segment::Index(_))).then_some(item) };
        let (ours, found) = (item.get(was).unwrap_or(&Value::Null), item.find(&live.value));
        let is_other = |found: &&Value| ours.get("protocol").is_some_and(|ours| *ours != found["protocol"]);
        if live.shares_items(&list) {
            // `managedFields` knows better.
            return (found.len() < 2 && !found.iter().any(is_other)).then_some(item);
        }
        let fields = ours.as_object().into_iter().flatten().filter(|(_, value)| sealed_digest(value).is_none());
        let in_full = fields.filter_map(|(key, value)| Some((key.clone(), scalar_text(value)?))).collect::<Vec<_>>();
        Some(if found.len() < 2 || in_full.is_empty() { item } else { list.then(Segment::Select(in_full)) })
    })
}

/// A probe that left the manifest goes whole, with the defaults that the server added to it.
fn outermost_absent(mut path: FieldPath, body: &Value, ignored: &[FieldPath]) -> FieldPath {
    loop {
        let parent = path.parent();
        let is_list = !matches!(path.segments().last(), Some(Segment::Key(_)));
        let holds_ignored = ignored.iter().any(|pattern| parent.contains(pattern));
        if is_shared(&parent) || is_list || holds_ignored || parent.segments().len() < 2 || !is_unset(&parent, body) {
            return path;
        }
        path = parent;
    }
}

/// The list items, and fields of them, that were ours and that `body` lacks. Only `managedFields` shows each list's keys.
fn dropped_in_lists(live: &Held, applied: &Value, body: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    for entry in &live.entries {
        let was = if entry.is_ours() { &live.value } else { applied };
        let top = Level { fields: &entry.fields, ours: live.our_fields(), live: &live.value, was, body };
        top.collect(live, &FieldPath::default(), &mut found);
    }
    found.retain(|path| path.segments().iter().any(|step| matches!(step, Segment::Select(_))));
    found
}

/// One place in an object, in each tree that has a say about it.
struct Level<'a> {
    /// What the manager that is being looked at owns here.
    fields: &'a Value,
    ours: &'a Value,
    live: &'a Value,
    was: &'a Value,
    body: &'a Value,
}

impl Level<'_> {
    fn collect(&self, object: &Held, path: &FieldPath, found: &mut Vec<FieldPath>) {
        for (member, fields) in members(self.fields) {
            let [live, was, body] =
                [self.live, self.was, self.body].map(|value| locate(member, value).filter(|(_, it)| !it.is_null()));
            let (Some((_, live)), Some((at, was)), Some(step)) = (live, was, segment(member, self.live)) else {
                continue;
            };
            let is_item_key = matches!((path.segments().last(), &step),
                (Some(Segment::Select(keys)), Segment::Key(name)) if keys.iter().any(|(key, _)| key == name));
            if is_item_key || matches!(step, Segment::Index(_)) || self.was_another_item(member, at) {
                continue;
            }
            let path = path.then(step);
            if body.is_none() && !is_shared(&path) && !object.shares_items(&path) {
                found.push(path);
            } else {
                let body = body.map_or(&Value::Null, |(_, body)| body);
                Level { fields, ours: &self.ours[member], live, was, body }.collect(object, &path, found);
            }
        }
    }

    /// An item that left a key to its default fits others' items too. Our own fields show which one it became.
    fn was_another_item(&self, member: &str, at: usize) -> bool {
        let Some(item) = self.was.get(at).filter(|_| self.ours.get(member).is_none()) else { return false };
        let alone = Value::Array(vec![item.clone()]);
        members(self.ours).any(|(ours, _)| locate(ours, &alone).is_some())
    }
}

fn is_shared(path: &FieldPath) -> bool {
    matches!(path.segments().last(), Some(Segment::Key(key)) if SHARED_MAPS.contains(&key.as_str()))
}
