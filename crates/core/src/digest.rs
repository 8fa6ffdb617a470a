//! Keyed digests of content. Without the app's key, a digest cannot be used to test a guess.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::Body;

/// 128 bits of a keyed BLAKE3 hash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 16]);

/// The random key behind all digests of one app. It stays in the record.
#[derive(Clone, PartialEq, Eq)]
pub struct DigestKey([u8; 32]);

impl DigestKey {
    /// A key that everyone has, for digests that only name or compare what is no secret.
    pub const PUBLIC: Self = Self([0; 32]);

    /// Wraps random bytes.
    pub fn new(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// Starts a digest of several parts.
    pub fn hasher(&self) -> Hasher {
        Hasher { key: self.0, bytes: Vec::with_capacity(1024) }
    }

    /// The digest of one value.
    pub fn digest(&self, value: &Value) -> Digest {
        self.hasher().value(value).finish()
    }
}

/// A hash with no key, which could be used to test a guess and so never leaves memory.
#[derive(Clone)]
pub(crate) struct Checksum(blake3::Hash);

impl Checksum {
    pub(crate) fn of(value: &Value) -> Self {
        Self(blake3::hash(&DigestKey::PUBLIC.hasher().value(value).bytes))
    }
}

/// Collects parts unambiguously: each is tagged and sized, and map keys are sorted.
pub struct Hasher {
    key: [u8; 32],
    // BLAKE3 is far quicker on one long input than on many short ones.
    bytes: Vec<u8>,
}

impl Hasher {
    /// Adds text.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.header(b's', text.len());
        self.bytes.extend_from_slice(text.as_bytes());
        self
    }

    /// Adds another digest.
    pub fn digest(&mut self, digest: Digest) -> &mut Self {
        self.header(b'd', 0);
        self.bytes.extend_from_slice(&digest.0);
        self
    }

    /// Adds a manifest.
    pub fn body(&mut self, body: &Body) -> &mut Self {
        self.header(b'm', 0);
        self.bytes.extend_from_slice(body.checksum().0.as_bytes());
        self
    }

    /// Adds a JSON value.
    pub fn value(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::Null => self.header(b'0', 0),
            Value::Bool(flag) => self.header(b'b', usize::from(*flag)),
            Value::Number(number) => {
                self.header(b'n', 0);
                self.text(&number.to_string());
            }
            Value::String(text) => _ = self.text(text),
            Value::Array(items) => {
                self.header(b'[', items.len());
                items.iter().for_each(|item| _ = self.value(item));
            }
            Value::Object(map) => {
                self.header(b'{', map.len());
                // Any dependency can switch serde_json to insertion order.
                if map.keys().is_sorted() {
                    map.iter().for_each(|(key, value)| _ = self.text(key).value(value));
                } else {
                    BTreeMap::from_iter(map).into_iter().for_each(|(key, value)| _ = self.text(key).value(value));
                }
            }
        }
        self
    }

    /// The digest of everything added.
    pub fn finish(&self) -> Digest {
        let hash = blake3::keyed_hash(&self.key, &self.bytes);
        Digest(std::array::from_fn(|at| hash.as_bytes()[at]))
    }

    fn header(&mut self, tag: u8, size: usize) {
        // Nearly every size fits in a byte, and at eight they would be half of what is hashed.
        let short = u8::try_from(size).unwrap_or(u8::MAX);
        self.bytes.extend_from_slice(&[tag, short]);
        if short == u8::MAX {
            self.bytes.extend_from_slice(&(size as u64).to_le_bytes());
        }
    }
}

/// Text that is not a digest or a key.
#[derive(Debug, thiserror::Error)]
#[error("malformed digest")]
pub struct BadDigest;

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [0; 32];
        hex::encode_to_slice(self.0, &mut text).map_err(|_| fmt::Error)?;
        f.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Digest {
    type Err = BadDigest;

    fn from_str(text: &str) -> Result<Self, BadDigest> {
        let number = u128::from_str_radix(text, 16).ok().filter(|_| text.len() == 32).ok_or(BadDigest)?;
        Ok(Self(number.to_be_bytes()))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for DigestKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DigestKey(..)")
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&str>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl Serialize for DigestKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&URL_SAFE_NO_PAD.encode(self.0))
    }
}

impl<'de> Deserialize<'de> for DigestKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = URL_SAFE_NO_PAD.decode(String::deserialize(deserializer)?).ok();
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or_else(|| serde::de::Error::custom(BadDigest))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Records hold digests. If these move, every workload restarts and every versioned object gets a new version.
    #[test]
    fn digests_are_those_of_format_1() {
        let (key, value) = (DigestKey::new([1; 32]), json!({"a": [null, true, 1.5], "long": "x".repeat(300)}));
        let of_value = key.digest(&value);
        let of_body = key.hasher().body(&value.into()).digest(of_value).finish();
        assert_eq!(
            [of_value, of_body].map(|digest| digest.to_string()),
            ["0023be929a65e6b9d7058c612b6e176b", "af4e5a99b36932b616f51bc2059f8014"]
        );
    }

    #[test]
    fn look_alike_values_and_other_keys_give_other_digests() {
        let key = DigestKey::new([1; 32]);
        let values = [json!("1"), json!(1), json!(["a", "b"]), json!(["ab"]), json!({"a": "b"}), json!({}), json!([])];
        let digests: std::collections::BTreeSet<_> = values.iter().map(|value| key.digest(value)).collect();
        assert_eq!(digests.len(), values.len());
        assert_ne!(key.digest(&json!(1)), DigestKey::new([2; 32]).digest(&json!(1)));
    }
}
