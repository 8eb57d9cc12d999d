//! Requests that wait to be sent, a file each. When it is full, the oldest go. While the disk fails, they wait in
//! memory, since that is when the node has most to tell.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use anyhow::Context;
use node_checks::readings::Reading;
use prost::Message;
use tokio::sync::{Mutex, Notify};

use crate::host::{entries, file_name, reading};
use crate::isolation::Threads;
use crate::state_dir::write_durably;

const BLOCK_BYTES: u64 = 4096;
const MEMORY_BYTES: u64 = 2 << 20;
const DISK_TIMEOUT: Duration = Duration::from_millis(500);
/// The last entry that has left, which is kept for its place in the kernel log.
const LAST: &str = "last";

#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(string, tag = "1")]
    pub boot_id: String,
    /// Of the last kernel record that it covers.
    #[prost(uint64, optional, tag = "2")]
    pub sequence: Option<u64>,
    /// When the node booted by its own clock, if the body was stamped before the backend had told its time.
    #[prost(int64, optional, tag = "3")]
    pub assumed_boot_ms: Option<i64>,
    #[prost(bytes = "vec", tag = "4")]
    pub body: Vec<u8>,
}

struct Slot {
    id: u64,
    bytes: u64,
    /// Only if it is not on disk.
    entry: Option<Entry>,
}

pub struct Queue {
    dir: PathBuf,
    name: &'static str,
    threads: Threads,
    limit_bytes: u64,
    slots: RefCell<VecDeque<Slot>>,
    next_id: Cell<u64>,
    /// Changes take turns.
    turn: Mutex<()>,
    pushed: Notify,
    pub dropped: Cell<u64>,
    pub newest_at_start: Option<Entry>,
}

fn read(path: PathBuf) -> io::Result<Entry> {
    let entry = Entry::decode(&*fs::read(path)?)?;
    if entry.body.is_empty() { Err(io::ErrorKind::InvalidData.into()) } else { Ok(entry) }
}

impl Queue {
    pub fn open(
        dir: PathBuf,
        name: &'static str,
        threads: Threads,
        limit_bytes: u64,
    ) -> anyhow::Result<Self> {
        fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let files = entries(&dir);
        let slot = |path: &PathBuf| {
            let bytes = path.metadata().ok()?.len().next_multiple_of(BLOCK_BYTES);
            Some(Slot { id: file_name(path).parse().ok()?, bytes, entry: None })
        };
        let slots: VecDeque<_> = files.items().iter().filter_map(slot).collect();
        for unfinished in files.items().iter().filter(|path| path.extension().is_some()) {
            let _ = fs::remove_file(unfinished);
        }
        let newest_first =
            slots.iter().rev().map(|slot| format!("{:020}", slot.id)).chain([LAST.into()]);
        Ok(Self {
            newest_at_start: newest_first.into_iter().find_map(|name| read(dir.join(name)).ok()),
            next_id: Cell::new(slots.back().map_or(0, |slot| slot.id + 1)),
            slots: slots.into(),
            dir,
            name,
            threads,
            limit_bytes,
            turn: Mutex::new(()),
            pushed: Notify::new(),
            dropped: Cell::new(0),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.slots.borrow().is_empty()
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        id: u64,
        call: impl FnOnce(PathBuf) -> io::Result<T> + Send + 'static,
    ) -> Reading<T> {
        let path = self.dir.join(format!("{id:020}"));
        self.threads.run(self.name, DISK_TIMEOUT, move || reading(call(path))).await
    }

    /// Returns the entry if the disk has not taken it.
    async fn write(&self, id: u64, entry: Entry) -> Option<Entry> {
        let bytes = entry.encode_to_vec();
        let outcome = self.on_disk(id, move |path| write_durably(&path, &bytes)).await;
        if outcome.get().is_none()
            && self.slots.borrow().back().is_none_or(|last| last.entry.is_none())
        {
            tracing::warn!(
                queue = self.name,
                ?outcome,
                "cannot write to the queue; keeping requests in memory"
            );
        }
        outcome.get().is_none().then_some(entry)
    }

    pub async fn push(&self, entry: Entry) {
        let _turn = self.turn.lock().await;
        let (id, bytes) =
            (self.next_id.replace(self.next_id.get() + 1), entry.encoded_len() as u64);
        let entry = self.write(id, entry).await;
        self.slots.borrow_mut().push_back(Slot {
            id,
            bytes: bytes.next_multiple_of(BLOCK_BYTES),
            entry,
        });
        while let Some(oldest) = self.first_over_the_limit() {
            self.count_drop("the queue is full");
            self.take_out(oldest).await;
        }
        self.pushed.notify_one();
    }

    fn first_over_the_limit(&self) -> Option<u64> {
        let slots = self.slots.borrow();
        [(false, self.limit_bytes), (true, MEMORY_BYTES)].into_iter().find_map(
            |(is_in_memory, limit)| {
                let mut alike = slots.iter().filter(|slot| slot.entry.is_some() == is_in_memory);
                let (total, count) = alike
                    .clone()
                    .fold((0, 0), |(total, count), slot| (total + slot.bytes, count + 1));
                alike.next().filter(|_| total > limit && count > 1).map(|slot| slot.id)
            },
        )
    }

    pub fn count_drop(&self, cause: &str) {
        self.dropped.set(self.dropped.get() + 1);
        if self.dropped.get().is_power_of_two() {
            tracing::warn!(
                queue = self.name,
                cause,
                so_far = self.dropped.get(),
                "dropped a request"
            );
        }
    }

    /// Waits for the oldest entry, and leaves it in the queue.
    pub async fn front(&self) -> (u64, Entry) {
        loop {
            let turn = self.turn.lock().await;
            let front = self.slots.borrow().front().map(|slot| (slot.id, slot.entry.clone()));
            match front {
                Some((id, Some(entry))) => return (id, entry),
                Some((id, None)) => match self.on_disk(id, read).await {
                    Reading::Read(entry) => return (id, entry),
                    Reading::TimedOut => {
                        // What is in memory need not wait for the disk.
                        let slots = self.slots.borrow();
                        if let Some(found) =
                            slots.iter().find_map(|slot| Some((slot.id, slot.entry.clone()?)))
                        {
                            return found;
                        }
                    }
                    _ => {
                        self.count_drop("its file is damaged");
                        self.take_out(id).await;
                        continue;
                    }
                },
                None => {}
            }
            drop(turn);
            match self.is_empty() {
                true => self.pushed.notified().await,
                false => tokio::time::sleep(DISK_TIMEOUT).await,
            }
        }
    }

    pub async fn replace(&self, id: u64, entry: Entry) {
        let _turn = self.turn.lock().await;
        if self.slots.borrow().iter().any(|slot| slot.id == id) {
            let entry = self.write(id, entry).await;
            self.slots
                .borrow_mut()
                .iter_mut()
                .filter(|slot| slot.id == id)
                .for_each(|slot| slot.entry.clone_from(&entry));
        }
    }

    pub async fn remove(&self, id: u64) {
        let _turn = self.turn.lock().await;
        self.take_out(id).await;
    }

    /// A file that stays is sent again after a restart, which the backend takes for a retry.
    async fn take_out(&self, id: u64) {
        self.slots.borrow_mut().retain(|slot| slot.id != id);
        self.on_disk(id, |path| fs::rename(&path, path.with_file_name(LAST))).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(number: u64, bytes: usize) -> Entry {
        Entry { sequence: Some(number), body: vec![1; bytes], ..Entry::default() }
    }

    #[tokio::test]
    async fn at_random_restarts_it_keeps_its_order_its_limit_and_its_place() {
        for seed in 0..6 {
            let (dir, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
            let open = || {
                Queue::open(dir.path().into(), "test", Threads::default(), 10 * BLOCK_BYTES)
                    .unwrap()
            };
            let (mut queue, mut pushed, mut sent, mut dropped) = (open(), 0, Vec::new(), 0);
            for _ in 0..80 {
                match random.u8(..10) {
                    0..6 => {
                        pushed += 1;
                        queue.push(entry(pushed, random.usize(1..9000))).await;
                    }
                    6..9 if !queue.is_empty() => {
                        let (id, entry) = queue.front().await;
                        sent.extend(entry.sequence);
                        queue.remove(id).await;
                    }
                    // A slow disk leaves an entry in memory, which a restart would lose.
                    _ if queue.slots.borrow().iter().any(|slot| slot.entry.is_some()) => {}
                    _ => {
                        dropped += queue.dropped.get();
                        queue = open();
                        assert_eq!(
                            queue.newest_at_start.as_ref().and_then(|it| it.sequence).unwrap_or(0),
                            pushed
                        );
                    }
                }
                let slots = queue.slots.borrow();
                assert!(
                    slots.iter().filter(|it| it.entry.is_none()).map(|it| it.bytes).sum::<u64>()
                        <= 10 * BLOCK_BYTES
                );
                assert_eq!(
                    sent.len() as u64 + slots.len() as u64 + dropped + queue.dropped.get(),
                    pushed
                );
            }
            assert!(sent.is_sorted() && dropped + queue.dropped.get() > 0, "seed {seed}");
        }
    }

    #[tokio::test]
    async fn a_damaged_file_costs_only_itself_and_a_lost_disk_nothing_new() {
        let dir = tempfile::tempdir().unwrap();
        let queue =
            Queue::open(dir.path().join("queue"), "test", Threads::default(), 1 << 20).unwrap();
        queue.push(entry(1, 10)).await;
        fs::write(dir.path().join(format!("queue/{:020}", 0)), "").unwrap();
        queue.push(entry(2, 10)).await;
        let (id, second) = queue.front().await;
        queue.remove(id).await;
        fs::remove_dir_all(dir.path().join("queue")).unwrap();
        queue.push(entry(3, 10)).await;
        assert_eq!(
            (second, queue.front().await.1, queue.dropped.get()),
            (entry(2, 10), entry(3, 10), 1)
        );
    }
}
