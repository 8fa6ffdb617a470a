//! The record in its store: read whole, and written by compare-and-swap.

use std::sync::Arc;

use trueup_core::record::Revision;
use trueup_core::{AppId, DigestKey, Fault, Packed, Record};

use super::form::{decode, encode};
use super::past::Past;
use crate::{Place, Run, Slot, Store};

/// One reading of an app's record.
#[derive(Clone)]
pub(crate) struct RecordFile {
    pub(crate) store: Arc<dyn Store>,
    /// What was read, or a new record if there was none.
    pub(crate) record: Arc<Record>,
    past: Past,
    /// `None` while the store has no record.
    pub(crate) version: Option<String>,
}

impl RecordFile {
    pub(crate) async fn read(store: Arc<dyn Store>, app: &AppId) -> Result<Self, Fault> {
        let ((record, past), version) = match store.read(app, Slot::Record).await? {
            Some(stored) => {
                (decode(&stored.bytes).map_err(|fault| fault.leading_to(store.describe(app)))?, Some(stored.version))
            }
            None => ((fresh(store.as_ref(), app)?, Past::default()), None),
        };
        if record.app != *app {
            let fault =
                Fault::new(format!("{} is a copy of the record of the app {}", store.describe(app), record.app));
            return Err(fault.hint("delete the copy, and apply again with --adopt"));
        }
        Ok(Self { store, record: Arc::new(record), past, version })
    }

    /// The record as it is now, if another run has written it since this one read it.
    pub(crate) async fn moved(&self) -> Result<Option<Self>, Fault> {
        if self.store.version(&self.record.app, Slot::Record).await? == self.version {
            return Ok(None);
        }
        Self::read(Arc::clone(&self.store), &self.record.app).await.map(Some)
    }

    pub(crate) fn exists(&self) -> bool {
        self.version.is_some()
    }

    pub(crate) fn describe(&self) -> String {
        self.store.describe(&self.record.app)
    }

    /// A revision's manifests, with their secrets sealed.
    pub(crate) fn sources(&self, revision: &Revision) -> Result<Vec<Packed>, Fault> {
        self.past.sources(&self.record, revision)
    }

    /// Stores `record` if nobody else has written since it was read. An interrupted run may still do this.
    pub(crate) async fn save(&mut self, run: &Run, record: Record) -> Result<(), Fault> {
        let bytes = encode(record, &self.past, &mut |warning| run.warn(None, warning))?;
        let swapped = swap(self.store.as_ref(), &self.record.app, Slot::Record, &bytes, self.version.as_deref());
        let saved = run.while_locked(swapped).await??;
        let moved = || Fault::new(format!("{} was changed by someone who did not hold the lock", self.describe()));
        self.version = Some(saved.ok_or_else(|| moved().hint("run the command again"))?);
        Ok(())
    }

    pub(crate) async fn remove(&self, run: &Run) -> Result<(), Fault> {
        run.holds_lock()?;
        match &self.version {
            Some(version) if !self.store.remove(&self.record.app, Slot::Record, version).await? => {
                Err(Fault::new(format!("{} changed while the app was being deleted", self.describe())))
            }
            _ => Ok(()),
        }
    }
}

/// A compare-and-swap that also recognises its own write when the reply to it was lost.
pub(super) async fn swap(
    store: &dyn Store,
    app: &AppId,
    slot: Slot,
    bytes: &[u8],
    expected: Option<&str>,
) -> Result<Option<String>, Fault> {
    let written = store.write(app, slot, bytes, expected).await;
    if matches!(written, Ok(Some(_))) {
        return written;
    }
    match store.read(app, slot).await {
        Ok(Some(stored)) if stored.bytes == bytes => Ok(Some(stored.version)),
        _ => written,
    }
}

pub(super) fn random<const N: usize>() -> Result<[u8; N], Fault> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Fault::new(format!("cannot get random bytes: {error}")))?;
    Ok(bytes)
}

fn fresh(store: &dyn Store, app: &AppId) -> Result<Record, Fault> {
    let home = match store.place() {
        // The random part tells two clusters apart even when they are reached at one address.
        Place::Cluster => {
            let server = store.server().unwrap_or_default().replace(['[', ']'], "");
            format!("cluster:{server}/{}/{:016x}", app.namespace, u64::from_le_bytes(random()?))
        }
        bucket => bucket.to_string(),
    };
    Ok(Record::new(app.clone(), home, DigestKey::new(random()?)))
}
