/// Where customers' nodes pull the agent and the remediation controller from.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Images {
    /// Where you pushed fleetwatch-agent and fleetwatch-remediator, such as registry.example.com/gpu, for bundles
    #[arg(long = "image-repository", env = "FLEETWATCH_IMAGE_REPOSITORY", value_name = "NAME", value_parser = repository)]
    pub repository: Option<String>,
    /// Their tag [default: this version]
    #[arg(long = "image-tag", env = "FLEETWATCH_IMAGE_TAG", value_name = "TAG", value_parser = tag)]
    pub tag: Option<String>,
}

impl Images {
    pub fn replaced_by(
        &self,
        name: Option<String>,
        version: Option<String>,
    ) -> Result<Self, &'static str> {
        Ok(Self {
            repository: name.as_deref().map(repository).transpose()?.or(self.repository.clone()),
            tag: version.as_deref().map(tag).transpose()?.or(self.tag.clone()),
        })
    }
}

fn repository(text: &str) -> Result<String, &'static str> {
    let name = text.trim_end_matches('/');
    let (host, path) = name.split_once('/').unwrap_or((name, ""));
    let (host, port) = host.split_once(':').unwrap_or((host, "0"));
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-' | b'/');
    let is_valid = port.parse::<u16>().is_ok() && host.bytes().chain(path.bytes()).all(is_plain);
    is_valid
        .then(|| name.to_owned())
        .ok_or("write a registry and a path in lower case, with no https:// and no tag")
}

fn tag(text: &str) -> Result<String, &'static str> {
    let is_valid = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    is_valid
        .then(|| text.to_owned())
        .ok_or("a tag has only letters, digits, dots, dashes and underscores")
}
