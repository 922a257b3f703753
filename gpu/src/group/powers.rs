//! The mean and the variance of integers, from sums that are too wide to wrap.

use super::terms::Kind;

/// A 256-bit integer in two's complement. Its arithmetic wraps.
#[derive(Clone, Copy)]
struct Big {
    low: u128,
    high: u128,
}

impl Big {
    #[inline(always)]
    fn signed(number: i128) -> Self {
        Self { low: number as u128, high: (number >> 127) as u128 }
    }

    #[inline(always)]
    fn unsigned(low: u128) -> Self {
        Self { low, high: 0 }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let low = self.low.wrapping_add(other.low);
        Self { low, high: self.high.wrapping_add(other.high).wrapping_add((low < self.low).into()) }
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let product = |a: u128, b: u128| u128::from(a as u64) * u128::from(b as u64);
        let middle = |product: u128| Self { low: product << 64, high: product >> 64 };
        let (a, b) = (self.low, other.low);
        let beyond = a.wrapping_mul(other.high).wrapping_add(b.wrapping_mul(self.high));
        Self { low: product(a, b), high: product(a >> 64, b >> 64).wrapping_add(beyond) }
            .plus(middle(product(a >> 64, b)))
            .plus(middle(product(a, b >> 64)))
    }

    /// The nearest float, to within a few roundings. The number is not negative.
    #[inline(always)]
    fn rounded(self) -> f64 {
        const WORD: f64 = (1u128 << 64) as f64;
        let half = |half: u128| (half >> 64) as u64 as f64 * WORD + half as u64 as f64;
        half(self.high) * (WORD * WORD) + half(self.low)
    }
}

/// The exact sum of fewer than 2^63 integers, and that of their squares.
#[derive(Clone, Copy)]
pub(super) struct Powers {
    pub sum: i128,
    squares: Big,
}

/// How much of a record's [`Powers`] its wrapped sums determine. The more, the lower the number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u64)]
pub(super) enum Known {
    Both,
    SumOnly,
    Neither,
}

impl Powers {
    /// Joins the words of the two sums, each from the lowest up.
    #[inline(always)]
    pub fn from_words([low, high]: [u64; 2], squares: [u64; 3]) -> Self {
        let join = |low: u64, high: u64| u128::from(high) << 64 | u128::from(low);
        let squares = Big { low: join(squares[0], squares[1]), high: squares[2].into() };
        Self { sum: join(low, high) as i128, squares }
    }

    /// The inverse of [`Self::from_words`].
    #[inline(always)]
    pub fn words(self) -> ([u64; 2], [u64; 3]) {
        let (sum, Big { low, high }) = (self.sum, self.squares);
        ([sum as u64, (sum >> 64) as u64], [low as u64, (low >> 64) as u64, high as u64])
    }

    /// The powers of one integer of at most 64 bits.
    #[inline(always)]
    pub fn of(value: i128) -> Self {
        let size = u128::from(value.unsigned_abs() as u64);
        Self { sum: value, squares: Big::unsigned(size * size) }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self { sum: self.sum.wrapping_add(other.sum), squares: self.squares.plus(other.squares) }
    }

    /// Recovers the powers from the five fields of a `Stats`, as far as those tell them.
    /// Their low words are the record's sums in any case.
    #[inline(always)]
    pub fn unwrapped(kind: Kind, [count, sum, sum_sq, min, max]: [u64; 5]) -> (Self, Known) {
        let (low, high) = (kind.integer(min), kind.integer(max));
        let range = (high - low) as u64;
        let (powers, known) = if count < 2 || low > high {
            (Self::of(0), Known::Neither)
        } else if low == 0 || high == 0 {
            // An extreme that was not measured is zero too. So a zero is taken for a bound only
            // if the sums fit the range so closely that wrapped ones would hardly do so by chance.
            let is_sure = high != 0 && !kind.is_signed();
            Self::within(count, (sum, sum_sq), low, range, if is_sure { 64 } else { 44 })
        } else {
            // The extremes are two of the values, and bound the others.
            let ends = Self::of(low).plus(Self::of(high));
            let others =
                (sum.wrapping_sub(ends.sum as u64), sum_sq.wrapping_sub(ends.words().1[0]));
            let (others, known) = Self::within(count - 2, others, low, range, 64);
            (others.plus(ends), known)
        };

        // Whatever the extremes say, the type bounds the values.
        let range = u64::MAX >> (64 - 8 * kind.bytes());
        let least = if kind.is_signed() { -1 - i128::from(range / 2) } else { 0 };
        let by_type = Self::within(count, (sum, sum_sq), least, range, 64);
        let (powers, known) = if known < by_type.1 { (powers, known) } else { by_type };
        // A sum of squares that was not measured is zero as well.
        let lacks_squares = count >= 2 && sum_sq == 0 && min | max != 0;
        (powers, if lacks_squares { known.max(Known::SumOnly) } else { known })
    }

    /// The powers of `count` values from `least` to `least + range`, given their low words.
    /// A sum is known if it fits that range, and the range confines it to so many `bits`.
    #[inline(always)]
    fn within(
        count: u64,
        (sum, sum_sq): (u64, u64),
        least: i128,
        range: u64,
        bits: u32,
    ) -> (Self, Known) {
        let product = |a: u64, b: u64| u128::from(a) * u128::from(b);
        // Measured from `least`, the sums are small enough not to wrap if the range is narrow.
        let above = sum.wrapping_sub(count.wrapping_mul(least as u64));
        let squares = sum_sq.wrapping_sub((least as u64).wrapping_mul(sum.wrapping_add(above)));
        let (most, most_squares) = (product(count, range), product(above, range));
        let (whole_squares, squares_fit) = if count <= 1 {
            (product(above, above), above.wrapping_mul(above) == squares)
        } else {
            let is_enough = product(squares, count) >= product(above, above);
            (squares.into(), u128::from(squares) <= most_squares && is_enough)
        };
        let are_confined = count <= 1 || most_squares >> bits == 0;
        let has_squares = are_confined && squares_fit;
        // Squares that were measured and do not fit show that the range is wrong.
        let is_refuted = are_confined && !squares_fit && sum_sq != 0 && count != 1;
        let known = match most >> bits == 0 && u128::from(above) <= most && !is_refuted {
            true if has_squares => Known::Both,
            true => Known::SumOnly,
            false => Known::Neither,
        };
        let sum = least.wrapping_mul(count.into()).wrapping_add(above.into());
        let moved = Big::signed(least).times(Big::signed(sum).plus(Big::unsigned(above.into())));
        let squares = if has_squares { whole_squares } else { squares.into() };
        (Self { sum, squares: moved.plus(Big::unsigned(squares)) }, known)
    }

    #[inline(always)]
    pub fn mean(self, count: u64) -> f64 {
        let size = Big::unsigned(self.sum.unsigned_abs()).rounded() / count as f64;
        if self.sum < 0 { -size } else { size }
    }

    /// The sum of the squared deviations from the mean.
    #[inline(always)]
    pub fn squared_deviations(self, count: u64) -> f64 {
        let minus_square = Big::signed(self.sum).times(Big::signed(self.sum.wrapping_neg()));
        Big::unsigned(count.into()).times(self.squares).plus(minus_square).rounded() / count as f64
    }
}
