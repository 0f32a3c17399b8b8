//! Lines of JSON from a program, in bounded memory.
//!
//! A message may carry a whole image, and still be one that must be answered. So a long string is cut
//! short as it comes in, and the rest of its line is kept.

use std::collections::VecDeque;

/// Twice the longest argument that Linux allows, so no command that could run is ever cut.
const LONGEST_STRING: usize = 256 << 10;
/// Once a line has had two such strings, later ones keep only this much.
const SHORT_STRING: usize = 1 << 10;
const LONGEST_LINE: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Lines {
    pub ready: VecDeque<Vec<u8>>,
    line: Vec<u8>,
    /// The length so far of the string that is open.
    string: Option<usize>,
    is_escaped: bool,
    is_cutting: bool,
}

impl Lines {
    pub fn push(&mut self, chunk: &[u8]) {
        for &byte in chunk {
            if byte == b'\n' {
                self.ready.push_back(std::mem::take(&mut self.line));
                (self.string, self.is_escaped, self.is_cutting) = (None, false, false);
                continue;
            }
            let is_escaped = std::mem::take(&mut self.is_escaped);
            match (&mut self.string, byte) {
                (None, b'"') => self.string = Some(0),
                (None, _) => {}
                (Some(_), b'"') if !is_escaped => (self.string, self.is_cutting) = (None, false),
                (Some(length), _) => {
                    *length += 1;
                    self.is_escaped = byte == b'\\' && !is_escaped;
                    let has_room = self.line.len() < 2 * LONGEST_STRING + *length;
                    let longest = if has_room { LONGEST_STRING } else { SHORT_STRING };
                    self.is_cutting = self.is_cutting || *length > longest && self.may_end_before(byte, is_escaped);
                }
            }
            if !self.is_cutting && self.line.len() < LONGEST_LINE {
                self.line.push(byte);
            }
        }
    }

    /// Not inside a character, an escape or a surrogate pair.
    fn may_end_before(&self, byte: u8, is_escaped: bool) -> bool {
        let end = &self.line[self.line.len().saturating_sub(6)..];
        let is_in_an_escape = end.windows(2).skip(1).any(|pair| pair == b"\\u");
        let is_half_a_pair = matches!(end, [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..]);
        !is_escaped && !is_in_an_escape && !is_half_a_pair && byte & 0xc0 != 0x80
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_string_is_cut_and_its_line_stays_json_wherever_the_cut_falls() {
        for piece in ["x", "é", "😀", r"\\", r#"\""#, r"\u00e9", r"\ud83d\ude00", r"\\u"] {
            for shift in 0..13 {
                let text = "y".repeat(shift) + &piece.repeat(LONGEST_STRING / piece.len() + 100);
                let mut lines = Lines::default();
                lines.push(format!("{{\"a\":\"{text}\",\"id\":7}}\nnext\n").as_bytes());
                let message: serde_json::Value = serde_json::from_slice(&lines.ready[0]).expect(piece);
                assert_eq!((&message["id"], &lines.ready[1][..]), (&7.into(), &b"next"[..]));
            }
        }
    }

    #[test]
    fn a_line_of_many_long_strings_stays_json() {
        let mut lines = Lines::default();
        lines.push(format!("{}\n", serde_json::json!(vec!["x".repeat(300_000); 40])).as_bytes());
        assert_eq!(serde_json::from_slice::<Vec<String>>(&lines.ready[0]).unwrap().len(), 40);
    }

    #[test]
    fn no_line_is_held_past_the_limit() {
        let mut lines = Lines::default();
        lines.push(&vec![b'['; 3 * LONGEST_LINE]);
        lines.push(format!("\n\"{}\"\n", "x".repeat(3 * LONGEST_LINE)).as_bytes());
        assert_eq!((lines.ready[0].len(), lines.ready[1].len()), (LONGEST_LINE, LONGEST_STRING + 2));
    }
}
