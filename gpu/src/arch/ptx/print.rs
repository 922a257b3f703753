//! Lines of text, through the driver's `vprintf`.

use core::fmt::{self, Write};

unsafe extern "C" {
    fn vprintf(format: *const u8, arguments: *const *const u8) -> i32;
}

/// The text that has yet to go out, with room for the NUL that ends it.
struct Pending {
    bytes: [u8; 257],
    len: usize,
}

impl Pending {
    fn flush(&mut self) {
        self.bytes[core::mem::take(&mut self.len)] = 0;
        // SAFETY: the format takes one string, and both end in NUL.
        unsafe { vprintf(c"%s".as_ptr().cast(), &self.bytes.as_ptr()) };
    }
}

impl Write for Pending {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for letter in text.chars() {
            if self.len + letter.len_utf8() >= self.bytes.len() {
                self.flush();
            }
            // A NUL would hide the rest.
            let letter = if letter == '\0' { ' ' } else { letter };
            self.len += letter.encode_utf8(&mut self.bytes[self.len..]).len();
        }
        Ok(())
    }
}

/// Prints `text` and a line break.
#[inline]
#[cold]
pub fn print_line(text: fmt::Arguments<'_>) {
    let mut pending = Pending { bytes: [0; _], len: 0 };
    // Only a `Display` of the user's can fail, and what it has written is still of use.
    let _ = pending.write_fmt(text);
    let _ = pending.write_str("\n");
    pending.flush();
}
