//! Asks whether something answers at a port or a URL.

use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use reqwest::{Url, redirect};

use crate::model::text;
use crate::process::secrets;

/// A development server may compile a page when it is first asked for it.
const PATIENCE: Duration = Duration::from_secs(10);

/// One GET, through no proxy and after no redirect. The error is a clause, such as `it answered 502`.
pub async fn answers(url: &str) -> Result<(), String> {
    let url = parse(url).ok_or("it is no http or https URL")?;
    let reply = client(&url).map_err(cause)?.get(url).send().await.map_err(cause)?;
    match reply.status().as_u16() {
        ..500 => Ok(()),
        status => Err(format!("it answered {status}")),
    }
}

fn client(url: &Url) -> reqwest::Result<reqwest::Client> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only when a provider is installed already, which is as good.
    let _ = provider.install_default();
    let builder = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none()).timeout(PATIENCE);
    match url.scheme() {
        // A development server signs its own certificate.
        "https" if is_loopback(url) => builder.tls_danger_accept_invalid_certs(true),
        "https" => builder,
        // Plain HTTP is to work on a machine without CA certificates.
        _ => builder.tls_certs_only([]),
    }
    .build()
}

fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("it sent no answer within {} s", PATIENCE.as_secs());
    }
    // The URL may hold a password.
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    text::line(&secrets::mask(&chain.last().map(ToString::to_string).unwrap_or_default()), 200)
}

pub(super) fn parse(url: &str) -> Option<Url> {
    Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Where the port takes connections. A server that binds `localhost` may get either address.
pub(super) fn listener(port: u16) -> Option<SocketAddr> {
    let addresses: [SocketAddr; 2] = [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    addresses.into_iter().find(|address| {
        // A socket that is given this very port as its own connects to itself.
        TcpStream::connect_timeout(address, Duration::from_millis(500))
            .is_ok_and(|stream| stream.local_addr().ok() != Some(*address))
    })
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
