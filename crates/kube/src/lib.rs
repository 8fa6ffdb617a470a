//! The Kubernetes target and the Secret record store.
//!
//! Users' objects stay JSON throughout, since typed structs would drop the fields that they do not know.

mod client;
mod cluster;
mod compare;
mod contents;
mod dependents;
mod gates;
mod kubeconfig;
mod losses;
mod managers;
mod mark;
mod observe;
mod ready;
mod remove;
mod shared;
mod store;
mod target;
mod usage;
mod workloads;
mod write;

pub use cluster::Cluster;
pub use kubeconfig::{KubeSettings, default_namespace};
pub use ready::health;
pub use shared::SharedCluster;
