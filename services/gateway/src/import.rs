//! An import has no limit on its length. Each piece of it is admitted and published as a push of its own.

use std::time::Duration;

use model::time::now_ms;
use tokio::time::{Instant, sleep};

use crate::Gateway;
use crate::admission::{Denial, Sender};
use crate::batch::Accepted;
use crate::limits::IMPORT_PAUSE;
use crate::refusal::{Refusal, RefusalReason};
use crate::server::{Lines, Push};
use crate::stats::Arrival;

const RETRY_DELAY: Duration = Duration::from_secs(1);

impl Gateway {
    pub(crate) async fn import(
        &self,
        sender: Sender,
        arrival: Arrival,
        push: &mut Push,
    ) -> Result<Accepted, Denial> {
        let memory = self.memory.reserve(sender.clusters[0].customer.id.clone());
        let (mut lines, mut total) = (Lines::new(push.codec()?, memory)?, Accepted::default());
        let import = async {
            while let Some(piece) = lines.next_piece(push).await? {
                total.add(self.import_piece(&piece, arrival, push).await?);
            }
            Ok(total)
        };
        let stopping = Refusal::new(RefusalReason::Unavailable, "the server is stopping: retry");
        self.stopping.run_until_cancelled(import).await.unwrap_or(Err(stopping.into()))
    }

    /// It waits where a push would get 503. The sender would start again from the top, and never get further.
    async fn import_piece(
        &self,
        piece: &[u8],
        arrival: Arrival,
        push: &mut Push,
    ) -> Result<Accepted, Denial> {
        use RefusalReason::{Overloaded, QueueFull, RateLimited, Unavailable};
        let deadline = Instant::now() + IMPORT_PAUSE;
        loop {
            push.keep_connection();
            let arrival = Arrival { now_ms: now_ms(), ..arrival };
            let attempt = async {
                let sender = self.identify(arrival, push).await?;
                let mut memory = self.memory.reserve(sender.clusters[0].customer.id.clone());
                memory.grow(piece.len())?;
                self.publish(sender, arrival, push, (piece.to_vec(), None), memory).await
            };
            match attempt.await {
                Err(Denial { refusal, .. })
                    if [Overloaded, QueueFull, RateLimited, Unavailable]
                        .contains(&refusal.reason)
                        && Instant::now() < deadline => {}
                outcome => return outcome,
            }
            sleep(RETRY_DELAY).await;
        }
    }
}
