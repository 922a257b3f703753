//! Copies of small results that the host keeps, since fetching them with the call's own report
//! costs far less than a wait for each later. Any write to the memory ends its copy.

use interwarp_gpu::__private::Region;

use crate::runtime::backend::Transfer;
use crate::runtime::memory::HostCopy;
use crate::runtime::{Report, ReportWords, Result, Stream};

impl HostCopy {
    /// The bytes that a download of `part` would fetch, if it has them.
    fn bytes_of(&self, part: Transfer) -> Option<&[u8]> {
        self.bytes.get(part.from.checked_sub(self.address)?..)?.get(..part.bytes)
    }
}

impl Report {
    /// Waits for the stream, and returns the words. With them it fetches `results`, and keeps those.
    /// Each is the start of an allocation that this thread has to itself.
    pub fn read_keeping(self, stream: &Stream, results: &[Region]) -> Result<ReportWords> {
        let mut copies = Vec::from_iter(results.iter().map(|result| vec![0u8; result.bytes]));
        let transfer = |(result, copy): (&Region, &mut Vec<u8>)| {
            let to = copy.as_mut_ptr().expose_provenance();
            Transfer { from: result.address, to, bytes: result.bytes }
        };
        let mut words = ReportWords::default();
        let mut parts = Vec::from_iter(results.iter().zip(&mut copies).map(transfer));
        parts.push(self.transfer_to(&mut words));
        // SAFETY: each range is as long on both sides, and only this stream writes those on the device.
        unsafe { stream.download(&parts)? };
        for (&Region { address, .. }, bytes) in results.iter().zip(copies) {
            stream.memory().keep_copy(HostCopy { address, bytes: bytes.into() });
        }
        Ok(words)
    }
}

impl Stream {
    /// Does a [`Self::download`], unless the host has kept a copy of every part.
    ///
    /// # Safety
    ///
    /// As for a download.
    pub(super) unsafe fn recall_or_download(&self, parts: &[Transfer]) -> Result<()> {
        let recall = |&part: &Transfer| {
            let copy = self.memory().kept_copy(part.from)?;
            let (bytes, to) =
                (copy.bytes_of(part)?, std::ptr::with_exposed_provenance_mut(part.to));
            // SAFETY: the caller vouches for the range on the host.
            unsafe { bytes.as_ptr().copy_to_nonoverlapping(to, part.bytes) };
            Some(())
        };
        let mut wanted = parts.iter().filter(|part| part.bytes > 0).peekable();
        if wanted.peek().is_some() && wanted.all(|part| recall(part).is_some()) {
            return Ok(());
        }
        // SAFETY: the caller vouches for the ranges.
        unsafe { self.download(parts) }
    }
}
