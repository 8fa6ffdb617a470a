//! Talking to the API server.

mod api;
mod call;
mod discovery;
mod error;
mod kinds;
pub(crate) mod proxy;
mod resource;
mod token_file;
pub(crate) mod transport;

pub(crate) use api::{Api, Reply};
pub(crate) use call::Call;
pub(crate) use error::{ApiError, Cause, Status, unless_forbidden};
pub(crate) use kinds::{Discovered, Kinds, Served};
pub(crate) use resource::{Resource, defined};
