//! Reading the kubeconfig as kubectl does.

use std::path::PathBuf;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use kube::Config;
use kube::config::{AuthInfo, Cluster, Context, Kubeconfig, KubeconfigError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject as _;
use tower::BoxError;

use crate::client::proxy;

/// Which cluster to use.
#[derive(Clone, Debug, Default)]
pub struct KubeSettings {
    /// In place of `KUBECONFIG` and `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    /// In place of the current context.
    pub context: Option<String>,
}

/// The context's namespace, or else the pod's own, or `default`. It only reads files.
pub fn default_namespace(settings: &KubeSettings) -> String {
    let is_set = |name: &String| !name.is_empty();
    let of_context = read(settings).ok().flatten().and_then(|kubeconfig| {
        context(&kubeconfig, settings.context.as_ref().or(kubeconfig.current_context.as_ref())?)?.namespace.clone()
    });
    let of_pod = || {
        let mounted = Config::incluster().ok()?.default_namespace;
        Some(std::env::var("POD_NAMESPACE").ok().filter(is_set).unwrap_or(mounted))
    };
    of_context.filter(is_set).or_else(of_pod).unwrap_or_else(|| "default".into())
}

/// A file named by the option must exist, and those in `KUBECONFIG` need not.
pub(crate) fn read(settings: &KubeSettings) -> Result<Option<Kubeconfig>, KubeconfigError> {
    let read_one = |path| {
        let mut file = Kubeconfig::read_from(path)?;
        // kubectl writes an empty one for none, which must not hide a later file's.
        file.current_context.take_if(|name| name.is_empty());
        Ok(file)
    };
    if let Some(path) = &settings.kubeconfig {
        return read_one(path).map(Some);
    }
    let paths: Vec<_> = match std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => std::env::split_paths(&paths).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    let mut files = paths.iter().filter(|path| path.exists()).map(read_one);
    files.next().map(|first| files.try_fold(first?, |merged, next| merged.merge(next?))).transpose()
}

fn context<'k>(kubeconfig: &'k Kubeconfig, name: &str) -> Option<&'k Context> {
    kubeconfig.contexts.iter().find(|it| it.name == name)?.context.as_ref()
}

/// The connection of one context. kube-rs's own loader fails on values of `NO_PROXY` that kubectl accepts.
pub(crate) fn connection(kubeconfig: &Kubeconfig, name: &str) -> Result<Config, BoxError> {
    let context = context(kubeconfig, name).ok_or_else(|| KubeconfigError::LoadContext(name.into()))?;
    let cluster = kubeconfig.clusters.iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster.as_ref());
    let cluster = cluster.ok_or_else(|| KubeconfigError::LoadClusterOfContext(context.cluster.clone()))?;
    let user = kubeconfig.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());
    let server = cluster.server.as_ref().ok_or(KubeconfigError::MissingClusterUrl)?;

    let mut config = Config::new(server.parse().map_err(KubeconfigError::ParseClusterUrl)?);
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), |it| std::env::var(it).ok())
        .map_err(|fault| fault.message)?;
    config.root_cert = authorities(cluster).map_err(|error| format!("its certificate authority: {error}"))?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    config.disable_compression = cluster.disable_compression == Some(true);
    config.auth_info = credentials(user.and_then(|it| it.auth_info.clone()).unwrap_or_default(), cluster)?;
    Ok(config)
}

fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, BoxError> {
    let pem = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => STANDARD.decode(data)?,
        (None, Some(path)) => std::fs::read(path).map_err(|error| format!("{path}: {error}"))?,
        (None, None) => return Ok(None),
    };
    Ok(Some(CertificateDer::pem_slice_iter(&pem).map(|der| der.map(|der| der.to_vec())).collect::<Result<_, _>>()?))
}

fn credentials(mut user: AuthInfo, cluster: &Cluster) -> Result<AuthInfo, KubeconfigError> {
    if let Some(plugin) = user.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(cluster.try_into()?);
    }
    Ok(user)
}
