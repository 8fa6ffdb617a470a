//! A Pod whose image is changed in place stays ready, on its old containers, until the kubelet has stopped them.

use serde_json::Value;

/// The lists of a Pod's spec, each with the list that reports on it.
const LISTS: [(&str, &str); 2] = [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")];

/// The running containers that a write has given another image.
#[derive(Clone, Default)]
pub(crate) struct Superseded(Vec<Container>);

#[derive(Clone, PartialEq)]
struct Container {
    name: String,
    id: Value,
    /// As the node names it, which may be by any of its tags. So it cannot be held against the spec.
    image: Value,
}

impl Superseded {
    /// From the Pod before the write, and the server's reply to it.
    pub(crate) fn between(before: &Value, after: &Value) -> Self {
        let is_superseded = |(list, container): &(&str, Container)| {
            let [old, new] = [before, after].map(|pod| image_of(&pod["spec"][list], &container.name));
            old != new && !new.zip(container.image.as_str()).is_some_and(|(new, running)| is_same_image(new, running))
        };
        Self(running(after).filter(is_superseded).map(|(_, container)| container).collect())
    }

    /// The name of one that `pod` still runs.
    pub(super) fn left_in(&self, pod: &Value) -> Option<String> {
        running(pod).find(|(_, container)| self.0.contains(container)).map(|(_, container)| container.name)
    }
}

fn running(pod: &Value) -> impl Iterator<Item = (&'static str, Container)> {
    LISTS.into_iter().flat_map(|(list, statuses)| {
        let statuses = pod["status"][statuses].as_array().into_iter().flatten();
        statuses.filter(|status| status["state"]["running"].is_object()).map(move |status| {
            let name = status["name"].as_str().unwrap_or_default().into();
            (list, Container { name, id: status["containerID"].clone(), image: status["image"].clone() })
        })
    })
}

fn image_of<'v>(containers: &'v Value, name: &str) -> Option<&'v str> {
    containers.as_array()?.iter().find(|container| container["name"] == name)?["image"].as_str()
}

/// A node fills in the default registry and tag.
fn is_same_image(declared: &str, running: &str) -> bool {
    let short = |image: &str| {
        let image = image.trim_start_matches("docker.io/").trim_start_matches("library/");
        image.trim_end_matches(":latest").to_owned()
    };
    short(declared) == short(running)
}
