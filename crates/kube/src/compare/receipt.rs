//! The receipt: what was asked for, and what the server then held. If both still match, nothing has changed.

use serde::{Deserialize, Serialize};
use trueup_core::{Body, Digest, Draft, FieldPath, record};
use trueup_engine::Run;

use super::unstored::unstored;
use crate::managers::Held;
use crate::ready::OldContainers;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub(crate) asked: Digest,
    /// The UID, our fields, their values and their order. Status and others' fields do not disturb it.
    pub(crate) held: Digest,
    /// The `resourceVersion` at which it was held so. Absent if it may have had extras, or lacked a field of ours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) revision: Option<u64>,
    /// `replicas` was left to an autoscaler.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) autoscaled: bool,
    /// The fields that kubectl owns and that the server showed to be mere defaults.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) defaults: Option<Digest>,
    /// A Pod is not ready while one of these runs.
    #[serde(default, skip_serializing_if = "OldContainers::is_empty")]
    pub(crate) old_containers: OldContainers,
}

impl Receipt {
    /// It has no revision, since `live` may be the reply to an update, which does not show that the server kept it.
    pub(crate) fn new(run: &Run, draft: &Draft, body: &Body, live: &Held) -> Self {
        let mut held = run.key.hasher();
        live.hash_ours(held.text(live.metadata("uid")));
        Self {
            asked: asked(run, draft, body),
            held: held.finish(),
            revision: None,
            autoscaled: false,
            defaults: None,
            old_containers: OldContainers::default(),
        }
    }

    /// No write before a create had its revision, so an object that is later found at it holds what `live` shows.
    pub(crate) fn of_new(run: &Run, draft: &Draft, live: &Held) -> Self {
        let revision = quiet_revision(live, &unstored(live, &draft.body));
        Self { revision, ..Self::new(run, draft, &draft.body, live) }
    }

    /// Those that a stored receipt names.
    pub(crate) fn old_containers_in(stored: Option<&record::Receipt>) -> OldContainers {
        stored.and_then(record::Receipt::read::<Self>).map_or_default(|receipt| receipt.old_containers)
    }

    pub(crate) fn packed(&self) -> Option<record::Receipt> {
        record::Receipt::of(self)
    }

    pub(crate) fn vouches_for(&self, now: &Self) -> bool {
        (self.asked, self.held) == (now.asked, now.held)
    }
}

/// The object's revision, unless it has to be looked at closely even while it stays there.
pub(super) fn quiet_revision(live: &Held, unstored: &[FieldPath]) -> Option<u64> {
    let may_have_extras = live.entries.iter().any(|entry| entry.is_kubectl() || entry.is_deployer());
    live.metadata("resourceVersion").parse().ok().filter(|_| !may_have_extras && unstored.is_empty())
}

pub(super) fn asked(run: &Run, draft: &Draft, body: &Body) -> Digest {
    let mut hasher = run.key.hasher();
    hasher.body(body);
    draft.policy.ignore.iter().for_each(|path| _ = hasher.text(&path.to_string()));
    hasher.finish()
}
