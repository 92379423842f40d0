//! Accepts connections, with or without TLS, and drops those that stall.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::write_timeout::WriteTimeout;
use crate::config::ServerSettings;
use crate::model::{Error, Result};
use crate::profile::read_text;

/// For the TLS handshake and for a request's headers; an idle connection also ends after it.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const WAITING_CONNECTIONS: u32 = 4_096;

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    pub address: SocketAddr,
}

impl Listener {
    pub async fn bind(address: SocketAddr, settings: &ServerSettings) -> Result<Self> {
        let tls = settings
            .tls
            .as_ref()
            .map(|(chain, key)| acceptor(chain, key))
            .transpose()?;
        let listen = || {
            let socket = if address.is_ipv4() {
                TcpSocket::new_v4()
            } else {
                TcpSocket::new_v6()
            }?;
            socket.set_reuseaddr(crate::platform::process::REUSE_ADDRESS)?;
            socket.bind(address)?;
            let socket = socket.listen(WAITING_CONNECTIONS)?;
            Ok(Self {
                address: socket.local_addr()?,
                socket,
                tls,
            })
        };
        listen().map_err(|error: std::io::Error| {
            Error::setup(format!(
                "Cannot listen on {address}: {error}. Give --http another address or port."
            ))
        })
    }

    /// Accepts until `stop`, then gives the connections that are still finishing a request.
    pub async fn run(self, router: Router, stop: impl Future<Output = ()>) -> TaskTracker {
        let (connections, stopping) = (TaskTracker::new(), CancellationToken::new());
        let accept = async {
            loop {
                let Ok((stream, peer)) = self.socket.accept().await else {
                    // Out of file handles, most likely: others will close.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let _ = stream.set_nodelay(true);
                let stream = WriteTimeout::new(stream);
                let (tls, router, stopping) = (self.tls.clone(), router.clone(), stopping.clone());
                connections.spawn(async move {
                    match tls {
                        None => serve_connection(stream, peer, router, stopping).await,
                        Some(tls) => {
                            if let Ok(Ok(stream)) =
                                timeout(HEADER_TIMEOUT, tls.accept(stream)).await
                            {
                                serve_connection(stream, peer, router, stopping).await;
                            }
                        }
                    }
                });
            }
        };
        tokio::select! {
            () = accept => {}
            () = stop => {}
        }
        stopping.cancel();
        connections.close();
        connections
    }
}

async fn serve_connection<S>(
    stream: S,
    peer: SocketAddr,
    router: Router,
    stopping: CancellationToken,
) where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let router = TowerToHyperService::new(router);
    let service = hyper::service::service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        hyper::service::Service::call(&router, request)
    });
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT);
    let mut connection = std::pin::pin!(
        builder
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
    );
    if stopping
        .run_until_cancelled(connection.as_mut())
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

fn acceptor(chain_file: &Path, key_file: &Path) -> Result<TlsAcceptor> {
    let not_pem = |file: &Path, what| {
        Error::setup(format!("{} holds no {what} in PEM form.", file.display()))
    };
    let chain: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(read_text(chain_file)?.as_bytes()).collect();
    let chain = chain
        .ok()
        .filter(|chain| !chain.is_empty())
        .ok_or_else(|| not_pem(chain_file, "certificate"))?;
    let key = PrivateKeyDer::from_pem_slice(read_text(key_file)?.as_bytes())
        .map_err(|_| not_pem(key_file, "unencrypted private key"))?;
    let config = rustls::ServerConfig::builder_with_provider(crate::platform::tls::provider())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
    let config = config.map_err(|error| {
        Error::setup(format!("--tls-key does not go with --tls-cert: {error}."))
    })?;
    Ok(Arc::new(config).into())
}
