//! The record: an app's only state. `docs/record.md` describes the stored form.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::secret::seal;
use crate::{Action, AppId, Body, Digest, DigestKey, Fault, FieldPath, ObjectId, Packed, Side};

/// The version of the stored form that this build writes.
pub const FORMAT: u32 = 1;

const KEPT_REVISIONS: usize = 10;

/// Sealed manifests that were taken out of a record, by digest.
pub type Retired = BTreeMap<Digest, Arc<RawValue>>;

/// Everything trueup remembers about an app.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The version of the stored form.
    pub format: u32,
    /// The app.
    pub app: AppId,
    /// Where the record lives, as the marks on AWS resources give it. Fixed at the first apply.
    pub home: String,
    /// The key behind every digest here.
    pub key: DigestKey,
    /// The objects that the app owns, or may have begun to create.
    pub members: BTreeMap<ObjectId, Arc<Member>>,
    /// kapp `Config` documents, which order a `delete` that has no files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Digest>,
    /// The last applies that changed something, oldest first.
    pub revisions: Vec<Revision>,
    /// Sealed manifests by the digest of their unsealed form, left unparsed since most runs read none.
    manifests: BTreeMap<Digest, Arc<RawValue>>,
}

/// What the record holds about one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    /// Where it lives.
    pub side: Side,
    /// The `apiVersion` that it was applied with.
    pub api_version: String,
    /// Its UID or ARN. Absent from just before it is created until the write is recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The manifest as the user wrote it, with references unresolved.
    pub source: Digest,
    /// The manifest as it was last applied, or as it is about to be created.
    pub applied: Digest,
    /// The target's proof of what the server then held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// When it was last written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<Timestamp>,
    /// The fields that came from a secret, so that their old values stay masked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub from_secrets: Vec<FieldPath>,
    /// The state of what it follows.
    #[serde(default, skip_serializing_if = "Following::is_empty")]
    pub following: Following,
    /// Set if it is one version of a versioned object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<Version>,
    /// Its manifest now says to leave it alone, so it is neither compared nor deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hands_off: bool,
    /// A run set out to create it on AWS, where a create that fails can leave something behind.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub creating: bool,
}

/// A target's receipt. Only that target can read it, so it is kept as the text that it is stored as.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt(Arc<RawValue>);

impl Receipt {
    /// Packs a target's own form of it.
    pub fn of(receipt: &impl Serialize) -> Option<Self> {
        serde_json::value::to_raw_value(receipt).ok().map(|raw| Self(raw.into()))
    }

    /// Unpacks it, if it has the expected shape.
    pub fn read<'r, T: Deserialize<'r>>(&'r self) -> Option<T> {
        serde_json::from_str(self.0.get()).ok()
    }
}

impl Eq for Receipt {}

impl PartialEq for Receipt {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

/// What an object last saw of the objects that it follows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Following {
    /// The content of each, as of when this object's pods last started or it last passed a change on.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub seen: BTreeMap<ObjectId, Digest>,
    /// Moves whenever `seen` does. On a workload it is the token on the pod template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<Digest>,
    /// A run set out to roll the pods and has not recorded the result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restarting: bool,
}

impl Following {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// One version of a versioned object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    /// The name without `-ver-N`.
    pub base: String,
    /// The `N`.
    pub number: u64,
    /// The content that makes it this version. Absent if it was not known before the write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Digest>,
    /// A run set out to delete it as too old.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retiring: bool,
}

/// One apply that changed something.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// Counted from 1.
    pub number: u64,
    /// When it ended.
    pub time: Timestamp,
    /// Who ran it, as `user@host`.
    pub by: String,
    /// The Git commit that its files were checked out at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The revision that it brought back, if it was a rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<u64>,
    /// Whether every change was made.
    pub complete: bool,
    /// What it did.
    pub changes: Changes,
    /// Its input, with references unresolved.
    pub sources: Arc<[Digest]>,
    /// The receipts of its AWS members, which name the code and versions that it ran.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub receipts: BTreeMap<ObjectId, Receipt>,
}

/// What a revision did. Only `history` reads it, so it is kept as the text that it is stored as.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changes(Arc<RawValue>);

impl Changes {
    /// Packs them.
    pub fn of(changes: &[(Action, ObjectId)]) -> Self {
        Self(serde_json::value::to_raw_value(changes).unwrap_or_default().into())
    }

    /// Unpacks them.
    pub fn list(&self) -> Result<Vec<(Action, ObjectId)>, Fault> {
        serde_json::from_str(self.0.get()).map_err(|_| Fault::new("the record's history is damaged"))
    }
}

impl Record {
    /// The record of an app that has no members yet.
    pub fn new(app: AppId, home: String, key: DigestKey) -> Self {
        let (members, rules, revisions, manifests) = Default::default();
        Self { format: FORMAT, app, home, key, members, rules, revisions, manifests }
    }

    /// What the record holds about one object.
    pub fn prior(&self, id: &ObjectId) -> Option<Prior<'_>> {
        self.members.get_key_value(id).map(|(id, member)| Prior { id, member, record: self })
    }

    /// Every member.
    pub fn priors(&self) -> impl Iterator<Item = Prior<'_>> {
        self.members.iter().map(|(id, member)| Prior { id, member, record: self })
    }

    /// Changes a member, if there is one.
    pub fn amend(&mut self, id: &ObjectId, change: impl FnOnce(&mut Member)) {
        self.members.get_mut(id).map(Arc::make_mut).map(change);
    }

    /// The members that stand for a manifest: all but superseded versions and those that are left alone.
    pub fn current(&self) -> Vec<Prior<'_>> {
        let mut newest = BTreeMap::new();
        for prior in self.priors().filter(|prior| !prior.member.hands_off) {
            let known = newest.entry((prior.base(), prior.member.version.is_some())).or_insert(prior);
            if prior.version_number() > known.version_number() {
                *known = prior;
            }
        }
        newest.into_values().collect()
    }

    /// The number that the next revision will have.
    pub fn next_revision(&self) -> u64 {
        self.revisions.last().map_or(1, |last| last.number.saturating_add(1))
    }

    /// A stored manifest, with its secrets sealed. Null if there is none under this digest.
    pub fn manifest(&self, digest: Digest) -> Value {
        self.manifests.get(&digest).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }

    /// The same, left unparsed, if there is one.
    pub fn held(&self, digest: Digest) -> Option<Packed> {
        self.manifests.get(&digest).map(|raw| Packed::from_json(raw.get()))
    }

    /// Seals and stores a manifest. This is the only way in, so the record cannot hold a Secret's values.
    pub fn keep(&mut self, id: &ObjectId, body: &Body, from_secrets: &[FieldPath]) -> Digest {
        let mut hasher = self.key.hasher();
        hasher.body(body);
        // The same body must not be stored in the clear because it once had no secret in it.
        from_secrets.iter().for_each(|path| _ = hasher.text(&path.to_string()));
        let digest = hasher.finish();
        if !self.manifests.contains_key(&digest)
            && let Ok(raw) = serde_json::value::to_raw_value(&seal(id, body, from_secrets, &self.key))
        {
            self.manifests.insert(digest, raw.into());
        }
        digest
    }

    /// Adds a revision, numbered after the last, and forgets the oldest beyond ten.
    pub fn add_revision(&mut self, mut revision: Revision) -> u64 {
        let number = self.next_revision();
        revision.number = number;
        self.revisions.push(revision);
        self.revisions.drain(..self.revisions.len().saturating_sub(KEPT_REVISIONS));
        number
    }

    /// Drops the manifests that no member, rule or revision names.
    pub fn compact(&mut self) {
        let still_named = self.retire();
        self.manifests.extend(still_named);
    }

    /// Takes out the manifests that no member or rule names, and returns those that a revision still does.
    pub fn retire(&mut self) -> Retired {
        let of_members = self.members.values().flat_map(|member| [&member.source, &member.applied]);
        let named: BTreeSet<_> = of_members.chain(&self.rules).collect();
        let mut unnamed: Retired = self.manifests.extract_if(.., |digest, _| !named.contains(digest)).collect();
        let sources = self.revisions.iter().flat_map(|revision| revision.sources.iter());
        sources.filter_map(|digest| unnamed.remove_entry(digest)).collect()
    }

    /// The manifests that the last `count` revisions name and the record does not hold, since they were retired.
    pub fn past_sources(&self, count: usize) -> BTreeSet<Digest> {
        let named = self.revisions.iter().rev().take(count).flat_map(|revision| revision.sources.iter());
        named.filter(|digest| !self.manifests.contains_key(digest)).copied().collect()
    }

    /// The size of the members' and rules' manifests, each counted as often as it is named.
    pub fn named_size(&self) -> usize {
        let named = self.members.values().map(|member| &member.source).chain(&self.rules);
        named.filter_map(|digest| self.manifests.get(digest)).map(|raw| raw.get().len()).fold(0, usize::saturating_add)
    }
}

/// One member, with the record around it.
#[derive(Clone, Copy)]
pub struct Prior<'r> {
    /// The object.
    pub id: &'r ObjectId,
    /// What is recorded about it.
    pub member: &'r Member,
    record: &'r Record,
}

impl<'r> Prior<'r> {
    /// The id that the manifest has: for a version, the one without `-ver-N`.
    pub fn base(&self) -> ObjectId {
        self.member.version.as_ref().map_or_else(|| self.id.clone(), |version| self.id.renamed(&version.base))
    }

    /// The `N` of a version.
    pub fn version_number(&self) -> Option<u64> {
        self.member.version.as_ref().map(|version| version.number)
    }

    /// The manifest as it was last applied, or as it was about to be created, with its secrets sealed.
    pub fn applied(&self) -> Value {
        self.record.manifest(self.member.applied)
    }

    /// The target's receipt, if there is one of the expected shape.
    pub fn receipt<T: Deserialize<'r>>(&self) -> Option<T> {
        self.member.receipt.as_ref()?.read()
    }

    /// Every receipt of this member's side: those of all members now, then those of the kept revisions.
    pub fn receipts_of_app<T: Deserialize<'r>>(&self) -> impl Iterator<Item = T> + use<'r, T> {
        let (record, side) = (self.record, self.member.side);
        let current = record.members.values().filter(move |member| member.side == side);
        let past = record.revisions.iter().flat_map(|revision| revision.receipts.values());
        let receipts = current.filter_map(|member| member.receipt.as_ref()).chain(past);
        receipts.filter_map(Receipt::read)
    }
}
