//! The HTTP stack under kube-rs's client.

use std::time::Instant;

use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue, Request};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::{Body, ConfigExt as _};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{self, kx_group};
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::token_file::TokenFile;

/// For each connection. It also bounds a reply's headers, which hold the server's warnings.
const BUFFER: usize = 128 * 1024;

pub(crate) fn client(mut config: Config) -> Result<kube::Client, BoxError> {
    let Some(mut file) = TokenFile::take(&mut config.auth_info)? else { return Ok(stack(config)?) };
    Ok(with_header(stack(config)?, AUTHORIZATION, move || file.header(Instant::now())))
}

/// A client that sends through `client`, with one more header.
pub(crate) fn with_header(
    client: kube::Client,
    name: HeaderName,
    mut value: impl FnMut() -> HeaderValue + Send + 'static,
) -> kube::Client {
    let namespace = client.default_namespace().to_owned();
    let service = tower::service_fn(move |mut request: Request<Body>| {
        request.headers_mut().insert(&name, value());
        let client = client.clone();
        async move { client.send(request).await }
    });
    kube::Client::new(service, namespace)
}

/// kube-rs's own stack cannot turn Nagle's algorithm off, which holds up each connection's first request by 40 ms.
fn stack(config: Config) -> kube::Result<kube::Client> {
    // rustls would offer P-384 first, which takes both ends a millisecond more for each connection.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, and is the provider that kube-rs uses")]
    let provider = CryptoProvider { kx_groups, ..ring::default_provider() };
    _ = provider.install_default();
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let mut connector = TimeoutConnector::new(config.rustls_https_connector_with_connector(tcp)?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    let mut http = Client::builder(TokioExecutor::new());
    http.pool_timer(TokioTimer::new()).http1_max_buf_size(BUFFER);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http.build(connector));
    Ok(kube::Client::new(service, config.default_namespace))
}
