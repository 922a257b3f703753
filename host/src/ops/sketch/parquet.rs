//! The header that Parquet puts before a Bloom filter: a `BloomFilterHeader`, in Thrift's compact protocol.

/// The tag of field 1, an `i32` that gives the size of the filter.
const SIZE_FIELD: u8 = 0x15;
/// Fields 2 to 4, each of which picks the first member of a union, and the end. They say that the filter
/// is made of split blocks, is hashed with XXH64, and is not compressed.
const REST: &[u8] = b"\x1C\x1C\0\0\x1C\x1C\0\0\x1C\x1C\0\0\0";

/// The header of a filter of so many bytes.
pub(super) fn header(bytes: usize) -> Vec<u8> {
    let (mut header, mut zigzag) = (vec![SIZE_FIELD], 2 * bytes);
    while zigzag >= 0x80 {
        header.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    [&header[..], &[zigzag as u8], REST].concat()
}

/// The filter behind the header, or why `bytes` are not those two.
pub(super) fn filter(bytes: &[u8]) -> Result<&[u8], String> {
    let not_parquet =
        "it does not begin with Parquet's header for an uncompressed split-block filter with XXH64";
    let rest = bytes.strip_prefix(&[SIZE_FIELD]).ok_or(not_parquet)?;
    let last = rest.iter().take(5).position(|&byte| byte < 0x80).ok_or(not_parquet)?;
    let zigzag =
        rest[..=last].iter().rfold(0, |number, &byte| number << 7 | usize::from(byte & 0x7F));
    let filter =
        rest[last + 1..].strip_prefix(REST).filter(|_| zigzag % 2 == 0).ok_or(not_parquet)?;
    if filter.len() != zigzag / 2 {
        return Err(format!(
            "its header announces {} bytes, but {} follow",
            zigzag / 2,
            filter.len()
        ));
    }
    Ok(filter)
}
