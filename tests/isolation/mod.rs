//! No read crosses customers. Every operation of the OpenAPI document either has an entry in the table, or shows
//! that it refuses a customer's token.

mod seed;
mod table;

use harness::{ApiClient, Reply, Server, eventually, http_client, until};
use model::time::now_ms;
use reqwest::Method;
use serde_json::Value;

use self::seed::{Placeholders, seed};
use crate::logs::clients::{next_text, tail};

/// The customer who asks.
const OWN: &str = "acme";
/// The customer whose name must be in none of the answers.
const OTHER: &str = "rival";
const OWN_ADDRESS: &str = "127.0.0.1";
const OTHER_ADDRESS: &str = "127.0.0.2";

/// What a route shows to whom, with a request to try.
#[derive(Clone, Copy, Debug)]
pub enum Entry {
    /// It needs no token, answers with this status, and names no customer.
    Open(u16, &'static str),
    /// Any token will do. It answers with this status, and reads nothing of another customer's.
    NoData(u16, &'static str),
    /// It shows staff the other customer's name, and shows a customer only its own.
    Scoped(&'static str),
    /// As `Scoped`, but the answer holds no names, so the request must name whose data it wants.
    Nameless(&'static str),
    /// Its answer has a sum at this JSON pointer. Both customers add as much to it, so each must see half.
    Total(&'static str, &'static str),
    /// A request with this body. Aimed at the other customer's things, it does what it does for nobody's.
    Write(&'static str, &'static str),
}

impl Entry {
    fn request(self) -> (Method, &'static str) {
        let (Self::Open(_, text)
        | Self::NoData(_, text)
        | Self::Scoped(text)
        | Self::Nameless(text)
        | Self::Total(text, _)
        | Self::Write(text, _)) = self;
        match text.split_once(" /") {
            Some((method, _)) if !method.starts_with('/') => {
                (method.parse().unwrap(), &text[method.len() + 1..])
            }
            _ => (Method::GET, text),
        }
    }
}

struct Operation<'a> {
    method: Method,
    path: &'a str,
    description: &'a Value,
}

impl Operation<'_> {
    /// How many of its segments an example spells out, if the example fits it at all.
    fn fit(&self, method: &Method, example: &str) -> Option<usize> {
        let (ours, theirs) = (self.path.split('/'), example.split('?').next()?.split('/'));
        let fits = self.method == method
            && ours.clone().count() == theirs.clone().count()
            && ours.clone().zip(theirs).all(|(ours, theirs)| ours == theirs || ours.contains('{'));
        fits.then(|| ours.filter(|segment| !segment.contains('{')).count())
    }

    /// One handler can serve both GET and POST.
    fn has_handler_of(&self, other: &Self) -> bool {
        self.path == other.path
            && self.description["operationId"] == other.description["operationId"]
    }

    /// The example, and the example with each parameter that picks a cluster or a customer.
    fn variants(&self, example: &str) -> Vec<String> {
        let parameters = self.description["parameters"].as_array().into_iter().flatten();
        let names = parameters.filter(|one| one["in"] == "query").map(|one| &one["name"]);
        let separator = if example.contains('?') { '&' } else { '?' };
        let narrowed = names
            .filter_map(Value::as_str)
            .filter(|name| ["cluster", "customer"].contains(name))
            .filter(|name| !example.contains(&format!("{name}=$")))
            .map(|name| format!("{example}{separator}{name}=${name}"));
        [example.to_owned()].into_iter().chain(narrowed).collect()
    }

    /// Its path, with something in place of each parameter.
    fn any_path(&self) -> String {
        let segments = self.path.split('/').map(|one| if one.contains('{') { "1" } else { one });
        segments.collect::<Vec<_>>().join("/")
    }

    /// The answer of a websocket is its first message.
    async fn call(&self, api: &ApiClient, path: &str) -> Reply {
        if self.description["responses"]["101"].is_null() {
            return api.call(self.method.clone(), path, None).await;
        }
        let query = path.split_once("query=").unwrap().1;
        let text = next_text(&mut tail(api, &[("query", query)]).await.unwrap()).await.unwrap();
        Reply { status: 200, text }
    }
}

fn operations(document: &Value) -> Vec<Operation<'_>> {
    let paths = document["paths"].as_object().unwrap().iter();
    let all = paths.flat_map(|(path, item)| {
        item.as_object().unwrap().iter().map(move |(method, description)| Operation {
            method: method.to_uppercase().parse().unwrap(),
            path,
            description,
        })
    });
    all.collect()
}

/// The entries of each operation, in the operations' order.
fn entries_by_operation(operations: &[Operation], keep: fn(&str) -> bool) -> Vec<Vec<Entry>> {
    let mut entries = vec![Vec::new(); operations.len()];
    for &entry in table::ROUTES.iter().filter(|entry| keep(entry.request().1)) {
        let (method, example) = entry.request();
        let fitting = operations.iter().filter_map(|one| Some((one.fit(&method, example)?, one)));
        let (_, meant) = fitting
            .max_by_key(|(fit, _)| *fit)
            .unwrap_or_else(|| panic!("{entry:?} is not in the OpenAPI document"));
        for (operation, entries) in operations.iter().zip(&mut entries) {
            entries.extend(operation.has_handler_of(meant).then_some(entry));
        }
    }
    entries
}

async fn without_token(server: &Server, method: &Method, path: &str) -> Reply {
    let url = format!("{}{path}", server.api.url);
    Reply::of(http_client().build().unwrap().request(method.clone(), url)).await
}

/// The operations that have no entry, and yet do not refuse a customer's token.
async fn unlisted(
    server: &Server,
    customer: &ApiClient,
    operations: &[Operation<'_>],
    entries: &[Vec<Entry>],
) -> Vec<String> {
    let mut unlisted = Vec::new();
    for (operation, entries) in operations.iter().zip(entries) {
        let (method, path) = (&operation.method, operation.any_path());
        if !matches!(entries[..], [Entry::Open(..)]) {
            let reply = without_token(server, method, &path).await;
            assert_eq!(reply.status, 401, "{method} {} needs no token", operation.path);
        }
        if entries.is_empty() {
            let reply = customer.call(method.clone(), &path, None).await;
            let causes = ["this is for staff", "this needs the role"];
            if reply.status != 403 || !causes.iter().any(|cause| reply.text.contains(cause)) {
                unlisted.push(format!("{method} {}", operation.path));
            }
        }
    }
    unlisted
}

fn names(reply: &Reply, name: &str) -> bool {
    reply.text.to_lowercase().contains(&name.to_lowercase())
}

struct Fixture {
    server: Server,
    customer: ApiClient,
    own: Placeholders,
    other: Placeholders,
    nobody: Placeholders,
}

impl Fixture {
    /// Waits for data that `shows` accepts, without which hiding it would prove nothing.
    async fn wait(
        &self,
        operation: &Operation<'_>,
        api: &ApiClient,
        path: &str,
        shows: impl Fn(&Reply) -> bool,
    ) {
        eventually(&format!("data at {path}"), async || {
            let reply = operation.call(api, path).await;
            assert!(matches!(reply.status, 200..300 | 404 | 503), "{path}: {reply:?}");
            (reply.status < 300 && shows(&reply)).then_some(())
        })
        .await;
    }

    async fn check_scoped(&self, operation: &Operation<'_>, example: &str, nameless: bool) {
        let [own, other, nobody] =
            [&self.own, &self.other, &self.nobody].map(|names| names.fill(example));
        let (staff, customer) = (&self.server.api, &self.customer);
        let nothing = operation.call(customer, &nobody).await;
        assert!(nothing.status < 500, "{nobody}: {nothing:?}");
        let shows = |name| {
            let nothing = &nothing.text;
            move |reply: &Reply| if nameless { reply.text != *nothing } else { names(reply, name) }
        };
        self.wait(operation, staff, &other, shows(OTHER)).await;
        self.wait(operation, customer, &own, shows(OWN)).await;

        let reply = operation.call(customer, &own).await;
        assert!(reply.status < 300, "{own}: {reply:?}");
        self.assert_hides_other(&own, &reply);
        if other == own {
            return;
        }
        // Not even that the other's cluster or id exists may show.
        let reply = operation.call(customer, &other).await;
        assert_eq!(reply.status, nothing.status, "{other}: {reply:?}, but {nobody}: {nothing:?}");
        if nameless || reply.status >= 400 {
            assert_eq!(
                self.other.without_echo(example, &reply.text),
                self.nobody.without_echo(example, &nothing.text),
                "{other}"
            );
        } else {
            self.assert_hides_other(&other, &reply);
        }
    }

    async fn check_write(&self, operation: &Operation<'_>, example: &str, body: &str) {
        let others = async || {
            let mut things = String::new();
            for path in table::WRITABLE {
                things += &self.server.api.get(&self.other.fill(path)).await.to_string();
            }
            things
        };
        let (before, mut statuses) = (others().await, Vec::new());
        for names in [&self.other, &self.nobody] {
            let request = self.customer.request(operation.method.clone(), &names.fill(example));
            let mut reply = Reply::of(request.body(names.fill(body))).await;
            reply.text = names.without_echo(&format!("{example} {body}"), &reply.text);
            self.assert_hides_other(example, &reply);
            statuses.push(reply.status);
        }
        assert!(statuses[0] == statuses[1] && statuses[0] < 500, "{example}: {statuses:?}");
        assert_eq!(others().await, before, "{example}");
    }

    async fn check_total(&self, operation: &Operation<'_>, path: &str, pointer: &str) {
        let total = async |api| {
            let body = operation.call(api, path).await.json();
            let total = body.pointer(pointer)?;
            total.as_f64().or_else(|| total.as_str()?.parse().ok())
        };
        // Staff ask first, so that data which arrives in between cannot make a leak look like a half.
        until(&format!("a customer to see half of {pointer} at {path}"), async || {
            let totals = total(&self.server.api).await.zip(total(&self.customer).await);
            totals.is_some_and(|(whole, own)| own > 0.0 && whole == 2.0 * own)
        })
        .await;
    }

    #[track_caller]
    fn assert_hides_other(&self, path: &str, reply: &Reply) {
        for identifier in self.other.identifiers() {
            assert!(!names(reply, identifier), "{path} leaks {identifier}: {reply:?}");
        }
    }
}

#[tokio::test]
async fn no_route_shows_a_customer_anything_of_another() {
    let server = Server::builder().args(["--stall-check-seconds=5"]).start().await;
    let document = server.api.get("/api/openapi.json").await;
    let operations = operations(&document);
    let entries = entries_by_operation(&operations, |_| true);
    let now_ms = now_ms();
    seed(&server, OWN, OWN_ADDRESS, now_ms).await;
    seed(&server, OTHER, OTHER_ADDRESS, now_ms).await;
    // No token of a customer may do more.
    let customer = server.operator_of(OWN).await;

    let missing = unlisted(&server, &customer, &operations, &entries).await;
    assert!(missing.is_empty(), "customers may call {missing:#?}: add them to table.rs");
    // The check can fail: take a route's entries away, and it is named.
    let forgetful = entries_by_operation(&operations, |example| !example.starts_with("/api/logs"));
    assert_eq!(
        unlisted(&server, &customer, &operations, &forgetful).await,
        ["GET /api/logs", "GET /api/logs/export"]
    );

    let f = Fixture {
        own: Placeholders::of(&server, OWN, OWN_ADDRESS, now_ms).await,
        other: Placeholders::of(&server, OTHER, OTHER_ADDRESS, now_ms).await,
        nobody: Placeholders::of_nobody(now_ms),
        customer,
        server,
    };
    let listed = operations.iter().zip(entries).flat_map(|(operation, entries)| {
        entries.into_iter().map(move |entry| (operation, entry, entry.request().1))
    });
    // Open routes go last, by when the service has had every chance to record a name.
    let (open, closed): (Vec<_>, _) = listed.partition(|one| matches!(one.1, Entry::Open(..)));
    for (operation, entry, example) in closed.into_iter().chain(open) {
        match entry {
            Entry::Scoped(_) | Entry::Nameless(_) => {
                for example in operation.variants(example) {
                    f.check_scoped(operation, &example, matches!(entry, Entry::Nameless(_))).await;
                }
            }
            Entry::Total(_, pointer) => f.check_total(operation, example, pointer).await,
            Entry::Write(_, body) => f.check_write(operation, example, body).await,
            Entry::NoData(status, _) => {
                let reply = operation.call(&f.customer, &f.own.fill(example)).await;
                assert_eq!(reply.status, status, "{entry:?}: {reply:?}");
                f.assert_hides_other(example, &reply);
            }
            Entry::Open(status, _) => {
                let reply = without_token(&f.server, &operation.method, example).await;
                assert_eq!(reply.status, status, "{entry:?}: {reply:?}");
                assert!(!names(&reply, OWN), "{entry:?} leaks: {reply:?}");
                f.assert_hides_other(example, &reply);
            }
        }
    }
}
