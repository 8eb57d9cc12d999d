//! Sends one email.

use std::error::Error;

use alert_routing::Receiver;
use alert_routing::payload::Email;
use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailboxes, MultiPart, SinglePart};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::request::TIMEOUT;
use crate::resolver::PublicResolver;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// `key` is the same at each attempt, so that a mailbox can drop a second copy.
pub(crate) async fn send(
    receiver: &Receiver,
    url: &Url,
    resolver: Option<&PublicResolver>,
    key: &str,
    email: Email,
) -> Result<()> {
    let settings = receiver.email.as_ref().ok_or("the receiver has no addresses")?;
    let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let host = match resolver {
        Some(resolver) => resolver.lookup(name).await?[0].ip().to_string(),
        None => name.to_owned(),
    };
    let (tls, port) = match (url.scheme(), settings.require_tls) {
        ("smtps", _) => (Tls::Wrapper(TlsParameters::new(name.to_owned())?), 465),
        (_, Some(false)) => (Tls::None, 25),
        _ => (Tls::Required(TlsParameters::new(name.to_owned())?), 587),
    };
    let mut transport = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host)
        .port(url.port().unwrap_or(port))
        .hello_name(ClientId::Domain(
            settings.hello.as_deref().unwrap_or("localhost").replace(char::is_control, ""),
        ))
        .timeout(Some(TIMEOUT))
        .tls(tls);
    if let Some(password) = url.password() {
        let [username, password] = [url.username(), password]
            .map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned());
        transport = transport.credentials(Credentials::new(username, password));
    }
    let sent =
        tokio::time::timeout(3 * TIMEOUT, transport.build().send(message(key, email)?)).await;
    match sent.map_err(|_| "the mail server did not finish in time")? {
        Ok(_) => Ok(()),
        // Its own words may quote the credentials.
        Err(error) => Err(error
            .status()
            .map_or(error.to_string(), |code| format!("the mail server answered {code}"))
            .into()),
    }
}

fn message(key: &str, mut email: Email) -> Result<Message> {
    let mailboxes = |text: &str| {
        text.parse::<Mailboxes>().map_err(|_| format!("{text:.100} is not an email address"))
    };
    let mut builder =
        Message::builder().message_id(Some(format!("<{key}@fleetwatch>"))).subject(email.subject);
    let from = email.headers.remove("from").unwrap_or(email.from);
    let from = mailboxes(&from)?.into_single().ok_or("there is no address to send from")?;
    builder = builder.from(from.clone());
    // As in Alertmanager, `to` alone says who gets it.
    let mut recipients = Vec::new();
    for to in &email.to {
        for mailbox in mailboxes(to)? {
            recipients.push(mailbox.email.clone());
            builder = builder.to(mailbox);
        }
    }
    builder = builder.envelope(lettre::address::Envelope::new(Some(from.email), recipients)?);
    for (name, value) in email.headers {
        builder = builder.raw_header(HeaderValue::new(HeaderName::new_from_ascii(name)?, value));
    }
    Ok(match email.html {
        Some(html) => builder.multipart(MultiPart::alternative_plain_html(email.text, html))?,
        None => builder.singlepart(SinglePart::plain(email.text))?,
    })
}
