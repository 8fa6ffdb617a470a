//! The manifests that only revisions still name. They can be nine times the app, and only `rollback` needs them, so
//! they stay compressed, in a zstd frame of their own with one `[digest, manifest]` a line.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufRead as _, BufReader, Read as _, Write as _};
use std::sync::Arc;

use serde_json::value::RawValue;
use trueup_core::record::{Retired, Revision};
use trueup_core::{Digest, Fault, Packed, Record};

use super::form::{LARGEST, encoder};

#[derive(Clone, Default)]
pub(super) struct Past {
    frame: Arc<[u8]>,
    /// The next revision of the record that it was read with.
    before_revision: u64,
}

impl Past {
    pub(super) fn new(frame: &[u8], record: &Record) -> Self {
        Self { frame: frame.into(), before_revision: record.next_revision() }
    }

    pub(super) fn packed_size(&self) -> usize {
        self.frame.len()
    }

    /// A revision's manifests, each once, from here or from the record that this was read with.
    pub(super) fn sources(&self, record: &Record, revision: &Revision) -> Result<Vec<Packed>, Fault> {
        let mut found = HashMap::new();
        let mut digests = revision.sources.to_vec();
        digests.retain(|digest| found.insert(*digest, None).is_none());
        let take = |digest, manifest: &str| {
            found.entry(digest).and_modify(|known| *known = Some(Packed::from_json(manifest)));
            Ok(())
        };
        if self.each(take).is_err() {
            found.clear();
        }
        let sources = digests.iter().map(|digest| record.held(*digest).or_else(|| found.remove(digest)?));
        sources.collect::<Option<_>>().ok_or_else(|| {
            Fault::new(format!("the record no longer holds the manifests of revision {}", revision.number))
                .hint("apply that revision's files instead")
        })
    }

    /// Compacts `record`. With a new revision, also takes out the manifests that now belong here.
    pub(super) fn split_from(&self, record: &mut Record) -> Option<Retired> {
        if record.next_revision() == self.before_revision {
            record.compact();
            return None;
        }
        Some(record.retire())
    }

    /// Adds the frame as it was read.
    pub(super) fn append(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&self.frame);
    }

    /// Adds the frame for a new revision. The writes are made by now, so the past gives way rather than fail the save.
    pub(super) fn append_renewed(
        &self,
        bytes: &mut Vec<u8>,
        record: &Record,
        retired: &Retired,
        limit: usize,
        warn: &mut dyn FnMut(&str),
    ) -> io::Result<()> {
        let (start, mut kept) = (bytes.len(), record.revisions.len());
        loop {
            match self.rewrite(bytes, retired, record.past_sources(kept)) {
                Ok(size) if size <= limit => break,
                Ok(_) => kept -= 1,
                Err(error) if self.frame.is_empty() => return Err(error),
                Err(_) => {
                    warn("the record's manifests of earlier revisions are damaged, so rollback can no longer use them");
                    bytes.truncate(start);
                    return Self::default().append_renewed(bytes, record, retired, limit, warn);
                }
            }
            bytes.truncate(start);
        }
        if kept < record.revisions.len() {
            warn(&format!("the record has room for the manifests of only the last {kept} revisions"));
        }
        Ok(())
    }

    /// Adds a frame of those manifests that are `wanted`, if any are, and gives its size unpacked.
    fn rewrite(&self, bytes: &mut Vec<u8>, retired: &Retired, mut wanted: BTreeSet<Digest>) -> io::Result<usize> {
        if wanted.is_empty() {
            return Ok(0);
        }
        let (mut packed, mut size) = (encoder(bytes)?, 0);
        let mut add = |digest, manifest: &str| {
            if wanted.remove(&digest) {
                // A record that was restored by hand may have line breaks between its tokens.
                let line = format!("[\"{digest}\",{}]\n", manifest.replace('\n', " "));
                size += line.len();
                packed.write_all(line.as_bytes())?;
            }
            Ok(())
        };
        self.each(&mut add)?;
        retired.iter().try_for_each(|(digest, manifest)| add(*digest, manifest.get()))?;
        packed.into_inner()?.finish()?;
        Ok(size)
    }

    /// Visits each manifest, as JSON.
    fn each(&self, mut visit: impl FnMut(Digest, &str) -> io::Result<()>) -> io::Result<()> {
        if self.frame.is_empty() {
            return Ok(());
        }
        for line in BufReader::new(zstd::Decoder::with_buffer(&*self.frame)?.take(LARGEST as u64)).lines() {
            let line = line?;
            let (digest, manifest): (_, &RawValue) = serde_json::from_str(&line)?;
            visit(digest, manifest.get())?;
        }
        Ok(())
    }
}
