//! What a manifest says about other objects, noted while it is parsed so that linking need not parse it again.

use serde_json::Value;

use crate::pods::{self, Mention};
use crate::{FieldPath, ObjectId};

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

#[derive(Clone, Default)]
pub(super) struct Clues {
    pub(super) mentions: Vec<Mention>,
    /// Objects that it names with a kind or namespace of their own.
    pub(super) prerequisites: Vec<(FieldPath, ObjectId)>,
    /// It is a Secret that holds a ServiceAccount's token.
    pub(super) is_token: bool,
    /// The ServiceAccounts that it gives permissions to.
    pub(super) grantees: Vec<ObjectId>,
    /// The ServiceAccount of its pods, if it has any.
    pub(super) runs_as: Option<ObjectId>,
}

impl Clues {
    pub(super) fn of(id: &ObjectId, body: &Value) -> Self {
        let subjects = body["subjects"].as_array().filter(|_| id.group == RBAC).into_iter().flatten();
        let grantee = |subject: &Value| {
            account(
                subject["namespace"].as_str().unwrap_or(&id.namespace),
                subject["name"].as_str().unwrap_or_default(),
            )
        };
        let template = pods::template_path(id, body).and_then(|path| path.get(body));
        let runs_as = template.map(|template| template["spec"]["serviceAccountName"].as_str().unwrap_or("default"));
        Self {
            mentions: pods::mentions(id, body),
            prerequisites: prerequisites(id, body),
            is_token: token_account(id, body).is_some(),
            grantees: subjects.filter(|subject| subject["kind"] == "ServiceAccount").map(grantee).collect(),
            runs_as: runs_as.map(|name| account(&id.namespace, name)),
        }
    }
}

/// Whether the object puts an admission webhook or policy in force.
pub(super) fn is_guard(id: &ObjectId) -> bool {
    id.group == ADMISSION && (id.kind.ends_with("WebhookConfiguration") || id.kind.ends_with("PolicyBinding"))
}

/// The group and kind that a CRD defines.
pub(super) fn defined_by(id: &ObjectId, body: &Value) -> Option<(String, String)> {
    let spec = body.get("spec").filter(|_| id.is_crd())?;
    Some((spec["group"].as_str()?.into(), spec["names"]["kind"].as_str()?.into()))
}

fn account(namespace: &str, name: &str) -> ObjectId {
    ObjectId::new("", "ServiceAccount", namespace, name)
}

fn prerequisites(id: &ObjectId, body: &Value) -> Vec<(FieldPath, ObjectId)> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let services = |pattern: &str| {
        let service = |at: &Value| ObjectId::new("", "Service", &text(&at["namespace"]), &text(&at["name"]));
        FieldPath::of(pattern).expand(body).into_iter().map(|(path, at)| (path.key("name"), service(at))).collect()
    };
    if id.group == RBAC {
        let role = &body["roleRef"];
        vec![(
            FieldPath::of("roleRef.name"),
            ObjectId::new(RBAC, &text(&role["kind"]), &id.namespace, &text(&role["name"])),
        )]
    } else if is_guard(id) {
        services("webhooks.*.clientConfig.service")
    } else if id.is("apiregistration.k8s.io", "APIService") {
        services("spec.service")
    } else {
        token_account(id, body).into_iter().collect()
    }
}

fn token_account(id: &ObjectId, body: &Value) -> Option<(FieldPath, ObjectId)> {
    const KEY: &str = "kubernetes.io/service-account.name";
    let name = body["metadata"]["annotations"][KEY].as_str().filter(|_| id.is_secret())?;
    Some((FieldPath::annotation(KEY), account(&id.namespace, name)))
}
