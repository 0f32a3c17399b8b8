//! The end of a child's output, in bounded memory however much it prints.

use crate::error::Result;

/// Gives a text from this byte on, without its secrets.
pub type Redact<'a> = &'a dyn Fn(&str, usize) -> Result<String>;

pub(super) struct Tail {
    bytes: Vec<u8>,
    total: u64,
}

impl Tail {
    const KEPT: usize = 16 << 10;
    /// Held beyond what is kept, so that a secret is still seen whole where the cut falls inside it.
    const MARGIN: usize = 8 << 10;

    pub(super) fn new() -> Self {
        Self { bytes: Vec::new(), total: 0 }
    }

    pub(super) fn push(&mut self, chunk: &[u8]) {
        const HELD: usize = Tail::KEPT + Tail::MARGIN;
        self.total += chunk.len() as u64;
        self.bytes.extend_from_slice(&chunk[chunk.len().saturating_sub(HELD)..]);
        self.bytes.drain(..self.bytes.len().saturating_sub(HELD));
    }

    /// As text without colours or secrets. A failure keeps more, since someone has to find its cause there.
    pub(super) fn to_text(&self, failed: bool, redact: Redact<'_>) -> Result<String> {
        let text = console::strip_ansi_codes(&String::from_utf8_lossy(&self.bytes)).replace("\r\n", "\n");
        let limit = if failed { Self::KEPT } else { Self::KEPT / 8 };
        let dropped = self.total - self.bytes.len() as u64;
        let least = if dropped > 0 { Self::MARGIN.min(text.len() / 2) } else { 0 };
        let from = text.ceil_char_boundary(text.len().saturating_sub(limit).max(least));
        let kept = redact(&text, from)?;
        Ok(match dropped + from as u64 {
            0 => kept,
            cut => format!("[{cut} earlier bytes were not kept]\n{kept}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Secrets;

    #[test]
    fn no_part_of_a_secret_is_kept_wherever_the_reads_or_the_cut_fall() {
        let secret = "QXZJ-KQXZ-JKQX-ZJKQ";
        let secrets = Secrets::new([("API_TOKEN".to_owned(), secret.to_owned())], [], []);
        for after in (0..40).flat_map(|near| [near, Tail::KEPT - near, Tail::KEPT + Tail::MARGIN - near]) {
            let mut tail = Tail::new();
            let output = format!("{}{}\x1b[1m{}{}", ".".repeat(30_000), &secret[..7], &secret[7..], ".".repeat(after));
            output.as_bytes().chunks(1000 + after % 7).for_each(|chunk| tail.push(chunk));
            let text = tail.to_text(true, &|text, from| Ok(secrets.redact_from(text, from, &|_| false))).unwrap();
            assert!(!text.contains(['Q', 'X', 'Z', 'J']) && text.len() < Tail::KEPT + 100, "{after}");
        }
    }
}
