//! The manifest that a resource in the cluster stands for. What is added to it here never goes back to the cluster.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, ResourceExt as _};
use serde_json::{Value, json};
use trueup_core::ack::{ADOPTION_FIELDS, ADOPTION_POLICY, DELETION_POLICY, NAMESPACE_DEFAULTS, OWNER_ACCOUNT, REGION};
use trueup_core::{Document, Fault, FieldPath, LAMBDA_GROUP, Location, Origin, Packed};

use crate::resource::{Served, in_time};

/// Any other annotation of trueup's is for the app that put the resource in the cluster.
const OURS: [&str; 2] = ["trueup.dev/keep-versions", "trueup.dev/update"];

pub(super) struct Manifest<'a> {
    served: &'a Served,
    annotations: BTreeMap<String, String>,
    /// The account that ACK put the resource in, or would.
    account: Option<String>,
}

impl<'a> Manifest<'a> {
    pub(super) async fn read(served: &'a Served) -> Result<Self, Fault> {
        let namespace =
            in_time(Api::<Namespace>::all(served.context.cluster.client()).get(&served.id.namespace)).await?;
        let inherited = |name: &str| namespace.annotations().get(name).cloned();
        let mut annotations: BTreeMap<_, _> = NAMESPACE_DEFAULTS
            .iter()
            .filter_map(|(theirs, ours)| Some(((*ours).to_owned(), inherited(theirs)?)))
            .collect();
        let is_meant = |name: &str| name.starts_with("services.k8s.aws/") || OURS.contains(&name);
        annotations.extend(served.object.annotations().clone().into_iter().filter(|(name, _)| is_meant(name)));
        let known = |key: &str| served.status()["ackResourceMetadata"][key].as_str().map(String::from);
        // As with ACK, a resource stays in the region where it was made.
        annotations.extend(known("region").map(|region| (REGION.to_owned(), region)));
        Ok(Self { served, annotations, account: known("ownerAccountID").or_else(|| inherited(OWNER_ACCOUNT)) })
    }

    /// In another account the resource would look absent, and be made a second time.
    pub(super) fn check_account(&self, ours: &str) -> Result<(), Fault> {
        match self.account.as_deref().filter(|account| *account != ours) {
            None => Ok(()),
            Some(account) => {
                Err(Fault::new(format!("it belongs in AWS account {account}, and its namespace uses {ours}"))
                    .at(FieldPath::of("metadata"))
                    .hint("give the namespace a role in that account in --lambda-namespaces"))
            }
        }
    }

    pub(super) fn is_retained(&self) -> bool {
        self.annotations.get(DELETION_POLICY).is_some_and(|policy| policy == "retain")
    }

    /// Whether its status says that it exists in AWS.
    pub(super) fn was_made(&self) -> bool {
        self.served.status()["ackResourceMetadata"]["arn"].is_string()
    }

    /// Adopts what ACK made for this resource. For some kinds only the status says which that is.
    pub(super) fn take_over(&mut self) {
        let status = self.served.status();
        let fields = match self.served.id.kind.as_str() {
            "Version" => vec![("version", &status["version"])],
            "LayerVersion" => vec![("versionNumber", &status["versionNumber"])],
            "EventSourceMapping" => vec![("uuid", &status["uuid"])],
            "CodeSigningConfig" => vec![("arn", &status["ackResourceMetadata"]["arn"])],
            _ => Vec::new(),
        };
        let text = |value: &Value| value.as_str().map(String::from).or_else(|| Some(value.as_u64()?.to_string()));
        let fields: BTreeMap<_, _> = fields.into_iter().filter_map(|(key, value)| Some((key, text(value)?))).collect();
        self.annotations.entry(ADOPTION_POLICY.into()).or_insert_with(|| "adopt-or-create".into());
        if !fields.is_empty() {
            self.annotations.entry(ADOPTION_FIELDS.into()).or_insert_with(|| json!(fields).to_string());
        }
    }

    pub(super) fn document(&self) -> Document {
        let Served { id, object, .. } = self.served;
        let body = json!({
            "apiVersion": format!("{LAMBDA_GROUP}/v1alpha1"),
            "kind": id.kind,
            "metadata": {"name": id.name, "namespace": id.namespace, "annotations": self.annotations},
            "spec": object.data["spec"],
        });
        // A document with no place at all would pass for one out of the record, which is not checked again.
        let location = Location { file: "the cluster".into(), line: None };
        Document { body: Packed::of(&body), origin: Origin { location: Some(location), ..Origin::default() } }
    }
}
