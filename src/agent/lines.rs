//! Splitting a stream into lines without holding more than one of them.

/// A longer line is dropped whole.
pub const MAX_LINE: usize = 8 << 20;

#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    too_long: bool,
}

impl Lines {
    /// Calls `each` with every line that `chunk` completes, without its line ending.
    pub fn feed(&mut self, chunk: &[u8], mut each: impl FnMut(&[u8])) {
        use bstr::ByteSlice;
        for piece in chunk.lines_with_terminator() {
            self.too_long |= self.partial.len() + piece.len() > MAX_LINE;
            if !self.too_long {
                self.partial.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                self.flush(&mut each);
            }
        }
    }

    /// Ends the current line.
    pub fn flush(&mut self, mut each: impl FnMut(&[u8])) {
        if !self.too_long && !self.partial.is_empty() {
            each(self.partial.trim_ascii_end());
        }
        self.partial.clear();
        self.too_long = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(chunks: &[&[u8]]) -> Vec<String> {
        let (mut lines, mut seen) = (Lines::default(), Vec::new());
        let mut keep = |line: &[u8]| seen.push(String::from_utf8_lossy(line).into_owned());
        for chunk in chunks {
            lines.feed(chunk, &mut keep);
        }
        lines.flush(keep);
        seen
    }

    #[test]
    fn lines_do_not_depend_on_where_chunks_end() {
        assert_eq!(split(&[b"on", b"e\r", b"\n\ntw", b"o"]), ["one", "", "two"]);
    }

    #[test]
    fn an_endless_line_is_dropped_and_the_next_one_read() {
        let flood = vec![b'x'; MAX_LINE];
        assert_eq!(split(&[&flood, &flood, b"tail\nnext\n"]), ["next"]);
    }
}
