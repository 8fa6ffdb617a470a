//! A Pod whose image is changed in place stays ready, on its old container, until the kubelet has stopped that.
//!
//! The Pod alone does not show it, since a node may report an image by any of its tags.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trueup_core::{Digest, DigestKey, Health};

/// The lists of a Pod's spec, each with the list that reports on it.
const LISTS: [(&str, &str); 2] = [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")];

/// The containers that were running when a write gave them another image.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OldContainers(Vec<Container>);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Container {
    id: Digest,
    /// The image that the spec named when it started.
    image: Digest,
}

impl OldContainers {
    /// Those after a write, from the Pod before it and after it.
    pub(crate) fn after_write(&self, before: &Value, after: &Value) -> Self {
        let left = statuses(after).filter_map(|(list, status)| {
            let now = Container::of(before, list, status);
            let known = self.0.iter().copied().find(|known| known.id == now.id);
            known.or_else(|| now.name_in(after).map(|_| now))
        });
        Self(left.collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The Pod's `health`, unless one of these still runs and the spec names another image.
    pub(crate) fn hold_back(&self, pod: &Value, health: Health) -> Health {
        let name = self.0.iter().find_map(|old| old.name_in(pod)).filter(|_| health == Health::Ready);
        name.map_or(health, |name| Health::Pending(format!("its container {name} still runs the old image")))
    }
}

impl Container {
    fn name_in(self, pod: &Value) -> Option<&str> {
        let is_outdated = |now: Self| now.id == self.id && now.image != self.image;
        suspects(pod).find(|(list, status)| is_outdated(Self::of(pod, list, status)))?.1["name"].as_str()
    }

    fn of(pod: &Value, list: &str, status: &Value) -> Self {
        Self {
            id: DigestKey::PUBLIC.hasher().value(&status["name"]).value(&status["containerID"]).finish(),
            image: DigestKey::PUBLIC.hasher().text(declared(pod, list, status).unwrap_or_default()).finish(),
        }
    }
}

/// The status of each container, with its list in the spec.
fn statuses(pod: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    LISTS.into_iter().flat_map(|(list, statuses)| {
        pod["status"][statuses].as_array().into_iter().flatten().map(move |status| (list, status))
    })
}

/// Those that run and report another image than the spec names.
fn suspects(pod: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    statuses(pod).filter(|(list, status)| {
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
