//! One connection for many runs, each of which may act as another user.

use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use kube::api::ApiResource;
use trueup_core::Fault;

use crate::client::{Api, Discovered, Kinds, transport};
use crate::{Cluster, KubeSettings};

/// A cluster whose connections and discovery outlive a run.
pub struct SharedCluster {
    api: Arc<Api>,
    discovered: Arc<Discovered>,
}

impl SharedCluster {
    /// Connects as [`Cluster::connect`] does.
    pub async fn connect(settings: &KubeSettings) -> Result<Self, Fault> {
        let cluster = Cluster::connect(settings).await?;
        if cluster.impersonates {
            // The kubeconfig's header would replace each run's, and give every run the same rights.
            return Err(Fault::new("the kubeconfig impersonates a user").hint("remove `as` from its user"));
        }
        Ok(Self { api: Arc::clone(&cluster.target.api), discovered: Arc::default() })
    }

    /// A client with the connection's own rights.
    pub fn client(&self) -> kube::Client {
        self.api.client.clone()
    }

    /// A client with the rights of a service account, and no others.
    pub fn client_as(&self, namespace: &str, account: &str) -> Result<kube::Client, Fault> {
        let user = HeaderValue::try_from(format!("system:serviceaccount:{namespace}:{account}"))
            .map_err(|_| Fault::new(format!("{account:?} is not the name of a service account")))?;
        Ok(transport::with_header(self.client(), HeaderName::from_static("impersonate-user"), move || user.clone()))
    }

    /// The cluster for one run, every request of which goes through `client`.
    pub fn for_run(&self, client: kube::Client) -> Cluster {
        let api = Arc::new(Api::new(client, self.api.server.clone()));
        Cluster::over(Kinds::sharing(Arc::clone(&api), Arc::clone(&self.discovered)), api, "shared connection")
    }

    /// Has the next run read discovery anew.
    pub fn forget_discovery(&self) {
        self.discovered.forget();
    }

    /// Where a kind is served, if it is.
    pub async fn resource(&self, group: &str, kind: &str) -> Result<Option<ApiResource>, Fault> {
        let kinds = Kinds::sharing(Arc::clone(&self.api), Arc::clone(&self.discovered));
        kinds.load_for([(group, kind, "")]).await?;
        Ok(kinds.builtin(group, kind).map(|resource| resource.for_kube()))
    }
}
