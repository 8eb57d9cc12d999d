use std::str::FromStr;

/// Where shippers push, without a trailing slash. It holds nothing that YAML, a shell or a Collector would interpret.
#[derive(Debug, Clone)]
pub struct IngestUrl(String);

impl IngestUrl {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A bundle holds a token, which must not cross the internet without TLS.
    pub fn check_fit_for_token(&self) -> Result<(), String> {
        let Some(rest) = self.0.strip_prefix("http://") else { return Ok(()) };
        let authority = rest.split('/').next().unwrap_or_default();
        let host = authority
            .rsplit_once(':')
            .filter(|(_, port)| !port.contains(']'))
            .map_or(authority, |(host, _)| host);
        if model::network::is_private_host(host) {
            return Ok(());
        }
        Err(format!(
            "a bundle would send its token to {} without TLS: use an https:// --ingest-url, or a private address",
            self.0
        ))
    }
}

impl FromStr for IngestUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._~:/%-[]".contains(&byte);
        let url = url::Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.as_str().bytes().all(is_plain))
            .ok_or("write a URL such as https://ingest.example.com, with no user, query or special characters")?;
        Ok(Self(url.as_str().trim_end_matches('/').to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_only_over_tls_or_to_a_private_address() {
        let is_fit = |url: &&str| url.parse::<IngestUrl>().unwrap().check_fit_for_token().is_ok();
        let fit = [
            "https://example.com",
            "http://10.1.2.3:4318",
            "http://[fd00::1]",
            "http://gateway:4318/a.b",
            "http://gateway.fleetwatch.svc",
        ];
        assert!(fit.iter().all(is_fit));
        let unfit = [
            "http://example.com",
            "HTTP://203.0.113.7:4318",
            "http://[2001:db8::1]:4318",
            "http://local.example.com/x.local",
        ];
        assert!(!unfit.iter().any(is_fit));
    }
}
