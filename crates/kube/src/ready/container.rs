//! A Pod whose image is changed in place stays ready, on its old container, until the kubelet has stopped that.
//!
//! The Pod alone does not show it, since a node may report an image by any of its tags.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trueup_core::{Digest, DigestKey, Health};

/// The lists of a Pod's spec, each with the list that reports on it.
const LISTS: [(&str, &str); 2] = [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")];

/// A container that was running when a write gave it another image. Of several, one will do: they stop together.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct OldContainer(Digest);

impl OldContainer {
    /// From the Pod before the write, and the server's reply to it.
    pub(crate) fn left_by(before: &Value, after: &Value) -> Option<Self> {
        let mut suspects = suspects(after);
        let changed = suspects.find(|(list, status)| declared(before, list, status) != declared(after, list, status));
        changed.map(|(_, status)| Self::of(status))
    }

    /// The Pod's `health`, unless this container still runs.
    pub(crate) fn hold_back(self, pod: &Value, health: Health) -> Health {
        let running = suspects(pod).find(|(_, status)| health == Health::Ready && Self::of(status) == self);
        let name = running.and_then(|(_, status)| status["name"].as_str());
        name.map_or(health, |name| Health::Pending(format!("its container {name} still runs the old image")))
    }

    fn of(status: &Value) -> Self {
        Self(DigestKey::PUBLIC.hasher().value(&status["name"]).value(&status["containerID"]).finish())
    }
}

/// The status of each running container that reports another image than the spec names, with its list in the spec.
fn suspects(pod: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    let statuses = LISTS.into_iter().flat_map(|(list, statuses)| {
        pod["status"][statuses].as_array().into_iter().flatten().map(move |status| (list, status))
    });
    statuses.filter(|(list, status)| {
        status["state"]["running"].is_object()
            && declared(pod, list, status).map(short) != status["image"].as_str().map(short)
    })
}

fn declared<'p>(pod: &'p Value, list: &str, status: &Value) -> Option<&'p str> {
    pod["spec"][list].as_array()?.iter().find(|container| container["name"] == status["name"])?["image"].as_str()
}

/// A node fills in the default registry and tag.
fn short(image: &str) -> &str {
    image.trim_start_matches("docker.io/").trim_start_matches("library/").trim_end_matches(":latest")
}
