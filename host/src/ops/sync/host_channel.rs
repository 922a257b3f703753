//! The host's ends of channels to and from a running kernel.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use interwarp_gpu::__private::FromParts;
use interwarp_gpu::__private::channel::{self, Cursor, End, Wire};
use interwarp_gpu::sync::{ChannelError, ChannelView, Many};

use super::channel::capacity_for;
use super::watchdog::Watchdog;
use crate::runtime::{Device, Error, LiveWords, Result};

/// How long a wait only polls, before it also asks the driver whether the kernel is still there.
const QUICK_WAIT: Duration = Duration::from_micros(200);

/// The host's end of a channel to a running kernel, which takes the [`Self::view`]'s receiver.
///
/// The channel lies in pinned memory, so a message needs no launch and no call of the driver.
/// Dropping this closes the channel, and does not wait for the kernel.
///
/// Launch the kernel on a [`Stream`](crate::Stream). Until it has ended, any call that needs its
/// other arguments waits for it, as does dropping them or the stream. So make those before the
/// channel, which is then dropped first. The driver may also wait for the kernel when it loads another,
/// or frees a channel of over 16 MB.
///
/// ```standalone_crate
/// use interwarp::gpu::sync::{ChannelView, WaitError};
/// use interwarp::{Device, HostReceiver, HostSender, Stream};
/// # interwarp_gpu::kernel_module!();
///
/// #[interwarp_gpu::kernel]
/// fn square(numbers: ChannelView<'_, u32>, squares: ChannelView<'_, u64>) -> Result<(), WaitError> {
///     // Of all the kernel's threads, one gets the receiver.
///     let Some(mut numbers) = numbers.receiver() else { return Ok(()) };
///     let mut squares = squares.sender().expect("no other thread asks for it");
///     loop {
///         squares.send(u64::from(numbers.receive()?).pow(2))?;
///     }
/// }
///
/// # fn main() -> interwarp::Result<()> {
/// let device = Device::simulated();
/// let server = Stream::new(&device)?;
/// let (mut requests, mut replies) = (HostSender::new(&device, 8)?, HostReceiver::new(&device, 8)?);
/// let serving = server.launch(square, (requests.view(), replies.view()))?;
/// requests.send(12)?;
/// assert_eq!(replies.receive()?, 144);
/// drop(requests);
/// serving.wait()?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct HostSender<T>(HostEnd<T>);

impl<T: Pod> HostSender<T> {
    /// Makes a channel that holds up to `capacity` messages. A capacity of zero counts as one.
    pub fn new(device: &Device, capacity: usize) -> Result<Self> {
        HostEnd::new(device, capacity, End::Sender).map(Self)
    }

    /// The argument for a kernel.
    pub fn view(&self) -> ChannelView<'_, T> {
        self.0.view()
    }

    /// Waits for room, and sends `message`. It need not wait for a launch while there is room.
    ///
    /// # Errors
    ///
    /// [`Error::ChannelClosed`] if either end is closed, or if the channel is full and no queued
    /// kernel has it. [`Error::ChannelDeadline`] if no room comes in time.
    /// [`Error::KernelFailed`] if a kernel has trapped.
    pub fn send(&mut self, message: T) -> Result<()> {
        self.0.repeat(|end| Ok(end.try_send(&message)?.then_some(())))
    }

    /// Sends `message` if there is room, and says whether there was.
    ///
    /// # Errors
    ///
    /// [`Error::ChannelClosed`] if either end is closed.
    pub fn try_send(&mut self, message: T) -> Result<bool> {
        self.0.try_send(&message)
    }

    /// Closes the channel, as dropping this does. The kernel still gets the messages sent so far.
    pub fn close(&mut self) {
        self.0.close();
    }

    /// Sets how long either end may wait for the other: this one from now on, and the kernel's in
    /// later launches. `None` means no limit, which suits a kernel that may long have no request.
    /// [`Watchdog`] gives the default.
    pub fn set_deadline(&mut self, deadline: Option<Duration>) {
        self.0.watchdog.set_deadline(deadline);
    }
}

/// The host's end of a channel from a running kernel, which takes the [`Self::view`]'s sender.
/// [`HostSender`] has an example, and what holds for both.
#[derive(Debug)]
pub struct HostReceiver<T>(HostEnd<T>);

impl<T: Pod> HostReceiver<T> {
    /// Makes a channel that holds up to `capacity` messages. A capacity of zero counts as one.
    pub fn new(device: &Device, capacity: usize) -> Result<Self> {
        HostEnd::new(device, capacity, End::Receiver).map(Self)
    }

    /// The argument for a kernel.
    pub fn view(&self) -> ChannelView<'_, T> {
        self.0.view()
    }

    /// Waits for the next message, and takes it.
    ///
    /// # Errors
    ///
    /// [`Error::ChannelClosed`] after the last message, once the sender is dropped or no queued
    /// kernel has the channel. [`Error::ChannelDeadline`] if no message comes in time.
    /// [`Error::KernelFailed`] if a kernel has trapped.
    pub fn receive(&mut self) -> Result<T> {
        self.0.repeat(HostEnd::try_receive)
    }

    /// Takes the next message, if there is one.
    ///
    /// # Errors
    ///
    /// [`Error::ChannelClosed`] after the last message, once the sender is dropped.
    pub fn try_receive(&mut self) -> Result<Option<T>> {
        self.0.try_receive()
    }

    /// Closes the channel, as dropping this does. It receives no more messages.
    pub fn close(&mut self) {
        self.0.close();
    }

    /// Sets how long either end may wait for the other, as [`HostSender::set_deadline`] does.
    pub fn set_deadline(&mut self, deadline: Option<Duration>) {
        self.0.watchdog.set_deadline(deadline);
    }
}

struct HostEnd<T> {
    words: ManuallyDrop<LiveWords>,
    end: End,
    cursor: Cursor,
    capacity: u32,
    is_closed: bool,
    watchdog: Watchdog,
    _messages: PhantomData<T>,
}

impl<T: Pod> HostEnd<T> {
    fn new(device: &Device, capacity: usize, end: End) -> Result<Self> {
        let (capacity, watchdog) = (capacity_for(capacity)?, Watchdog::new(device)?);
        let words = ManuallyDrop::new(LiveWords::zeroed(device, channel::words::<T>(capacity))?);
        words.store(end.claim(), 1);
        let cursor = Cursor::new(capacity);
        Ok(Self {
            words,
            end,
            cursor,
            capacity,
            is_closed: false,
            watchdog,
            _messages: PhantomData,
        })
    }

    fn view(&self) -> ChannelView<'_, T> {
        let parts = (self.words.view(), self.watchdog.view(), self.capacity, true);
        // SAFETY: the words were made for this capacity, and are aligned to 256 bytes.
        unsafe { Many::<ChannelView<'_, T>>::from_parts(parts) }.at(0)
    }

    /// Makes one `attempt`, unless this end is closed.
    fn attempt<R>(
        &mut self,
        attempt: impl FnOnce(&mut Cursor, &LiveWords) -> Result<R, ChannelError>,
    ) -> Result<R> {
        let outcome = (!self.is_closed).then(|| attempt(&mut self.cursor, &self.words).ok());
        outcome.flatten().ok_or(Error::ChannelClosed)
    }

    fn try_send(&mut self, message: &T) -> Result<bool> {
        self.attempt(|cursor, words| {
            // The word is in the host's own memory, so a look costs next to nothing.
            cursor.look_at_receiver(words);
            cursor.try_send(words, message)
        })
    }

    fn try_receive(&mut self) -> Result<Option<T>> {
        self.attempt(|cursor, words| {
            let mut message = T::zeroed();
            match cursor.try_receive(words, &mut message) {
                true => Ok(Some(message)),
                false => cursor.look_at_sender(words).map(|()| None),
            }
        })
    }

    /// Repeats `attempt` until it gives a value, no kernel is left, or the deadline passes.
    fn repeat<R>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<Option<R>>) -> Result<R> {
        let (start, mut is_alone, mut is_overdue) = (Instant::now(), false, false);
        loop {
            // One more attempt follows each verdict, for a message that came just before it.
            if let Some(result) = attempt(self)? {
                return Ok(result);
            } else if is_alone {
                return Err(Error::ChannelClosed);
            } else if is_overdue {
                return Err(Error::ChannelDeadline);
            }
            let waited = start.elapsed();
            self.words.pause(waited);
            is_overdue = self.watchdog.deadline().is_some_and(|deadline| waited > deadline);
            // This borrow keeps any new launch from getting the view.
            is_alone = (is_overdue || waited > QUICK_WAIT) && self.words.is_idle()?;
        }
    }
}

impl<T> HostEnd<T> {
    fn close(&mut self) {
        self.cursor.close(&*self.words, self.end);
        self.is_closed = true;
    }
}

impl<T> Drop for HostEnd<T> {
    fn drop(&mut self) {
        self.close();
        // SAFETY: nothing uses the field afterwards.
        self.watchdog.outlast_kernels_with(unsafe { ManuallyDrop::take(&mut self.words) });
    }
}

impl<T> fmt::Debug for HostEnd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Channel");
        fields.field("capacity", &self.capacity).field("is_closed", &self.is_closed).finish()
    }
}

impl Wire for LiveWords {
    fn load(&self, index: usize) -> u64 {
        self.load(index, false)
    }

    fn store(&self, index: usize, value: u64) {
        self.store(index, value);
    }

    fn load_pair(&self, index: usize, acquires: bool) -> [u64; 2] {
        [index, index + 1].map(|index| self.load(index, acquires))
    }

    fn store_pair(&self, index: usize, pair: [u64; 2], releases: bool) {
        if releases {
            self.release();
        }
        self.store(index, pair[0]);
        self.store(index + 1, pair[1]);
    }
}
