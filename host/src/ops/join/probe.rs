//! Probes a join's table, a piece of the rows at a time.
//!
//! Each piece gives a *segment* of the result. If the kind of join has rows of the table by
//! themselves, those are one more segment at the end.

use std::ops::Range;

use interwarp_gpu::__private::scan::tile_len;
use interwarp_gpu::AtomicView;
use interwarp_kernels::join::Gives::{self, Nothing};
use interwarp_kernels::join::{Flagged, Pairs, Probed, TILE, join_count, join_mark, join_write};
use interwarp_kernels::key_column::{Flags, KeyColumn};
use interwarp_kernels::keys::forget_nulls;
use interwarp_kernels::scan::THREADS;

use super::finder::Finder;
use super::rows::{count_bits, picks};
use super::{JoinKind, JoinOptions, JoinRows, JoinTable};
use crate::column::{Bytes, KeyColumns, RowNumber};
use crate::ops::keys::{numbers, over, unwritten, written};
use crate::runtime::{Buffer, Device, Error, Report, Result, absent};

/// One join. If it `is_swapped`, the table holds the left side.
#[derive(Clone, Copy)]
pub(super) struct Probe<'a> {
    pub table: &'a JoinTable,
    pub keys: &'a KeyColumns<'a>,
    pub options: JoinOptions,
    pub is_swapped: bool,
}

struct Segment {
    /// The probing rows, with an id and a flag for each, or nothing for the table's own rows.
    probing: Option<(Range<usize>, Buffer<u32>, Buffer<u8>)>,
    /// Where the result's rows of each end. It is empty if they are only counted.
    ends: Buffer<u64>,
    /// The rows of the result.
    len: usize,
}

impl Probe<'_> {
    fn device(&self) -> &Device {
        &self.table.device
    }

    fn gives(&self) -> [[Gives; 2]; 2] {
        self.options.kind.gives(self.is_swapped)
    }

    /// A zero for each key of the table, if the join must know which have been matched.
    fn no_matches(&self) -> Result<Buffer<u32>> {
        Buffer::zeroed(
            self.device(),
            if self.gives()[1] == [Nothing; 2] { 0 } else { self.table.keys() },
        )
    }

    fn probed<'b>(&'b self, segment: &'b Segment, matched: AtomicView<'b, u32>) -> Probed<'b> {
        let ([starts, _], [of_row, of_key]) = (self.table.runs(), self.gives());
        let own = Probed {
            rows: matched.len(),
            ids: absent(),
            found: absent(),
            starts,
            matched,
            if_alone: of_key[0],
            if_matched: of_key[1],
        };
        segment.probing.as_ref().map_or(own, |(rows, ids, found)| Probed {
            rows: rows.len(),
            ids: ids.view(),
            found: found.view(),
            if_alone: of_row[0],
            if_matched: of_row[1],
            ..own
        })
    }

    /// Counts the rows of a segment, and if they `will_be_written`, finds their ends.
    fn counted(
        &self,
        mut segment: Segment,
        matched: AtomicView<'_, u32>,
        will_be_written: bool,
    ) -> Result<Segment> {
        let (probed, stream) = (self.probed(&segment, matched), &self.device().stream);
        if [probed.if_alone, probed.if_matched] == [Nothing; 2] {
            return Ok(segment);
        }
        let mut report = Report::new(stream)?;
        let ends = written(self.device(), if will_be_written { probed.rows } else { 0 }, |ends| {
            stream.scanning(
                probed.rows.div_ceil(tile_len::<u64>(THREADS as usize)),
                |options, scanner| {
                    stream.queue(options, join_count, (probed, ends, report.output(), scanner))
                },
            )
        })?;
        (segment.ends, segment.len) = (ends, report.read()?);
        Ok(segment)
    }

    /// An id and a flag for each row of a piece.
    fn look_up(&self, columns: &[KeyColumn<'_>]) -> Result<(Buffer<u32>, Buffer<u8>)> {
        let (ids, mut found) = self.table.finder.look_up(self.device(), columns)?;
        let matching_nulls = self.options.matching_nulls && self.table.finder.may_have_nulls();
        for &column in columns.iter().filter(|it| !matching_nulls && !it.validity.bytes.is_empty())
        {
            self.device().stream.queue(
                over(column.rows),
                forget_nulls,
                (column, found.output()),
            )?;
        }
        Ok((ids, found))
    }

    /// The result of a join's only piece, if no key has two rows and the table gives none of its own.
    fn picked<R: RowNumber>(&self, columns: &[KeyColumn<'_>]) -> Result<JoinRows<R>> {
        let (device, kind, [[if_alone, if_matched], _]) =
            (self.device(), self.options.kind, self.gives());
        let (ids, found) = self.look_up(columns)?;
        let (rows, matched) = (found.len(), count_bits(device, found.view())?);
        if kind == JoinKind::Inner && matched == rows && size_of::<R>() == 4 {
            return JoinRows::inner(numbers(device, 0..rows)?.cast(), ids.cast(), self.is_swapped);
        }
        let flagged = Flagged {
            rows,
            flags: Flags { bytes: found.view(), are_bits: false, first_bit: 0 },
            matches: ids.view(),
            gives_alone: if_alone != Nothing,
            gives_matched: if_matched != Nothing,
        };
        let mut out = JoinRows::blank(device, kind, picks(flagged, matched))?;
        out.pick(0, flagged, self.is_swapped)?;
        device.stream.synchronize().map(|()| out)
    }

    /// Whether all rows can probe at once, however many they are, since each takes only a few bytes.
    fn is_light(&self) -> bool {
        let most_rows = (self.device().scratch().limit() / 16).min(u32::MAX as usize);
        !matches!(self.table.finder, Finder::Index(_))
            && matches!(self.keys.0[0].data.bytes, Bytes::Device(_))
            && self.keys.rows() <= most_rows
    }

    fn each_segment<E: From<Error>>(
        &self,
        matched: AtomicView<'_, u32>,
        will_be_written: bool,
        mut visit: impl FnMut(Segment) -> Result<(), E>,
    ) -> Result<(), E> {
        let (device, stream) = (self.device(), &self.device().stream);
        let uncounted =
            |probing| Ok::<_, Error>(Segment { probing, ends: unwritten(device, 0)?, len: 0 });
        self.keys.each_piece(device, |rows, columns| {
            let (options, (ids, found)) = (over(rows.len()), self.look_up(columns)?);
            let segment = uncounted(Some((rows, ids, found)))?;
            if !matched.is_empty() {
                stream.queue(options, join_mark, (self.probed(&segment, matched),))?;
            }
            visit(self.counted(segment, matched, will_be_written)?)
        })?;
        visit(self.counted(uncounted(None)?, matched, will_be_written)?)
    }

    /// Writes the `rows` of a segment to `out`, from `start` on.
    fn write<R: RowNumber>(
        &self,
        segment: &Segment,
        matched: AtomicView<'_, u32>,
        rows: Range<usize>,
        (out, start): (&mut JoinRows<R>, usize),
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let first_row = segment.probing.as_ref().map_or(0, |(rows, ..)| rows.start);
        let pairs = out.room(start..start + rows.len(), self.is_swapped);
        let pairs = Pairs { first: rows.start, first_row, ..pairs };
        let args =
            (self.probed(segment, matched), segment.ends.view(), self.table.runs()[1], pairs);
        self.device().stream.run(over(32 * rows.len().div_ceil(TILE)), join_write, args)?.wait()
    }

    pub fn count(&self) -> Result<usize> {
        let mut total = 0;
        self.each_segment(self.no_matches()?.atomic_view(), false, |segment| -> Result<()> {
            total += segment.len;
            Ok(())
        })?;
        Ok(total)
    }

    pub fn all_rows<R: RowNumber>(&self) -> Result<JoinRows<R>> {
        let (mut matched, mut kept) = (self.no_matches()?, Vec::new());
        let matched = matched.atomic_view();
        // Several pieces are probed twice, so that only one takes memory at a time.
        let is_one_piece = self.keys.rows() <= self.keys.piece_rows(self.device())?;
        let can_pick = self.table.runs()[0].is_empty() && self.gives()[1] == [Nothing; 2];
        if can_pick && (is_one_piece || self.is_light()) {
            let mut picked = None;
            self.keys.each_piece_of(self.device(), self.keys.rows().max(1), |_, columns| {
                self.picked(columns).map(|it| picked = Some(it))
            })?;
            return picked.map_or_else(|| JoinRows::blank(self.device(), self.options.kind, 0), Ok);
        } else if is_one_piece {
            self.each_segment(matched, true, |segment| -> Result<()> {
                kept.push(segment);
                Ok(())
            })?;
        }
        let len =
            if is_one_piece { kept.iter().map(|segment| segment.len).sum() } else { self.count()? };
        let (mut out, mut next) = (JoinRows::blank(self.device(), self.options.kind, len)?, 0);
        let append = |segment: Segment| {
            next += segment.len;
            self.write(&segment, matched, 0..segment.len, (&mut out, next - segment.len))
        };
        if is_one_piece {
            kept.into_iter().try_for_each(append)
        } else {
            self.each_segment(matched, true, append)
        }?;
        Ok(out)
    }

    pub fn in_pieces<R: RowNumber, E: From<Error>>(
        &self,
        most_rows: usize,
        mut take: impl FnMut(JoinRows<R>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut matched = self.no_matches()?;
        let matched = matched.atomic_view();
        self.each_segment(matched, true, |segment| {
            (0..segment.len).step_by(most_rows).try_for_each(|start| {
                let len = most_rows.min(segment.len - start);
                let mut piece = JoinRows::blank(self.device(), self.options.kind, len)?;
                self.write(&segment, matched, start..start + len, (&mut piece, 0))?;
                take(piece)
            })
        })
    }
}
