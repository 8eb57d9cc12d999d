use std::str::FromStr;

/// Where shippers push, without a trailing slash. It holds nothing that YAML, a shell or a Collector would interpret.
#[derive(Debug, Clone)]
pub struct IngestUrl(String);

impl IngestUrl {
    pub fn as_str(&self) -> &str {
        &self.0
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
