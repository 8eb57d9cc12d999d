use anyhow::Result;
use model::time::Time;

use crate::bus_args::BusArgs;
use crate::output;
use crate::stores::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    stores: StoreArgs,
    #[command(flatten)]
    bus: BusArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show each with the reason that it failed
    List,
    /// Send them all back to their topics; any that fails again returns here
    Replay,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let fleet = self.stores.existing_tenants().await?.fleet().await?;
        let bus = self.bus.open(&self.stores.data_dir).await?;
        let mut letters = bus.dead_letters()?;
        if let Command::Replay = self.command {
            output::line(format!("replayed {}", letters.replay().await?))?;
            return Ok(bus.erase_replayed_dead_letters().await?);
        }
        let mut rows = Vec::new();
        while let Some((entry, letter)) = letters.next().await? {
            let cluster = output::or_dash(fleet.by_key(entry.cluster).map(|cluster| cluster.id()));
            let bytes = letter.payload.len().to_string();
            rows.push([
                Time(entry.published_ms).to_string(),
                cluster,
                letter.topic,
                bytes,
                letter.cause,
            ]);
        }
        output::table(["SET ASIDE", "CLUSTER", "TOPIC", "BYTES", "CAUSE"], rows)
    }
}
