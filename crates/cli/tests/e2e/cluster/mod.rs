//! Planning, applying and pruning Kubernetes objects exactly.

mod connecting;
mod corpus;
mod drift;
mod exactness;
mod kinds;
mod neighbours;
mod pruning;
mod random_edits;
mod record;
mod secrets;
