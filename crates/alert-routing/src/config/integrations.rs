//! Turns each integration of an Alertmanager receiver, such as one of its `slack_configs`, into a receiver of ours.

use go_template::NotificationTemplates;
use serde_json::Value;
use url::Url;

use super::section::{Reader, Section};
use crate::payload::templates;
use crate::route::NOBODY;
use crate::{EmailSettings, Receiver, ReceiverKind, Secret};

const INTEGRATIONS: [(&str, ReceiverKind); 6] = [
    ("pagerduty", ReceiverKind::Pagerduty),
    ("webhook", ReceiverKind::Webhook),
    ("slack", ReceiverKind::Slack),
    ("msteamsv2", ReceiverKind::Msteams),
    ("msteams", ReceiverKind::Msteams),
    ("email", ReceiverKind::Email),
];
const OTHER_SERVICES: [&str; 12] = [
    "discord",
    "incidentio",
    "jira",
    "mattermost",
    "opsgenie",
    "pushover",
    "rocketchat",
    "sns",
    "telegram",
    "victorops",
    "webex",
    "wechat",
];
const USE_SYSTEM_TRUST: &str = "put the server's authority among the system's, or in the file that SSL_CERT_FILE names, and remove this";

/// The `global` section.
pub(super) struct Defaults {
    slack_url: Option<String>,
    pagerduty_url: Option<String>,
    credentials: Credentials,
    smtp: Smtp,
    library: NotificationTemplates,
}

#[derive(Clone, Default)]
struct Credentials {
    bearer_token: Option<String>,
    basic: Option<(String, Option<String>)>,
}

#[derive(Clone, Default)]
struct Smtp {
    from: Option<String>,
    hello: Option<String>,
    smarthost: Option<String>,
    username: Option<String>,
    password: Option<String>,
    require_tls: Option<bool>,
    implicit_tls: Option<bool>,
}

impl Defaults {
    pub fn read(reader: &mut Reader, mut global: Section, library: NotificationTemplates) -> Self {
        let defaults = Self {
            slack_url: global.secret(reader, "slack_api_url"),
            pagerduty_url: global.text(reader, "pagerduty_url"),
            credentials: Credentials::read(reader, &mut global).unwrap_or_default(),
            smtp: Smtp::default().read(reader, &mut global, "smtp_"),
            library,
        };
        global.refuse(
            reader,
            |name| name.starts_with("slack_app_"),
            "use an incoming webhook as slack_api_url",
        );
        global.discard(|name| OTHER_SERVICES.iter().any(|service| name.starts_with(service)));
        global.finish(reader);
        defaults
    }
}

fn refuse_own_trust(reader: &mut Reader, parent: &mut Section, name: &str) {
    let Some(mut tls) = parent.section(reader, name) else { return };
    if tls.flag(reader, "insecure_skip_verify") == Some(true) {
        reader.problems.push(format!(
            "{} is not supported: {USE_SYSTEM_TRUST}",
            tls.path_of("insecure_skip_verify")
        ));
    }
    tls.refuse(reader, |_| true, USE_SYSTEM_TRUST);
}

impl Credentials {
    fn read(reader: &mut Reader, parent: &mut Section) -> Option<Self> {
        let mut http = parent.section(reader, "http_config")?;
        let mut own = Self { bearer_token: http.secret(reader, "bearer_token"), basic: None };
        if let Some(mut basic) = http.section(reader, "basic_auth") {
            own.basic = Some((
                basic.secret(reader, "username").unwrap_or_default(),
                basic.secret(reader, "password"),
            ));
            basic.finish(reader);
        }
        if let Some(mut authorization) = http.section(reader, "authorization") {
            if authorization
                .text(reader, "type")
                .is_some_and(|scheme| !scheme.eq_ignore_ascii_case("bearer"))
            {
                let path = authorization.path_of("type");
                reader.problems.push(format!("{path} is not supported: use Bearer, or basic_auth"));
            }
            own.bearer_token = authorization.secret(reader, "credentials");
            authorization.finish(reader);
        }
        http.discard(|name| ["enable_http2", "proxy_from_environment"].contains(&name));
        if http.flag(reader, "follow_redirects") == Some(true) {
            reader.warnings.push(format!("{}: redirects are never followed", http.path));
        }
        refuse_own_trust(reader, &mut http, "tls_config");
        http.refuse(
            reader,
            |name| name.contains("proxy"),
            "set HTTPS_PROXY and NO_PROXY for the server",
        );
        http.refuse(
            reader,
            |name| ["oauth2", "http_headers"].contains(&name),
            "use authorization or basic_auth",
        );
        http.finish(reader);
        Some(own)
    }
}

impl Smtp {
    /// What the section lacks stays as it is.
    fn read(self, reader: &mut Reader, section: &mut Section, prefix: &str) -> Self {
        let field = |name: &str| format!("{prefix}{name}");
        refuse_own_trust(reader, section, &field("tls_config"));
        section.refuse(
            reader,
            |name| name.starts_with(&field("auth_secret")),
            "use a password in place of CRAM-MD5",
        );
        section.ignore(reader, &[&field("auth_identity")], "the username is the identity");
        Self {
            from: section.text(reader, &field("from")).or(self.from),
            hello: section.text(reader, &field("hello")).or(self.hello),
            smarthost: section.text(reader, &field("smarthost")).or(self.smarthost),
            username: section.text(reader, &field("auth_username")).or(self.username),
            password: section.secret(reader, &field("auth_password")).or(self.password),
            require_tls: section.flag(reader, &field("require_tls")).or(self.require_tls),
            implicit_tls: section.flag(reader, &field("force_implicit_tls")).or(self.implicit_tls),
        }
    }
}

/// The first takes the receiver's own name, and the others that name with their kind.
pub(super) fn read(
    reader: &mut Reader,
    name: &str,
    mut section: Section,
    defaults: &Defaults,
) -> Vec<Receiver> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let stem =
        format!("{:.100}", name.replace(|letter| !is_plain(letter), "-").trim_start_matches('.'));
    let stem = if stem == NOBODY { "null-receiver".to_owned() } else { stem };
    let mut receivers = Vec::new();
    for (integration, kind) in INTEGRATIONS {
        for (at, config) in
            section.sections(reader, &format!("{integration}_configs")).into_iter().enumerate()
        {
            let own_name = match at {
                _ if receivers.is_empty() => stem.clone(),
                0 => format!("{stem}.{integration}"),
                _ => format!("{stem}.{integration}-{}", at + 1),
            };
            receivers.push(read_one(
                reader,
                Receiver::new(own_name, kind),
                integration,
                config,
                defaults,
            ));
        }
    }
    section.take("labels");
    section.refuse(
        reader,
        |field| field.strip_suffix("_configs").is_some_and(|service| OTHER_SERVICES.contains(&service)),
        "use that service's webhook or email integration, or forward to an Alertmanager with a receiver of `kind: alertmanager`",
    );
    section.finish(reader);
    receivers
}

fn read_one(
    reader: &mut Reader,
    mut receiver: Receiver,
    integration: &str,
    mut config: Section,
    defaults: &Defaults,
) -> Receiver {
    use ReceiverKind::{Email, Msteams, Pagerduty, Slack};
    let (kind, earlier_problems) = (receiver.kind, reader.problems.len());
    receiver.send_resolved =
        config.flag(reader, "send_resolved").or(Some(!matches!(kind, Slack | Email)));
    let mut credentials = match kind {
        Email => Credentials::default(),
        _ => Credentials::read(reader, &mut config).unwrap_or(defaults.credentials.clone()),
    };
    config.ignore(reader, &["timeout"], "every request has 10 s");
    let url = match kind {
        Slack => {
            config.refuse(
                reader,
                |name| name.starts_with("app_"),
                "use an incoming webhook as api_url",
            );
            config.ignore(reader, &["update_message"], "each notification is a new message");
            config.secret(reader, "api_url").or(defaults.slack_url.clone())
        }
        Pagerduty => {
            let service_key = config.secret(reader, "service_key");
            if service_key.is_some() {
                let path = config.path_of("service_key");
                reader.warnings.push(format!("{path} is sent to the Events API v2: try it with `fleetwatch cluster test-fault`"));
            }
            receiver.routing_key = config.secret(reader, "routing_key").or(service_key).map(Secret);
            config.text(reader, "url").or(defaults.pagerduty_url.clone())
        }
        Msteams => config.secret(reader, "webhook_url"),
        Email => {
            let smtp = defaults.smtp.clone().read(reader, &mut config, "");
            let (to, from) = (config.text(reader, "to"), smtp.from.unwrap_or_default());
            receiver.email = Some(EmailSettings {
                from,
                to: Vec::from_iter(to),
                require_tls: smtp.require_tls,
                hello: smtp.hello,
            });
            credentials.basic = smtp.username.map(|username| (username, smtp.password));
            config.ignore(reader, &["threading"], "each notification is a new thread");
            smtp.smarthost.map(|host| {
                let is_implicit = smtp.implicit_tls.unwrap_or(host.ends_with(":465"));
                format!("{}://{host}", if is_implicit { "smtps" } else { "smtp" })
            })
        }
        _ => {
            config.ignore(reader, &["max_alerts"], "a request holds up to 500");
            config.refuse(
                reader,
                |name| name == "payload",
                "a webhook gets Alertmanager's usual body",
            );
            config.secret(reader, "url")
        }
    };
    receiver.bearer_token = credentials.bearer_token.map(Secret);
    receiver.url = url.map(|url| Secret(with_basic(url, credentials.basic)));
    for field in templates::fields_of(kind) {
        // A file of templates may define a field's default anew.
        let name = format!("{integration}.default.{}", field.replace('_', ""));
        let redefined = defaults
            .library
            .is_defined(&name)
            .then(|| Value::from(format!("{{{{ template {name:?} . }}}}")));
        receiver
            .templates
            .extend(config.take(field).or(redefined).map(|value| ((*field).to_owned(), value)));
    }
    if reader.problems.len() == earlier_problems {
        reader.ok(&config.path, receiver.check());
    }
    for cause in templates::problems(&defaults.library, &receiver.templates) {
        reader.problems.push(format!("{}.{cause}", config.path));
    }
    config.finish(reader);
    receiver
}

/// A URL that cannot hold them is refused later.
fn with_basic(text: String, basic: Option<(String, Option<String>)>) -> String {
    let (Ok(mut url), Some((username, password))) = (Url::parse(&text), basic) else { return text };
    let literal = |text: &str| text.replace('%', "%25");
    let set = url
        .set_username(&literal(&username))
        .and(url.set_password(password.as_deref().map(literal).as_deref()));
    set.map_or(text, |()| url.into())
}
