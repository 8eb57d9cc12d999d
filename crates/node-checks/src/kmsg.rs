//! The records of `/dev/kmsg`: `PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;text`.

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub sequence: u64,
    pub uptime_us: i64,
    /// Programs can write to the log too, but not with the kernel's facility.
    pub is_kernel: bool,
    /// On one line.
    pub text: String,
}

impl Record {
    /// `None` for the attribute lines that follow a record, and for anything malformed.
    pub fn parse(line: &str) -> Option<Self> {
        let (header, text) = line.split_once(';')?;
        let mut fields = header.split(',').map(|field| field.parse::<u64>().ok());
        let (priority, sequence, uptime_us) = (fields.next()??, fields.next()??, fields.next()??);
        let uptime_us = i64::try_from(uptime_us).ok().filter(|us| *us < 1 << 52)?;
        Some(Self { sequence, uptime_us, is_kernel: priority < 8, text: unescape(text.trim_end()) })
    }

    /// As `dmesg` prints it. Triage knows a line by its stamp, whoever ships it.
    pub fn line(&self) -> String {
        format!(
            "[{:5}.{:06}] {}",
            self.uptime_us / 1_000_000,
            self.uptime_us % 1_000_000,
            self.text
        )
    }
}

/// A control character becomes a space: a line break in a process's name must not start a line of its own.
fn unescape(text: &str) -> String {
    let mut parts = text.split("\\x");
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            None => bytes.extend(b"\\x".iter().chain(part.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).replace(char::is_control, " ")
}
