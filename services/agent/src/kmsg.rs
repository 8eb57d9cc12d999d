//! Reads `/dev/kmsg`. Opening it starts at the oldest record that the kernel still has.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use node_checks::kmsg::Record;
use node_checks::readings::Reading;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{Mode, OFlags};
use tokio::sync::mpsc;

use crate::host::Host;

/// The kernel refuses a read that cannot hold its next record.
const READ_BYTES: usize = 8192;
const BATCH_RECORDS: usize = 1000;
/// A storm's lines are gathered for this long.
const GATHER: Duration = Duration::from_millis(50);
const REOPEN_AFTER: Duration = Duration::from_secs(10);

pub struct Batch {
    pub records: Vec<Record>,
    /// `Pending` until all that was in the buffer has been read.
    pub state: Reading<()>,
    /// Its records were there before the log was opened.
    pub is_backlog: bool,
}

struct Reader<R> {
    source: R,
    /// The start of a line, which only a saved copy of the log leaves.
    rest: Vec<u8>,
}

impl<R: Read> Reader<R> {
    /// Returns whether it has reached the end.
    fn read_batch(&mut self, records: &mut Vec<Record>) -> io::Result<bool> {
        let (mut buffer, limit) = ([0; READ_BYTES], records.len() + BATCH_RECORDS);
        while records.len() < limit {
            let length = match self.source.read(&mut buffer) {
                Ok(length) => length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
                // Records were overwritten. The next one's sequence number tells how many.
                Err(error)
                    if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::Interrupted) =>
                {
                    continue;
                }
                Err(error) => return Err(error),
            };
            self.rest.extend_from_slice(&buffer[..length]);
            let whole = match self.rest.iter().rposition(|byte| *byte == b'\n') {
                Some(last) if length > 0 => last + 1,
                None if length > 0 && self.rest.len() <= READ_BYTES => 0,
                _ => self.rest.len(),
            };
            records.extend(
                String::from_utf8_lossy(&self.rest[..whole]).lines().filter_map(Record::parse),
            );
            self.rest.drain(..whole);
            if length == 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn open(host: &Host) -> io::Result<Reader<File>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(Reader {
        source: rustix::fs::open(host.path("dev/kmsg"), flags, Mode::empty())?.into(),
        rest: Vec::new(),
    })
}

pub fn read_all(host: &Host, records: &mut Vec<Record>) -> Reading<()> {
    let mut read = || {
        let mut reader = open(host)?;
        while !reader.read_batch(records)? {}
        io::Result::Ok(())
    };
    read().map_or_else(|error| Reading::Unreadable(error.to_string()), Reading::Read)
}

/// After an error it opens the log again, so records can come twice.
pub fn follow(host: Host) -> io::Result<mpsc::Receiver<Batch>> {
    let (sender, receiver) = mpsc::channel(2);
    std::thread::Builder::new().name("kmsg".into()).spawn(move || {
        while let Err(error) = send_batches(&host, &sender) {
            let state = Reading::Unreadable(error.to_string());
            let _ = sender.blocking_send(Batch { records: Vec::new(), state, is_backlog: false });
            std::thread::sleep(REOPEN_AFTER);
        }
    })?;
    Ok(receiver)
}

fn send_batches(host: &Host, sender: &mpsc::Sender<Batch>) -> io::Result<()> {
    let (mut reader, mut is_backlog) = (open(host)?, true);
    while !sender.is_closed() {
        let mut records = Vec::new();
        let is_at_end = reader.read_batch(&mut records)?;
        if is_backlog || !records.is_empty() {
            let state = if is_backlog && !is_at_end { Reading::Pending } else { Reading::Read(()) };
            let _ = sender.blocking_send(Batch { records, state, is_backlog });
        }
        if is_at_end {
            is_backlog = false;
            std::thread::sleep(GATHER);
            rustix::io::retry_on_intr(|| {
                rustix::event::poll(&mut [PollFd::new(&reader.source, PollFlags::IN)], None)
            })?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Reads(std::vec::IntoIter<io::Result<&'static [u8]>>);

    impl Read for Reads {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.next().unwrap_or(Err(ErrorKind::WouldBlock.into()))?.read(buffer)
        }
    }

    #[test]
    fn reading_goes_on_past_overwritten_records_attributes_and_rubbish() {
        let reads: Vec<io::Result<&[u8]>> = vec![
            Ok(b"6,1,10,-,caller=T1;one\n SUBSYSTEM=pci\n DEVICE=+pci:0000:19:00.0\n"),
            Err(ErrorKind::BrokenPipe.into()),
            Ok(b"\xff\xfe;;\n6,9,"),
            Ok(b"20,c;tw\\x5co\\x0aNVRM\n14,10,30,-;three"),
        ];
        let (mut reader, mut records) =
            (Reader { source: Reads(reads.into_iter()), rest: Vec::new() }, Vec::new());
        assert!(reader.read_batch(&mut records).unwrap());
        let found: Vec<_> =
            records.iter().map(|it| (it.sequence, it.is_kernel, it.text.as_str())).collect();
        assert_eq!(found, [(1, true, "one"), (9, true, "tw\\o NVRM"), (10, false, "three")]);
    }
}
