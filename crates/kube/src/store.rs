//! Records and locks as Secrets in the app's namespace. A record too large for one is split over several.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use futures::{StreamExt as _, TryStreamExt as _, stream};
use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};
use trueup_core::{AppId, Digest, DigestKey, Fault, ObjectId};
use trueup_engine::{Place, Readiness, Slot, Store, Stored};

use crate::client::{Api, ApiError, Call, Reply};
use crate::managers::{Held, MANAGER};

/// A Secret holds at most 1 MiB.
const PART_SIZE: usize = 960 * 1024;
/// Enough for the largest record. A controller reads records that its tenants can write.
const MOST_PARTS: usize = 560;
const PARTS_AT_ONCE: usize = 4;
/// A reader starts again when a writer replaces the parts under it, this many times.
const READS: usize = 5;

/// The labels have the app's name as their value. Members' labels are different ones, so no LIST of members sees these.
const RECORD_LABEL: &str = "trueup.dev/record";
const PART_LABEL: &str = "trueup.dev/record-part";
const LOCK_LABEL: &str = "trueup.dev/lock";
/// The names of the Secrets that hold the rest of the record, in order.
const PARTS: &str = "trueup.dev/parts";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

pub(crate) struct SecretStore {
    api: Arc<Api>,
    /// A split record was seen, so there may be parts to clean up.
    has_parts: AtomicBool,
}

/// Whether an object is a piece of this app's own record or lock.
pub(crate) fn is_record_of(app: &AppId, id: &ObjectId, metadata: &Value) -> bool {
    let is_labelled = [RECORD_LABEL, PART_LABEL, LOCK_LABEL].iter().any(|label| metadata["labels"][label] == app.name);
    id.is_secret() && id.namespace == app.namespace && is_labelled
}

fn collection(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/secrets")
}

fn path(app: &AppId, name: &str) -> String {
    format!("{}/{name}", collection(&app.namespace))
}

fn name(app: &AppId, slot: Slot) -> String {
    match slot {
        Slot::Record => format!("trueup.record.{}", app.name),
        Slot::Lock => format!("trueup.lock.{}", app.name),
    }
}

fn part_name(app: &AppId, digest: Digest) -> String {
    format!("trueup.part.{digest}.{}", app.name)
}

/// `None` unless it is a list that trueup could have written.
fn listed_parts(app: &AppId, head: &Value) -> Option<Vec<String>> {
    let mut seen = HashSet::new();
    let checked = |name: &str| {
        let digest: Digest = name.split('.').nth(2)?.parse().ok()?;
        (seen.insert(digest) && seen.len() <= MOST_PARTS && name == part_name(app, digest)).then(|| name.into())
    };
    head["metadata"]["annotations"][PARTS].as_str().unwrap_or_default().split_terminator(',').map(checked).collect()
}

fn secret(app: &AppId, name: &str, label: &str, bytes: &[u8]) -> Value {
    let metadata = json!({"name": name, "labels": {label: app.name}});
    json!({"apiVersion": "v1", "kind": "Secret", "type": label, "metadata": metadata, "data": {"data": STANDARD.encode(bytes)}})
}

/// Undecodable content comes back empty, which the engine reports as a damaged record.
fn content(secret: &Value) -> Vec<u8> {
    secret["data"]["data"].as_str().and_then(|text| STANDARD.decode(text).ok()).unwrap_or_default()
}

fn version_of(secret: &Value) -> String {
    secret["metadata"]["resourceVersion"].as_str().unwrap_or_default().into()
}

impl SecretStore {
    pub(crate) fn new(api: Arc<Api>) -> Self {
        Self { api, has_parts: AtomicBool::new(false) }
    }

    /// Returns the Secret without its data, or `None` if someone else's write came first.
    async fn send(&self, method: Method, path: String, secret: Value) -> Result<Option<Value>, ApiError> {
        let call = Call::with_json(method, path, &secret).query("fieldManager", MANAGER).accept(METADATA).urgent();
        drop(secret);
        match self.api.send(&call).await {
            Err(error)
                if error.code() == Some(409)
                    || error.status().is_some_and(|it| it.code == 404 && it.details.kind == "secrets") =>
            {
                Ok(None)
            }
            reply => reply?.parse().map(Some),
        }
    }

    async fn get(&self, app: &AppId, name: String) -> Result<Option<Reply>, ApiError> {
        self.api.find(&Call::get(path(app, &name)).urgent()).await
    }

    async fn delete(&self, app: &AppId, name: &str, options: &Value) -> Result<(), ApiError> {
        self.api.find(&Call::with_json(Method::DELETE, path(app, name), options).urgent()).await.map(drop)
    }

    /// Parts are written before the Secret that lists them, so a reader never sees a mix.
    async fn write_parts(&self, app: &AppId, rest: &[u8], replaces: Option<&str>) -> Result<Vec<String>, ApiError> {
        let mut names = Vec::new();
        // One at a time, since each takes several times its size while it is sent.
        for (at, bytes) in rest.chunks(PART_SIZE).enumerate() {
            // With the version that it replaces in the name, no later record can use a part of this one.
            let place = format!("{at}/{}", replaces.unwrap_or_default());
            let digest = DigestKey::PUBLIC.hasher().text(&place).text(&STANDARD.encode(bytes)).finish();
            let name = names.push_mut(part_name(app, digest));
            self.has_parts.store(true, Ordering::Relaxed);
            self.send(Method::POST, collection(&app.namespace), secret(app, name, PART_LABEL, bytes)).await?;
        }
        Ok(names)
    }

    /// The record's whole content, or `None` if a part is gone.
    async fn join_parts(&self, app: &AppId, head: &Value) -> Result<Option<Vec<u8>>, Fault> {
        let names = listed_parts(app, head).ok_or_else(|| self.broken(app, "has a damaged list of parts"))?;
        self.has_parts.fetch_or(!names.is_empty(), Ordering::Relaxed);
        let mut bytes = content(head);
        bytes.reserve_exact(names.len() * PART_SIZE);
        let mut parts = stream::iter(names).map(|name| self.get(app, name)).buffered(PARTS_AT_ONCE);
        while let Some(part) = parts.try_next().await? {
            let Some(part) = part else { return Ok(None) };
            bytes.extend(content(&part.parse()?));
        }
        Ok(Some(bytes))
    }

    /// Asked before the record is swapped or removed: if that succeeds, no other run can still need any of these.
    async fn existing_parts(&self, app: &AppId) -> Result<Vec<String>, ApiError> {
        let list = Call::get(collection(&app.namespace))
            .metadata_only()
            .query("labelSelector", format!("{PART_LABEL}={}", app.name));
        let parts = self.api.list_values(list).await?;
        Ok(parts.iter().filter_map(|part| Some(part["metadata"]["name"].as_str()?.into())).collect())
    }

    async fn remove_parts(&self, app: &AppId, names: &[String]) -> Result<(), ApiError> {
        for name in names {
            self.delete(app, name, &json!({})).await?;
        }
        Ok(())
    }

    fn broken(&self, app: &AppId, how: &str) -> Fault {
        Fault::new(format!("{} {how}", self.describe(app)))
            .hint("restore it, or delete it and apply again with --adopt")
    }
}

#[async_trait]
impl Store for SecretStore {
    fn place(&self) -> Place {
        Place::Cluster
    }

    fn describe(&self, app: &AppId) -> String {
        format!("Secret {}/{}", app.namespace, name(app, Slot::Record))
    }

    fn server(&self) -> Option<String> {
        Some(self.api.server.clone())
    }

    async fn readiness(&self, app: &AppId) -> Result<Readiness, Fault> {
        let namespace = match self.api.find(&Call::get(format!("/api/v1/namespaces/{}", app.namespace))).await {
            // Whoever may read its Secrets and not the namespace itself was given one that exists.
            Err(error) if error.code() == Some(403) => return Ok(Readiness::Ready),
            found => found?.map(|reply| Held::parse(&reply.body)).transpose().map_err(ApiError::from)?,
        };
        Ok(if namespace.is_some_and(|it| !it.is_terminating()) { Readiness::Ready } else { Readiness::NoNamespace })
    }

    async fn read(&self, app: &AppId, slot: Slot) -> Result<Option<Stored>, Fault> {
        for _ in 0..READS {
            let Some(reply) = self.get(app, name(app, slot)).await? else { return Ok(None) };
            let head = Held::parse(&reply.body).map_err(ApiError::from)?;
            let Some(bytes) = self.join_parts(app, &head.value).await? else { continue };
            let written: Option<Timestamp> = head.entries.iter().filter_map(|entry| entry.time).max();
            let age = reply.date().zip(written).and_then(|(now, written)| now.duration_since(written).try_into().ok());
            return Ok(Some(Stored { bytes, version: head.metadata("resourceVersion").into(), age }));
        }
        Err(self.broken(app, "lists parts that do not exist"))
    }

    async fn version(&self, app: &AppId, slot: Slot) -> Result<Option<String>, Fault> {
        let found = self.api.find(&Call::get(path(app, &name(app, slot))).accept(METADATA).urgent()).await?;
        Ok(found.map(|reply| reply.parse()).transpose()?.as_ref().map(version_of))
    }

    async fn write(
        &self,
        app: &AppId,
        slot: Slot,
        bytes: &[u8],
        expected: Option<&str>,
    ) -> Result<Option<String>, Fault> {
        let (first, rest) = bytes.split_at(bytes.len().min(PART_SIZE));
        let parts = self.write_parts(app, rest, expected).await?;
        let is_split = slot == Slot::Record && self.has_parts.load(Ordering::Relaxed);
        // Parts that stay behind go with the next write.
        let mut outdated = if is_split { self.existing_parts(app).await.unwrap_or_default() } else { Vec::new() };
        outdated.retain(|name| !parts.contains(name));
        let name = name(app, slot);
        let mut head = secret(app, &name, if slot == Slot::Record { RECORD_LABEL } else { LOCK_LABEL }, first);
        if !parts.is_empty() {
            head["metadata"]["annotations"] = json!({PARTS: parts.join(",")});
        }
        head["metadata"]["resourceVersion"] = expected.into();
        let (method, path) = if expected.is_some() {
            (Method::PUT, path(app, &name))
        } else {
            (Method::POST, collection(&app.namespace))
        };
        let Some(written) = self.send(method, path, head).await? else { return Ok(None) };
        let version = version_of(&written);
        // A write that changed nothing has shut no other run out.
        if Some(&*version) != expected {
            _ = self.remove_parts(app, &outdated).await;
        }
        Ok(Some(version))
    }

    async fn remove(&self, app: &AppId, slot: Slot, expected: &str) -> Result<bool, Fault> {
        let parts = if slot == Slot::Record { self.existing_parts(app).await? } else { Vec::new() };
        match self.delete(app, &name(app, slot), &json!({"preconditions": {"resourceVersion": expected}})).await {
            Err(error) if error.code() == Some(409) => return Ok(false),
            deleted => deleted?,
        }
        self.remove_parts(app, &parts).await?;
        Ok(true)
    }

    async fn apps(&self, namespace: Option<&str>) -> Result<Vec<AppId>, Fault> {
        let list = Call::get(namespace.map_or("/api/v1/secrets".into(), collection))
            .metadata_only()
            .query("labelSelector", RECORD_LABEL);
        let records = self.api.list_values(list).await?;
        let app = |record: &Value| {
            AppId::new(record["metadata"]["namespace"].as_str()?, record["metadata"]["labels"][RECORD_LABEL].as_str()?)
                .ok()
        };
        Ok(records.iter().filter_map(app).collect())
    }
}
