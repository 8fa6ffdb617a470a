//! The pure heart of trueup: ids, field paths, diffs, policy, the graph and the planner.
//!
//! Nothing here does I/O, reads a clock or knows a Kubernetes or AWS client type.

pub mod ack;
mod assessment;
mod body;
pub mod diff;
mod digest;
mod document;
pub mod draft;
pub mod graph;
mod id;
pub mod kapp;
pub mod link;
pub mod path;
mod plan;
pub mod planner;
pub mod pods;
pub mod policy;
mod problem;
pub mod record;
pub mod reference;
pub mod secret;

pub use assessment::{Assessment, Drift, Extra, Health, Leaving, Live, Outputs, Owner, Replacement};
pub use body::{Body, Head, Packed};
pub use diff::{FieldChange, Shown, diff};
pub use digest::{BadDigest, Digest, DigestKey, Hasher};
pub use document::{Document, Lines, Origin, group_of};
pub use draft::{Draft, Gap, Resolved, Restart};
pub use id::{AppId, BadName, BadRef, IdParts, LAMBDA_GROUP, ObjectId, ObjectRef, Side};
pub use path::{FieldPath, Segment};
pub use plan::{Action, Change, Plan, Reason};
pub use policy::Policy;
pub use problem::{Fault, Location, Nature, Problem, Problems, root_cause};
pub use record::{Member, Prior, Record};
pub use secret::{Masks, Scrubber};

#[cfg(test)]
mod testing {
    use proptest::test_runner::{Config, RngSeed};

    pub(crate) fn seeded() -> Config {
        Config { rng_seed: RngSeed::Fixed(1), cases: 1024, failure_persistence: None, ..Config::default() }
    }
}
