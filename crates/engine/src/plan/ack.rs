//! ACK's annotations on a Namespace, which hold for the Lambda resources in it.

use trueup_core::ack::{NAMESPACE_DEFAULTS, OWNER_ACCOUNT};
use trueup_core::{Document, Fault, FieldPath, Problem};

/// These choose credentials or an endpoint, which a run has one of.
const UNSUPPORTED: [&str; 3] = [OWNER_ACCOUNT, "services.k8s.aws/team-id", "services.k8s.aws/endpoint-url"];

/// Copies the defaults to the `resources`, so that the record has them even once the Namespace is gone.
pub(super) fn hand_down(cluster: &[Document], resources: &mut [Document], default_namespace: &str) -> Vec<Problem> {
    let path = FieldPath::annotation;
    let mut problems = Vec::new();
    for namespace in cluster.iter().filter(|document| document.group().is_empty() && document.kind() == "Namespace") {
        let (name, body) = (&namespace.body.head().name, namespace.body.open());
        let given = |key: &str| path(key).get(&body).filter(|value| !value.is_null() && *value != "");
        let mut inside: Vec<_> =
            resources.iter_mut().filter(|it| *name == it.id(default_namespace).namespace).collect();
        for (default, own) in NAMESPACE_DEFAULTS.into_iter().filter_map(|(key, own)| Some((given(key)?, path(own)))) {
            for resource in inside.iter_mut().filter(|it| own.get(&it.body.open()).is_none()) {
                resource.body.edit(|body| own.set(body, default.clone()));
            }
        }
        for key in UNSUPPORTED.into_iter().filter(|key| !inside.is_empty() && given(key).is_some()) {
            let fault = Fault::new(format!("the annotation {key} is not supported for the Lambda resources in {name}"));
            let hint = "remove it and set AWS_PROFILE or AWS_ENDPOINT_URL, or leave them to ACK with --lambda cluster";
            problems.push(namespace.origin.problem(None, fault.at(path(key)).hint(hint)));
        }
    }
    problems
}
