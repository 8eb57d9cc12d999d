//! Browser sessions: the first-start link, and single sign-on against a real OpenID provider.

use std::collections::BTreeMap;
use std::process::Command;

use harness::{Process, Reply, Server, eventually, free_port, http_client, tools};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::json;

/// Keeps cookies, and follows redirects only when asked.
struct Browser {
    http: reqwest::Client,
    cookies: BTreeMap<String, String>,
}

impl Browser {
    fn new() -> Self {
        Self { http: http_client().build().unwrap(), cookies: BTreeMap::new() }
    }

    fn request(&self, method: Method, url: &str) -> RequestBuilder {
        let cookies: Vec<_> =
            self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        self.http.request(method, url).header("cookie", cookies.join("; "))
    }

    async fn send(&mut self, request: RequestBuilder) -> Response {
        let response = request.send().await.unwrap();
        for line in response.headers().get_all("set-cookie") {
            let line = line.to_str().unwrap();
            assert!(line.to_lowercase().contains("httponly"), "{line}");
            let (name, value) = line.split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        response
    }

    async fn get(&self, url: &str) -> Reply {
        Reply::of(self.request(Method::GET, url)).await
    }

    /// Fills in the provider's forms, and returns the address that it sends us back to.
    async fn visit_provider(&mut self, start: &str, account: &str) -> String {
        let mut prompts = ["login", "consent"].into_iter();
        let mut response = self.send(self.request(Method::GET, start)).await;
        loop {
            let here = response.url().clone();
            let request = match response
                .headers()
                .get("location")
                .map(|to| here.join(to.to_str().unwrap()).unwrap())
            {
                Some(to) if to.path() == "/auth/callback" => return to.into(),
                Some(to) => self.request(Method::GET, to.as_str()),
                None => {
                    assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
                    let form = [
                        ("prompt", prompts.next().unwrap()),
                        ("login", account),
                        ("password", "any"),
                    ];
                    self.request(Method::POST, here.as_str()).form(&form)
                }
            };
            response = self.send(request).await;
        }
    }
}

#[tokio::test]
async fn the_first_start_prints_a_link_that_works_once_and_its_cookie_is_useless_to_other_sites() {
    let mut server = Server::builder().embedded().start().await;
    let link_in = |output: String| {
        output.split_whitespace().find(|word| word.contains("/signin?")).map(str::to_owned)
    };
    let link = eventually("the link", async || link_in(server.process.output())).await;
    let mut browser = Browser::new();
    browser.send(browser.request(Method::GET, &link)).await;
    assert_eq!(browser.get(&link).await.status, 401);
    let page =
        browser.send(browser.request(Method::GET, &link).header("accept", "text/html")).await;
    assert_eq!(page.headers()["location"], "/?signin=used");

    let (clusters, session) =
        (format!("{}/api/clusters", server.api.url), format!("{}/api/session", server.api.url));
    let create = || browser.request(Method::POST, &clusters).body(r#"{"id": "east"}"#);
    assert_eq!(Reply::of(create()).await.status, 403);
    assert_eq!(Reply::of(create().header("x-fleetwatch-request", "1")).await.status, 201);
    let upgrade = |origin| {
        browser
            .request(Method::GET, &session)
            .header("upgrade", "websocket")
            .header("origin", origin)
    };
    assert_eq!(Reply::of(upgrade("http://elsewhere.example")).await.status, 403);
    assert_eq!(Reply::of(upgrade(&server.api.url)).await.status, 200);

    // The reply's cookie is ignored here, as by someone who had stolen the old one.
    assert_eq!(
        Reply::of(browser.request(Method::DELETE, &session).header("x-fleetwatch-request", "1"))
            .await
            .status,
        204
    );
    assert_eq!(browser.get(&session).await.status, 401);

    let paste = browser.request(Method::POST, &session).json(&json!({"token": server.api.token}));
    assert_eq!(Reply::of(paste.try_clone().unwrap()).await.status, 403);
    browser.send(paste.header("x-fleetwatch-request", "1")).await;
    assert_eq!(browser.get(&session).await.json()["role"], "admin");
    Reply::of(browser.request(Method::DELETE, &session).header("x-fleetwatch-request", "1"))
        .await
        .json();
    assert_eq!(
        browser.get(&session).await.status,
        401,
        "the pasted token's cookie outlived the sign-out"
    );

    let issued = server.api.post("/api/tokens", json!({"kind": "api", "role": "viewer"})).await;
    let paste = browser.request(Method::POST, &session).json(&json!({"token": issued["token"]}));
    browser.send(paste.header("x-fleetwatch-request", "1")).await;
    assert_eq!(browser.get(&session).await.json()["role"], "viewer");
    server.cli(&["token", "revoke", issued["id"].as_str().unwrap()]);
    assert_eq!(browser.get(&session).await.status, 401, "a session outlived its token");

    server.restart().await;
    assert!(server.process.stop().await.success());
    assert_eq!(server.process.output().matches("/signin?").count(), 1, "a restart prints no link");
}

#[tokio::test]
async fn the_link_stays_out_of_a_pods_log() {
    let server = Server::builder().env("KUBERNETES_SERVICE_HOST", "10.0.0.1").start().await;
    harness::until("the hint", async || server.process.output().contains("token link")).await;
    assert!(!server.process.output().contains("/signin?"));
}

#[tokio::test]
async fn single_sign_on_gives_each_person_the_role_of_their_groups() {
    let (port, secret) = (free_port().to_string(), "s3cret: with+odd%characters");
    let issuer = format!("http://127.0.0.1:{port}");
    let server = Server::builder()
        .args(["--oidc-issuer", &issuer, "--oidc-client-id=fleetwatch", "--oidc-role=sre=operator"])
        .args(["--oidc-role=acme-ml=viewer:acme;zenith-ml=viewer:zenith"])
        .env("FLEETWATCH_OIDC_CLIENT_SECRET", secret)
        .start()
        .await;
    server.register("east", "acme", "192.0.2.1").await;
    let url = &server.api.url;
    let mut provider = Process::spawn(
        Command::new("node")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/clients/oidc_provider.mjs"))
            .arg(tools::oidc_modules())
            .args([&port, &format!("{url}/auth/callback"), secret]),
    );
    provider.ready_at(&format!("{issuer}/.well-known/openid-configuration")).await;

    for (account, next, returns_to, role, customer) in [
        ("sre+acme-ml", "/incidents/7", "/incidents/7", "operator", None),
        ("acme-ml", "@elsewhere.example", "/", "viewer", Some("acme")),
    ] {
        let mut browser = Browser::new();
        let callback =
            browser.visit_provider(&format!("{url}/auth/login?next={next}"), account).await;
        assert_eq!(
            Browser::new().get(&callback).await.status,
            403,
            "another browser finished the sign-in"
        );
        let signed_in = browser.send(browser.request(Method::GET, &callback)).await;
        assert_eq!(signed_in.headers()["location"], format!("{url}{returns_to}"));
        let session = browser.get(&format!("{url}/api/session")).await.json();
        assert_eq!(
            session,
            json!({"name": format!("{account}@example.com"), "role": role, "customer": customer})
        );
    }
    for (account, cause) in
        [("sales", r#"has \"sales"#), ("acme-ml+zenith-ml", "several customers")]
    {
        let mut browser = Browser::new();
        let callback = browser.visit_provider(&format!("{url}/auth/login"), account).await;
        let refusal = browser.get(&callback).await;
        assert!(refusal.status == 403 && refusal.text.contains(cause), "{refusal:?}");
    }

    let status_of_acme = async || {
        let mut browser = Browser::new();
        let callback = browser.visit_provider(&format!("{url}/auth/login"), "acme-ml").await;
        browser.get(&callback).await.status
    };
    let offboard = async |days: u8| {
        server.api.post("/api/offboardings", json!({"customer": "acme", "grace_days": days})).await
            ["id"]
            .to_string()
    };
    let first = offboard(30).await;
    assert_eq!(status_of_acme().await, 403);
    server.cli(&["offboard", "cancel", &first]);
    assert_eq!(status_of_acme().await, 303);
    let second = format!("/api/offboardings/{}", offboard(0).await);
    harness::until("the purge", async || server.api.get(&second).await["state"] == "purged").await;
    server.register("west", "acme", "192.0.2.2").await;
    assert_eq!(status_of_acme().await, 403);
}
