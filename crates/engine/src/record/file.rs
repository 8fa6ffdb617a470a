//! The record in its store: compressed JSON, written by compare-and-swap.

use std::io::{self, BufWriter};
use std::sync::Arc;

use serde::Deserialize;
use trueup_core::record::FORMAT;
use trueup_core::{AppId, DigestKey, Fault, Record};

use crate::{Place, Run, Slot, Store, Stored};

/// The most that a record unpacks to. A controller reads records that its tenants can write.
const LARGEST: usize = 256 << 20;

/// One reading of an app's record.
#[derive(Clone)]
pub(crate) struct RecordFile {
    pub(crate) store: Arc<dyn Store>,
    /// What was read, or a new record if there was none.
    pub(crate) record: Arc<Record>,
    /// `None` while the store has no record.
    pub(crate) version: Option<String>,
}

impl RecordFile {
    pub(crate) async fn read(store: Arc<dyn Store>, app: &AppId) -> Result<Self, Fault> {
        let stored = store.read(app, Slot::Record).await?;
        Self::new(store, app, stored)
    }

    /// The record as it is now, if another run has written it since this one read it.
    pub(crate) async fn moved(&self) -> Result<Option<Self>, Fault> {
        let stored = self.store.read(&self.record.app, Slot::Record).await?;
        let has_moved = stored.as_ref().map(|stored| &stored.version) != self.version.as_ref();
        has_moved.then(|| Self::new(Arc::clone(&self.store), &self.record.app, stored)).transpose()
    }

    fn new(store: Arc<dyn Store>, app: &AppId, stored: Option<Stored>) -> Result<Self, Fault> {
        let (record, version) = match stored {
            Some(stored) => {
                (decode(&stored.bytes).map_err(|fault| fault.leading_to(store.describe(app)))?, Some(stored.version))
            }
            None => (fresh(store.as_ref(), app)?, None),
        };
        if record.app != *app {
            let fault =
                Fault::new(format!("{} is a copy of the record of the app {}", store.describe(app), record.app));
            return Err(fault.hint("delete the copy, and apply again with --adopt"));
        }
        Ok(Self { store, record: Arc::new(record), version })
    }

    pub(crate) fn exists(&self) -> bool {
        self.version.is_some()
    }

    pub(crate) fn describe(&self) -> String {
        self.store.describe(&self.record.app)
    }

    /// Stores `record` if nobody else has written since it was read. An interrupted run may still do this.
    pub(crate) async fn save(&mut self, run: &Run, mut record: Record) -> Result<(), Fault> {
        record.compact();
        let bytes = encode(&record)?;
        run.holds_lock()?;
        let saved = swap(self.store.as_ref(), &record.app, Slot::Record, &bytes, self.version.as_deref()).await?;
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

/// Counts what is written to it.
struct Size(usize);

impl io::Write for Size {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The text is many times as large as the result, so it is measured and then streamed, and never held.
fn encode(record: &Record) -> Result<Vec<u8>, Fault> {
    let failed = |error: io::Error| Fault::new(format!("cannot encode the record: {error}"));
    let mut size = Size(0);
    serde_json::to_writer(&mut size, record).map_err(|error| failed(error.into()))?;
    if size.0 > LARGEST {
        let fault = Fault::new(format!("the app's manifests and revisions take more than {} MiB", LARGEST >> 20));
        return Err(fault.hint("split it into several apps"));
    }
    let compress = || {
        let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
        encoder.set_pledged_src_size(Some(size.0 as u64))?;
        let mut buffered = BufWriter::new(encoder);
        serde_json::to_writer(&mut buffered, record)?;
        buffered.into_inner()?.finish()
    };
    compress().map_err(failed)
}

fn decode(bytes: &[u8]) -> Result<Record, Fault> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let damaged = || Fault::new("the record is damaged").hint("restore it, or delete it and apply again with --adopt");
    let size = zstd::zstd_safe::get_frame_content_size(bytes).ok().flatten().and_then(|size| size.try_into().ok());
    let json = zstd::bulk::decompress(bytes, size.unwrap_or(LARGEST).min(LARGEST)).map_err(|_| damaged())?;
    let json = String::from_utf8(json).map_err(|_| damaged())?;
    match serde_json::from_str::<Record>(&json) {
        Ok(record) if record.format == FORMAT => Ok(record),
        _ => match serde_json::from_str::<Header>(&json) {
            Ok(Header { format }) if format > FORMAT => {
                Err(Fault::new(format!("the record has format {format}, and this trueup reads up to {FORMAT}"))
                    .hint("upgrade trueup"))
            }
            _ => Err(damaged()),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pack(json: &str) -> Vec<u8> {
        zstd::bulk::compress(json.as_bytes(), 1).unwrap()
    }

    #[test]
    fn a_record_of_format_1_opens_whole() {
        let stored = include_str!("format-1.json");
        let record = decode(&pack(stored)).unwrap();
        assert!(record.revisions.iter().all(|revision| !revision.changes.list().unwrap().is_empty()));
        let reencoded = zstd::decode_all(&encode(&record).unwrap()[..]).unwrap();
        let [stored, reencoded] =
            [stored.as_bytes(), &reencoded].map(|json| serde_json::from_slice::<serde_json::Value>(json).unwrap());
        assert_eq!(reencoded, stored);
    }

    #[test]
    fn a_newer_or_damaged_record_is_an_error_and_never_an_empty_app() {
        assert!(decode(&pack(r#"{"format": 99}"#)).unwrap_err().message.contains("format 99"));
        for bytes in [pack("{}"), pack(r#"{"format": 1}"#), b"plain".to_vec(), Vec::new()] {
            assert_eq!(decode(&bytes).unwrap_err().message, "the record is damaged");
        }
    }
}
