//! One mock on loopback. The benchmarks use it too.

use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Respond};

/// Answers on a thread of its own until it is dropped.
pub struct Server(MockServer);

impl Server {
    pub fn start(respond: impl Respond + 'static) -> Self {
        block_on(async {
            // Not from wiremock's pool, where a late request could reach the next test.
            let server = MockServer::builder().start().await;
            Mock::given(any()).respond_with(respond).mount(&server).await;
            Self(server)
        })
    }

    pub fn url(&self) -> String {
        self.0.uri()
    }

    /// The body of every request so far.
    pub fn heard(&self) -> Vec<String> {
        let requests = block_on(self.0.received_requests()).unwrap();
        requests.iter().map(|request| String::from_utf8_lossy(&request.body).into()).collect()
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}
