//! Sums, extremes, counts and votes over whole buffers.

use std::cmp::Ordering::{Equal, Greater, Less};

use bytemuck::Pod;
use interwarp_gpu::{Number, Output, View};
use interwarp_kernels::reduce as kernels;
use interwarp_kernels::test::Test;
use interwarp_kernels::vote::{WARP_RUN, vote, vote_aligned};

use crate::column::Input;
use crate::runtime::{
    Buffer, Compilation, Completion, Device, Error, LaunchOptions, Report, Result, Stream,
    check_len, unwanted,
};

/// A comparison of each element with one value. As with Rust's operators, NaN
/// passes only `Ne`.
///
/// ```
/// use interwarp::{Device, Predicate};
/// assert_eq!(Device::simulated().count(&[5u32, 0, 9], Predicate::Gt(0))?, 2);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Predicate<T> {
    /// `element == value`
    Eq(T),
    /// `element != value`
    Ne(T),
    /// `element < value`
    Lt(T),
    /// `element <= value`
    Le(T),
    /// `element > value`
    Gt(T),
    /// `element >= value`
    Ge(T),
}

/// Whether a vote asks for all elements to pass, or for any.
#[derive(Clone, Copy, PartialEq)]
enum Quorum {
    Any = 0,
    All = 1,
}

impl<T: Number> Predicate<T> {
    pub(crate) fn test(self) -> Test {
        match self {
            Self::Lt(value) => Test::new(value, Less..=Less),
            Self::Le(value) => Test::new(value, Less..=Equal),
            Self::Eq(value) => Test::new(value, Equal..=Equal),
            Self::Ne(value) => Test::new(value, Equal..=Equal).inverse::<T>(),
            Self::Ge(value) => Test::new(value, Equal..=Greater),
            Self::Gt(value) => Test::new(value, Greater..=Greater),
        }
    }

    /// The kernels know only "any": all elements pass if not any fails.
    fn test_for(self, quorum: Quorum) -> Test {
        if quorum == Quorum::All { self.test().inverse::<T>() } else { self.test() }
    }
}

/// Gives each thread one of its widest loads, where the input is small.
fn sized_for<T: Number>(input: View<'_, T>) -> LaunchOptions {
    LaunchOptions::new().block_threads(kernels::THREADS).items(input.len() * size_of::<T>() / 16)
}

fn runs(len: usize, block_len: usize) -> Result<usize> {
    if block_len == 0 {
        let reason = "a vote's block length must be at least 1".to_owned();
        return Err(Error::InvalidLaunch { reason });
    }
    Ok(len.div_ceil(block_len))
}

/// Reductions and votes. `out` has exactly one element, and a flag is 1 or 0.
impl Stream {
    /// Queues a [`Device::sum`].
    pub fn sum_async<T: Number>(
        &self,
        input: View<'_, T>,
        out: Output<'_, T::Sum>,
    ) -> Result<Completion<()>> {
        check_len("`out`", 1, out.len())?;
        self.run(sized_for(input), kernels::sum, (input, out, self.reducer()))
    }

    /// Queues a [`Device::min`]. Empty input gives the type's largest value, or NaN.
    pub fn min_async<T: Number>(
        &self,
        input: View<'_, T>,
        out: Output<'_, T>,
    ) -> Result<Completion<()>> {
        check_len("`out`", 1, out.len())?;
        self.run(sized_for(input), kernels::extreme, (input, 0, out, self.reducer()))
    }

    /// Queues a [`Device::max`]. Empty input gives the type's smallest value, or NaN.
    pub fn max_async<T: Number>(
        &self,
        input: View<'_, T>,
        out: Output<'_, T>,
    ) -> Result<Completion<()>> {
        check_len("`out`", 1, out.len())?;
        self.run(sized_for(input), kernels::extreme, (input, 1, out, self.reducer()))
    }

    /// Queues a [`Device::count`].
    pub fn count_async<T: Number>(
        &self,
        input: View<'_, T>,
        predicate: Predicate<T>,
        out: Output<'_, u64>,
    ) -> Result<Completion<()>> {
        check_len("`out`", 1, out.len())?;
        let args = (input, predicate.test(), out, 0, unwanted(), self.reducer());
        self.run(sized_for(input), kernels::count, args)
    }

    /// Queues a [`Device::all`].
    pub fn all_async<T: Number>(
        &self,
        input: View<'_, T>,
        predicate: Predicate<T>,
        out: Output<'_, u8>,
    ) -> Result<Completion<()>> {
        self.decide(Quorum::All, input, predicate, out)
    }

    /// Queues a [`Device::any`].
    pub fn any_async<T: Number>(
        &self,
        input: View<'_, T>,
        predicate: Predicate<T>,
        out: Output<'_, u8>,
    ) -> Result<Completion<()>> {
        self.decide(Quorum::Any, input, predicate, out)
    }

    fn decide<T: Number>(
        &self,
        quorum: Quorum,
        input: View<'_, T>,
        predicate: Predicate<T>,
        out: Output<'_, u8>,
    ) -> Result<Completion<()>> {
        check_len("`out`", 1, out.len())?;
        let args =
            (input, predicate.test_for(quorum), unwanted(), quorum as u8, out, self.reducer());
        self.run(sized_for(input), kernels::count, args)
    }

    /// Queues a [`Device::vote_all`]. `flags` has one element for each block.
    pub fn vote_all_async<T: Number>(
        &self,
        input: View<'_, T>,
        block_len: usize,
        predicate: Predicate<T>,
        flags: Output<'_, u8>,
    ) -> Result<Completion<()>> {
        self.vote(Quorum::All, input, block_len, predicate, flags)
    }

    /// Queues a [`Device::vote_any`]. `flags` has one element for each block.
    pub fn vote_any_async<T: Number>(
        &self,
        input: View<'_, T>,
        block_len: usize,
        predicate: Predicate<T>,
        flags: Output<'_, u8>,
    ) -> Result<Completion<()>> {
        self.vote(Quorum::Any, input, block_len, predicate, flags)
    }

    fn vote<T: Number>(
        &self,
        quorum: Quorum,
        input: View<'_, T>,
        block_len: usize,
        predicate: Predicate<T>,
        flags: Output<'_, u8>,
    ) -> Result<Completion<()>> {
        check_len("`flags`", runs(input.len(), block_len)?, flags.len())?;
        let (test, invert) = (predicate.test_for(quorum), quorum as u8);
        let warps_per_block = self.properties().default_block as usize / 32;
        let by_warp = block_len <= WARP_RUN;
        let mut fast = 0;
        if by_warp && (input.as_ptr().addr() | (block_len * size_of::<T>())).is_multiple_of(16) {
            fast = (input.len() / block_len).min(i32::MAX as usize);
        }
        // SAFETY: the two parts are disjoint, and the stream runs their launches in turn.
        let part =
            |start, len| unsafe { Output::from_raw_parts(flags.as_ptr().wrapping_add(start), len) };
        if fast > 0 {
            let options = LaunchOptions::new().blocks(fast.div_ceil(warps_per_block) as u32);
            let packets = (block_len * size_of::<T>() / 16) as u32;
            let queued =
                self.run(options, vote_aligned, (input, packets, test, invert, part(0, fast)));
            if queued.is_err() || fast == flags.len() {
                return queued;
            }
        }
        let (input, flags) = (input.slice(fast * block_len..), part(fast, flags.len() - fast));
        let team = if by_warp { 32 } else { 32 * warps_per_block };
        self.run(
            LaunchOptions::new().items(flags.len() * team),
            vote,
            (input, block_len, test, invert, flags),
        )
    }
}

/// Reductions, each in one launch, and votes.
///
/// ```
/// use interwarp::{Device, Predicate};
///
/// let device = Device::simulated();
/// assert_eq!(device.sum(&[u32::MAX, 1])?, 1 << 32);
/// assert_eq!(device.min(&[2.5f32, -1.0])?, Some(-1.0));
/// assert!(device.any(&[0i32, 3], Predicate::Ne(0))?);
/// assert_eq!(device.vote_all(&[0i32, 0, 0, 3, 0], 2, Predicate::Eq(0))?, [true, false, true]);
/// # Ok::<(), interwarp::Error>(())
/// ```
impl Device {
    /// Starts to compile the kernels of these calls for `T`. [`Compilation`] tells why.
    ///
    /// ```
    /// interwarp::Device::simulated().precompile_reductions::<f32>().wait()?;
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn precompile_reductions<T: Number>(&self) -> Compilation {
        let of = std::any::type_name::<T>();
        let names = format!("sum_{of} extreme_{of} count_{of} vote_{of} vote_aligned_{of}");
        let reductions = self.entries_beside::<(View<'_, T>, _, _), _>(kernels::sum, &names);
        let votes = self.entries_beside::<(View<'_, T>, _, _, _, _), _>(vote, &names);
        Compilation::start(self, [reductions, votes].concat())
    }

    /// The sum, in 64 bits; integers wrap past that. A float sum is the same on
    /// every run over the same input on the same device.
    pub fn sum<T: Number>(&self, input: impl Input<T>) -> Result<T::Sum> {
        self.scalar(input, |input, out| self.stream.sum_async(input, out))
    }

    /// The least element, or `None` for empty input. NaN is skipped unless there
    /// is nothing else, and negative zero is less than zero.
    pub fn min<T: Number>(&self, input: impl Input<T>) -> Result<Option<T>> {
        let least = self.scalar(input.locate(), |input, out| self.stream.min_async(input, out))?;
        Ok((input.locate().len() > 0).then_some(least))
    }

    /// The greatest element, by the rules of [`Self::min`].
    pub fn max<T: Number>(&self, input: impl Input<T>) -> Result<Option<T>> {
        let greatest =
            self.scalar(input.locate(), |input, out| self.stream.max_async(input, out))?;
        Ok((input.locate().len() > 0).then_some(greatest))
    }

    /// The number of elements that pass.
    pub fn count<T: Number>(&self, input: impl Input<T>, predicate: Predicate<T>) -> Result<usize> {
        Ok(self.scalar(input, |input, out| self.stream.count_async(input, predicate, out))?
            as usize)
    }

    /// Whether every element passes. True for empty input.
    pub fn all<T: Number>(&self, input: impl Input<T>, predicate: Predicate<T>) -> Result<bool> {
        Ok(self.scalar(input, |input, out| self.stream.all_async(input, predicate, out))? != 0)
    }

    /// Whether some element passes. False for empty input.
    pub fn any<T: Number>(&self, input: impl Input<T>, predicate: Predicate<T>) -> Result<bool> {
        Ok(self.scalar(input, |input, out| self.stream.any_async(input, predicate, out))? != 0)
    }

    /// For each block of `block_len` elements, whether all pass. The last block may be short.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidLaunch`] if `block_len` is zero.
    pub fn vote_all<T: Number>(
        &self,
        input: impl Input<T>,
        block_len: usize,
        predicate: Predicate<T>,
    ) -> Result<Vec<bool>> {
        booleans(self.vote_all_on_device(input, block_len, predicate)?)
    }

    /// Does a [`Self::vote_all`] that leaves a 1 or a 0 for each block on the device.
    ///
    /// ```
    /// let device = interwarp::Device::simulated();
    /// let flags = device.vote_all_on_device(&[0i32, 0, 0, 3], 2, interwarp::Predicate::Eq(0))?;
    /// assert_eq!(flags.to_vec()?, [1, 0]);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn vote_all_on_device<T: Number>(
        &self,
        input: impl Input<T>,
        block_len: usize,
        predicate: Predicate<T>,
    ) -> Result<Buffer<u8>> {
        self.flags(Quorum::All, input, block_len, predicate)
    }

    /// For each block of `block_len` elements, whether any passes. The last block may be short.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidLaunch`] if `block_len` is zero.
    pub fn vote_any<T: Number>(
        &self,
        input: impl Input<T>,
        block_len: usize,
        predicate: Predicate<T>,
    ) -> Result<Vec<bool>> {
        booleans(self.vote_any_on_device(input, block_len, predicate)?)
    }

    /// Does a [`Self::vote_any`] that leaves its flags on the device, as
    /// [`Self::vote_all_on_device`] does.
    pub fn vote_any_on_device<T: Number>(
        &self,
        input: impl Input<T>,
        block_len: usize,
        predicate: Predicate<T>,
    ) -> Result<Buffer<u8>> {
        self.flags(Quorum::Any, input, block_len, predicate)
    }

    fn scalar<T: Number, R: Pod>(
        &self,
        input: impl Input<T>,
        queue: impl FnOnce(View<'_, T>, Output<'_, R>) -> Result<Completion<()>>,
    ) -> Result<R> {
        input.locate().on(self, |input| {
            let mut report = Report::new(&self.stream)?;
            let _ = queue(input, report.output())?;
            report.read()
        })
    }

    fn flags<T: Number>(
        &self,
        quorum: Quorum,
        input: impl Input<T>,
        block_len: usize,
        predicate: Predicate<T>,
    ) -> Result<Buffer<u8>> {
        // SAFETY: they are returned only if the vote has written them all.
        let mut flags = unsafe { Buffer::uninit(self, runs(input.locate().len(), block_len)?)? };
        input.locate().on(self, |input| {
            self.stream.vote(quorum, input, block_len, predicate, flags.output())?.wait()
        })?;
        Ok(flags)
    }
}

fn booleans(flags: Buffer<u8>) -> Result<Vec<bool>> {
    Ok(flags.to_vec()?.into_iter().map(|flag| flag != 0).collect())
}
