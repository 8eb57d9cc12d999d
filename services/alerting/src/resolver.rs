//! Resolves the names of customers' receivers. The connection goes to the very addresses that were checked, so a name
//! that changes its answer gains nothing.

use std::io;
use std::net::SocketAddr;

use alert_routing::{AllowedAddresses, NOT_PUBLIC};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

#[derive(Clone)]
pub(crate) struct PublicResolver(pub AllowedAddresses);

impl PublicResolver {
    pub async fn lookup(&self, host: &str) -> io::Result<Vec<SocketAddr>> {
        let found = tokio::net::lookup_host((host, 0)).await.into_iter().flatten();
        let allowed = Vec::from_iter(found.filter(|address| self.0.contains(address.ip())));
        if allowed.is_empty() {
            // The same for a name that does not exist, which would tell a customer what does.
            return Err(io::Error::other(format!("{NOT_PUBLIC}, and its name resolves to none")));
        }
        Ok(allowed)
    }
}

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(
            async move { Ok(Box::new(resolver.lookup(name.as_str()).await?.into_iter()) as Addrs) },
        )
    }
}
