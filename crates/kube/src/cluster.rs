//! Connecting to a cluster as kubectl would.

use std::sync::Arc;
use std::time::Duration;

use kube::Config;
use tower::BoxError;
use trueup_core::Fault;
use trueup_engine::{Store, Target, Unavailable};

use crate::client::{Api, Kinds, proxy, transport};
use crate::kubeconfig::{KubeSettings, connection, read};
use crate::store::SecretStore;
use crate::target::KubeTarget;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// A client for one cluster. No request has been sent yet.
pub struct Cluster {
    pub(crate) target: Arc<KubeTarget>,
    store: Arc<SecretStore>,
    pub(crate) impersonates: bool,
}

impl Cluster {
    /// Reads the kubeconfig, or else the pod's own service account.
    pub async fn connect(settings: &KubeSettings) -> Result<Self, Unavailable> {
        let broken = |error: BoxError| Unavailable::Broken(Fault::new(format!("cannot use the kubeconfig: {error}")));
        let Some(kubeconfig) = read(settings)
            .map_err(|error| broken(error.into()))?
            .filter(|it| !it.contexts.is_empty() || settings.context.is_some())
        else {
            let missing = Fault::new("no kubeconfig was found").hint("set KUBECONFIG, or pass --kubeconfig");
            return Self::with_config(
                Config::incluster().map_err(|_| Unavailable::NotConfigured(missing))?,
                "in-cluster",
            );
        };
        let names: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
        let choose = format!("pass --context with one of: {}", names.join(", "));
        let Some(context) =
            settings.context.clone().or(kubeconfig.current_context.clone()).filter(|name| !name.is_empty())
        else {
            return Err(Unavailable::NotConfigured(Fault::new("the kubeconfig has no current context").hint(choose)));
        };
        if !names.contains(&context) {
            return Err(Unavailable::Broken(
                Fault::new(format!("the kubeconfig has no context {context}")).hint(choose),
            ));
        }
        Self::with_config(connection(&kubeconfig, &context).map_err(broken)?, &format!("context {context}"))
    }

    /// Uses settings that are already made. `origin` says where they are from, for the user to see.
    pub fn with_config(mut config: Config, origin: &str) -> Result<Self, Unavailable> {
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        // `Api` retries, with a deadline and a check of the lock before each write.
        config.default_retry = false;
        // Compressing costs the server more time than a local connection saves.
        config.disable_compression |= proxy::is_loopback(&config.cluster_url);
        let server =
            config.cluster_url.authority().map(|at| at.as_str().rsplit('@').next().unwrap_or_default().to_owned());
        let impersonates = config.auth_info.impersonate.is_some();
        let plugin = config
            .auth_info
            .exec
            .as_ref()
            .filter(|_| config.auth_info.token_file.is_none())
            .and_then(|exec| exec.command.clone());
        let client = transport::client(config).map_err(|error| {
            let hint = plugin.map(|it| {
                format!("the kubeconfig gets its credentials from {it}: check that it is installed and logged in")
            });
            Unavailable::Broken(Fault {
                hint,
                ..Fault::new(format!("cannot set up the connection to the cluster: {error}"))
            })
        })?;
        let api = Arc::new(Api::new(client, server.unwrap_or_default()));
        Ok(Self { impersonates, ..Self::over(Kinds::new(Arc::clone(&api)), api, origin) })
    }

    pub(crate) fn over(kinds: Kinds, api: Arc<Api>, origin: &str) -> Self {
        let target = Arc::new(KubeTarget::new(Arc::clone(&api), kinds, origin));
        Self { target, store: Arc::new(SecretStore::new(api)), impersonates: false }
    }

    /// The target for this cluster's objects.
    pub fn target(&self) -> Arc<dyn Target> {
        self.target.clone()
    }

    /// The store for records in this cluster.
    pub fn store(&self) -> Arc<dyn Store> {
        self.store.clone()
    }
}
