//! The record as bytes: a zstd frame of JSON, and then the frame of its [`Past`].

use std::io::{self, BufWriter};

use serde::Deserialize;
use trueup_core::record::FORMAT;
use trueup_core::{Fault, Record};

use super::past::Past;

/// The most that a frame unpacks to. A controller reads records that its tenants can write.
pub(super) const LARGEST: usize = 256 << 20;
/// On records it is both quicker and smaller than the default.
const LEVEL: i32 = 2;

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
pub(super) fn encode(mut record: Record, past: &Past, warn: &mut dyn FnMut(&str)) -> Result<Vec<u8>, Fault> {
    let failed = |error: io::Error| Fault::new(format!("cannot encode the record: {error}"));
    let retired = past.split_from(&mut record);
    let mut size = Size(0);
    serde_json::to_writer(&mut size, &record).map_err(|error| failed(error.into()))?;
    if size.0.max(record.named_size()) > LARGEST {
        let fault = Fault::new(format!("the app's manifests and revisions take more than {} MiB", LARGEST >> 20));
        return Err(fault.hint("split it into several apps"));
    }
    let mut compress = || {
        // Roomy enough not to be copied as it grows.
        let mut bytes = Vec::with_capacity(size.0 / 4 + 2 * past.packed_size());
        let mut encoder = encoder(&mut bytes)?;
        encoder.get_mut().set_pledged_src_size(Some(size.0 as u64))?;
        serde_json::to_writer(&mut encoder, &record)?;
        encoder.into_inner()?.finish()?;
        match &retired {
            Some(retired) => past.append_renewed(&mut bytes, &record, retired, LARGEST, warn)?,
            None => past.append(&mut bytes),
        }
        Ok(bytes)
    };
    compress().map_err(failed)
}

/// Adds a frame to `bytes`. Without a checksum, most damage would unpack to other manifests that are just as valid.
pub(super) fn encoder(bytes: &mut Vec<u8>) -> io::Result<BufWriter<zstd::Encoder<'static, &mut Vec<u8>>>> {
    let mut encoder = zstd::Encoder::new(bytes, LEVEL)?;
    encoder.include_checksum(true)?;
    Ok(BufWriter::new(encoder))
}

fn damaged() -> Fault {
    Fault::new("the record is damaged").hint("restore it, or delete it and apply again with --adopt")
}

pub(super) fn decode(bytes: &[u8]) -> Result<(Record, Past), Fault> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let first = zstd::zstd_safe::find_frame_compressed_size(bytes).ok();
    let (bytes, past) = first.and_then(|size| bytes.split_at_checked(size)).ok_or_else(damaged)?;
    let size = zstd::zstd_safe::get_frame_content_size(bytes).ok().flatten().and_then(|size| size.try_into().ok());
    let json = zstd::bulk::decompress(bytes, size.unwrap_or(LARGEST).min(LARGEST)).map_err(|_| damaged())?;
    let json = String::from_utf8(json).map_err(|_| damaged())?;
    match serde_json::from_str::<Record>(&json) {
        Ok(record) if record.format == FORMAT && record.named_size() <= LARGEST => {
            let past = Past::new(past, &record);
            Ok((record, past))
        }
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
    use serde_json::{Value, json};
    use trueup_core::record::Revision;
    use trueup_core::{Digest, ObjectId};

    use super::*;

    const FORMAT_1: &str = include_str!("format-1.json");
    const FORMAT_1_PAST: &str = include_str!("format-1-past.jsonl");

    fn pack(json: &str) -> Vec<u8> {
        zstd::bulk::compress(json.as_bytes(), 1).unwrap()
    }

    fn example() -> (Record, Past) {
        decode(&[pack(FORMAT_1), pack(FORMAT_1_PAST)].concat()).unwrap()
    }

    fn encoded(record: Record, past: &Past) -> Vec<u8> {
        encode(record, past, &mut |warning| panic!("{warning}")).unwrap()
    }

    /// The example with one more revision, whose only manifest no member names.
    fn revised(mut record: Record, text: &str) -> Record {
        let id = ObjectId::new("", "ConfigMap", "shop", "web");
        let sources = [record.keep(&id, &json!({"text": text}).into(), &[])].into();
        record.add_revision(Revision { sources, ..record.revisions[0].clone() });
        record
    }

    fn restorable(record: &Record, past: &Past) -> Vec<u64> {
        record.revisions.iter().filter(|it| past.sources(record, it).is_ok()).map(|it| it.number).collect()
    }

    fn documents(text: &[u8]) -> Vec<Value> {
        serde_json::Deserializer::from_slice(text).into_iter().map(Result::unwrap).collect()
    }

    fn sources(record: &Record, past: &Past, revision: &Revision) -> Result<Vec<Value>, Fault> {
        Ok(past.sources(record, revision)?.iter().map(|source| source.parse()).collect())
    }

    #[test]
    fn a_record_of_format_1_opens_whole() {
        let (record, past) = example();
        assert!(record.revisions.iter().all(|revision| !revision.changes.list().unwrap().is_empty()));
        assert_eq!(sources(&record, &past, &record.revisions[0]).unwrap()[1]["data"]["level"], "debug");
        let reencoded = zstd::decode_all(&encoded(record, &past)[..]).unwrap();
        assert_eq!(documents(&reencoded), documents([FORMAT_1, FORMAT_1_PAST].concat().as_bytes()));
    }

    #[test]
    fn a_newer_or_damaged_record_is_an_error_and_never_an_empty_app() {
        assert!(decode(&pack(r#"{"format": 99}"#)).err().unwrap().message.contains("format 99"));
        for bytes in [pack("{}"), pack(r#"{"format": 1}"#), b"plain".to_vec(), Vec::new()] {
            assert_eq!(decode(&bytes).err().unwrap().message, "the record is damaged");
        }
    }

    #[test]
    fn a_revision_whose_manifests_are_lost_is_an_error_and_never_a_smaller_one() {
        let whole = pack(FORMAT_1_PAST);
        let cut_short = (0..whole.len()).map(|end| whole[..end].to_vec());
        for frame in cut_short.chain([pack("[]"), b"plain".to_vec()]) {
            let (record, past) = decode(&[pack(FORMAT_1), frame].concat()).unwrap();
            let fault = sources(&record, &past, &record.revisions[0]).unwrap_err();
            assert_eq!(fault.message, "the record no longer holds the manifests of revision 7");
        }
    }

    #[test]
    fn no_flipped_bit_gives_other_content() {
        let (record, past) = example();
        let bytes = encoded(revised(record, "new"), &past);
        let content = |(record, past): (Record, Past)| {
            let all: Option<Vec<_>> = record.revisions.iter().map(|it| sources(&record, &past, it).ok()).collect();
            Some((json!(record), all?))
        };
        let whole = content(decode(&bytes).unwrap()).unwrap();
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            assert!(decode(&flipped).ok().and_then(content).is_none_or(|read| read == whole), "byte {at}");
        }
    }

    #[test]
    fn a_damaged_past_costs_its_rollbacks_and_not_the_next_revision() {
        let (record, past) = example();
        let mut bytes = encoded(revised(record, "8"), &past);
        *bytes.last_mut().unwrap() ^= 1;
        for bytes in [&bytes[..], &bytes[..bytes.len() - 3]] {
            let ((record, past), mut warnings) = (decode(bytes).unwrap(), Vec::new());
            let bytes = encode(revised(record, "9"), &past, &mut |warning| warnings.push(warning.to_owned())).unwrap();
            assert!(warnings.len() == 1 && warnings[0].contains("damaged"), "{warnings:?}");
            let (record, past) = decode(&bytes).unwrap();
            let (record, past) = decode(&encoded(revised(record, "10"), &past)).unwrap();
            assert_eq!(restorable(&record, &past), [9, 10]);
        }
    }

    #[test]
    fn a_past_that_outgrows_its_limit_keeps_the_latest_revisions() {
        let (record, past) = example();
        let mut record = ["8", "9", "0"].iter().fold(record, |record, text| revised(record, &text.repeat(1000)));
        let retired = past.split_from(&mut record).unwrap();
        let (mut bytes, mut warning) = (pack(&json!(record).to_string()), String::new());
        past.append_renewed(&mut bytes, &record, &retired, 2500, &mut |text| warning += text).unwrap();
        assert!(warning.contains("only the last 2 revisions"), "{warning}");
        let (record, past) = decode(&bytes).unwrap();
        assert_eq!(restorable(&record, &past), [9, 10]);
    }

    #[test]
    fn a_manifest_counts_towards_the_limit_each_time_that_it_is_named() {
        let mut record = revised(example().0, &"x".repeat(1 << 20));
        let large = record.revisions[1].sources[0];
        record.revisions[1].sources = vec![large; 300].into();
        assert_eq!(Past::default().sources(&record, &record.revisions[1]).unwrap().len(), 1);
        record.rules = vec![large; 300];
        assert_eq!(decode(&pack(&json!(record).to_string())).err().unwrap().message, "the record is damaged");
        assert!(encode(record, &Past::default(), &mut |_| ()).unwrap_err().message.contains("more than 256 MiB"));
    }

    #[test]
    fn every_kept_revision_stays_whole_and_nothing_else_is_kept() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut record, mut past) = example();
            let template = record.revisions.remove(0);
            let ids: Vec<ObjectId> = record.members.keys().cloned().collect();
            let mut applied = Vec::new();
            for _ in 0..40 {
                // Few values, so that manifests come back after they were retired.
                let bodies: Vec<_> =
                    ids.iter().map(|id| json!({"id": id, "text": "a\nb", "value": random.u8(..12)})).collect();
                let digests: Vec<Digest> =
                    bodies.iter().map(|it| record.keep(&ids[0], &it.clone().into(), &[])).collect();
                for (id, digest) in ids.iter().zip(&digests).filter(|_| random.bool()) {
                    record.amend(id, |member| (member.source, member.applied) = (*digest, *digest));
                }
                // A run that is killed saves its progress and no revision.
                if applied.is_empty() || random.u8(..4) > 0 {
                    record.add_revision(Revision { sources: digests.into(), ..template.clone() });
                    applied.push(bodies);
                }
                let bytes = encoded(record, &past);
                (record, past) = decode(&bytes).unwrap();
                for (revision, bodies) in record.revisions.iter().rev().zip(applied.iter().rev()) {
                    assert_eq!(&sources(&record, &past, revision).unwrap(), bodies, "seed {seed}");
                }
                let lines = documents(&zstd::decode_all(&bytes[..]).unwrap()).split_off(1);
                let is_named = |line: &Value| {
                    record.revisions.iter().any(|it| json!(it.sources).as_array().unwrap().contains(&line[0]))
                };
                assert!(lines.iter().all(is_named), "seed {seed}");
            }
        }
    }
}
