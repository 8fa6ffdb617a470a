//! A plan's fingerprint: equal for two plans only if applying them does the same.

use super::Step;
use crate::{Change, Digest, DigestKey, Draft, Hasher, Record, Restart, Shown};

/// `record` is `None` before the first apply. There is then no key that a reader lacks, so secrets are left out.
pub fn fingerprint<'a>(
    record: Option<&Record>,
    steps: impl IntoIterator<Item = &'a Step>,
    departures: impl IntoIterator<Item = &'a Change>,
) -> Digest {
    let key = record.map_or(&DigestKey::PUBLIC, |record| &record.key);
    let mut plan = key.hasher();
    for step in steps {
        let Some(change) = &step.change else { continue };
        let (draft, mut hasher) = (step.draft.open(), key.hasher());
        add_change(&mut hasher, change, Some(&draft));
        hasher.text(step.assessment.package.as_deref().unwrap_or_default());
        hasher.text(if draft.restart == Restart::No { "" } else { "restarts" });
        match record {
            Some(_) => hasher.body(&draft.body),
            None => hasher.value(&draft.masks.blank(&draft.body)),
        };
        plan.digest(hasher.finish());
    }
    departures.into_iter().for_each(|change| add_change(&mut plan, change, None));
    plan.finish()
}

fn add_change(hasher: &mut Hasher, change: &Change, draft: Option<&Draft>) {
    hasher.text(change.action.name()).text(&change.id.group).text(&change.id.to_string());
    change.losses.iter().for_each(|loss| _ = hasher.text(loss));
    for field in &change.fields {
        hasher.text(&field.path.to_string());
        // What it will be is in the body. Going by the masks makes --show-secrets give the same fingerprint.
        if let Shown::Value(before) = &field.before
            && !draft.is_some_and(|draft| draft.masks.touch(&field.path))
        {
            hasher.value(before);
        }
    }
}
