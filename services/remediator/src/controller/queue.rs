//! Which node is looked at next. News goes before what is only due.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

#[derive(Default)]
pub struct Queue {
    news: VecDeque<String>,
    /// `None` for those among the news.
    due: HashMap<String, Option<Instant>>,
    timers: BTreeSet<(Instant, String)>,
}

impl Queue {
    pub fn now(&mut self, name: &str) {
        match self.due.insert(name.to_owned(), None) {
            Some(None) => return,
            Some(Some(at)) => drop(self.timers.remove(&(at, name.to_owned()))),
            None => {}
        }
        self.news.push_back(name.to_owned());
    }

    pub fn after(&mut self, name: &str, delay: Duration) {
        if !self.due.contains_key(name) {
            let at = Instant::now() + delay;
            self.due.insert(name.to_owned(), Some(at));
            self.timers.insert((at, name.to_owned()));
        }
    }

    /// Also says whether it is news. Dropping the future loses nothing.
    pub async fn next(&mut self) -> (String, bool) {
        let (name, is_news) = match (self.news.pop_front(), self.timers.first().cloned()) {
            (Some(name), _) => (name, true),
            (None, None) => return std::future::pending().await,
            (None, Some(timer)) => {
                sleep_until(timer.0).await;
                self.timers.remove(&timer);
                (timer.1, false)
            }
        };
        self.due.remove(&name);
        (name, is_news)
    }
}
