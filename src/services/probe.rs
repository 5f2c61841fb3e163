//! Asks whether something answers at a port or a URL.

use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use reqwest::{Url, redirect};

use crate::model::text;
use crate::process::secrets;

/// The timeout is long, because a development server may compile a page when it is first asked for it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Sends one GET to `url`, and succeeds on any status below 500. It uses no proxy and follows no redirect. The error
/// is a clause, such as `it answered 502`.
pub async fn answers(url: &str) -> Result<(), String> {
    let url = parse(url).ok_or("it is no http or https URL")?;
    let client = client(&url).map_err(cause)?;
    let reply = client.get(url).send().await.map_err(cause)?;
    match reply.status().as_u16() {
        ..500 => Ok(()),
        status => Err(format!("it answered {status}")),
    }
}

fn client(url: &Url) -> reqwest::Result<reqwest::Client> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
    let provider = rustls::crypto::ring::default_provider();
    // Installing fails only when a provider is installed already, and that provider will do.
    let _ = provider.install_default();
    let builder =
        reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none()).timeout(REQUEST_TIMEOUT);
    let builder = match url.scheme() {
        // A development server signs its own certificate.
        "https" if is_loopback(url) => builder.tls_danger_accept_invalid_certs(true),
        "https" => builder,
        // Load no certificates, so that plain HTTP works on a machine that has none.
        _ => builder.tls_certs_only([]),
    };
    builder.build()
}

/// Returns the root cause of a failed request as a clause, with secrets masked.
fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("it sent no answer within {} s", REQUEST_TIMEOUT.as_secs());
    }
    // The URL may hold a password.
    let error = error.without_url();
    let mut root: &dyn Error = &error;
    while let Some(source) = root.source() {
        root = source;
    }
    text::line(&secrets::mask(&root.to_string()), 200)
}

/// Parses an http or https URL.
pub(super) fn parse(url: &str) -> Option<Url> {
    Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Returns the loopback address at which the port takes connections. A server that binds `localhost` may get the IPv4
/// or the IPv6 address, so both are tried.
pub(super) fn listener(port: u16) -> Option<SocketAddr> {
    let addresses: [SocketAddr; 2] = [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    addresses.into_iter().find(takes_connections)
}

fn takes_connections(address: &SocketAddr) -> bool {
    let Ok(stream) = TcpStream::connect_timeout(address, Duration::from_millis(500)) else { return false };
    // A socket that happens to get this very port as its own connects to itself, though nothing listens.
    stream.local_addr().ok() != Some(*address)
}

#[cfg(test)]
mod tests {
    use wiremock::matchers::path;
    use wiremock::{Mock, MockServer, ResponseTemplate};

    use super::*;

    #[test]
    fn loopback_is_told_by_the_host_alone() {
        let is_local = |url| parse(url).is_some_and(|url| is_loopback(&url));
        for url in ["http://localhost:3000/x", "https://127.0.0.1", "http://[::1]:80", "http://LOCALHOST"] {
            assert!(is_local(url), "{url}");
        }
        for url in
            ["http://localhost.example", "http://localhost@a.example", "ftp://localhost", "localhost:80"]
        {
            assert!(!is_local(url), "{url}");
        }
    }

    #[tokio::test]
    async fn any_status_below_500_is_an_answer_and_no_redirect_is_followed() {
        let server = MockServer::start().await;
        for status in [302, 503] {
            let reply = ResponseTemplate::new(status).insert_header("location", "/503");
            Mock::given(path(format!("/{status}"))).respond_with(reply).mount(&server).await;
        }
        let ask = async |path: &str| answers(&format!("{}/{path}", server.uri())).await;
        assert_eq!([ask("302").await, ask("missing").await], [Ok(()), Ok(())]);
        assert_eq!(ask("503").await, Err("it answered 503".into()));
        assert!(answers("no url").await.is_err());
        assert!(client(&parse("https://localhost").unwrap()).is_ok());
    }
}
