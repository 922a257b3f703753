//! A channel from one sender to one receiver, of which either may be the host.

pub(crate) mod protocol;

use core::fmt;
use core::marker::PhantomData;

use bytemuck::Pod;

use self::protocol::{Cursor, End, Wire};
use super::site::Many;
use super::watch::{WaitError, WaitKind, WatchdogView};
use crate::__private::FromParts;
use crate::atomic::{Acquire, Atomic, Relaxed, Release, Scope, fence};
use crate::kernel::Region;
use crate::{AtomicView, KernelArg, arch};

/// Why a message was not sent or received. [`ChannelView`] has an example.
///
/// It converts to a [`WaitError`], so a kernel can end with `?`. Only a deadline is then an error
/// for the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
// As wide as a register, so that a result's message is not taken apart to make room for it.
#[repr(u32)]
pub enum ChannelError {
    /// The other end has been dropped. A receiver learns that after the last message.
    Closed,
    /// The wait gave up, as a [`WaitError`] says.
    Deadline,
}

impl fmt::Display for ChannelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed => "the other end of the channel is closed",
            Self::Deadline => "gave up waiting for the other end of the channel",
        })
    }
}

impl core::error::Error for ChannelError {}

impl From<ChannelError> for WaitError {
    #[inline(always)]
    fn from(_: ChannelError) -> Self {
        Self(WaitKind::Channel)
    }
}

/// A kernel's handle on the host's `Channel`, `HostSender` or `HostReceiver`: a bounded FIFO
/// channel for messages of any size.
///
/// One thread takes its [`Sender`], and one its [`Receiver`]. Dropping either closes the channel.
/// Each message is received once, whole, and receiving acquires what the send released.
///
/// ```
/// use interwarp_gpu::sync::{ChannelError, ChannelView};
///
/// /// Answers requests until either channel is closed.
/// fn serve(requests: ChannelView<'_, [f32; 16]>, sums: ChannelView<'_, f32>) -> Result<(), ChannelError> {
///     let (Some(mut requests), Some(mut sums)) = (requests.receiver(), sums.sender()) else {
///         panic!("another thread has taken an end");
///     };
///     loop {
///         sums.send(requests.receive()?.iter().sum())?;
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ChannelView<'a, T> {
    words: AtomicView<'a, u64>,
    watchdog: WatchdogView<'a>,
    capacity: u32,
    /// 1 if the host holds one end, else 0.
    reaches_host: u32,
    _messages: PhantomData<T>,
}

// SAFETY: the layout is `repr(C)`, and these are all that it reaches.
unsafe impl<T: Pod> KernelArg for ChannelView<'_, T> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.words.regions(visit);
        self.watchdog.regions(visit);
    }
}

impl<'a, T: Pod> FromParts for Many<ChannelView<'a, T>> {
    /// The words of the channels, aligned to 16 bytes; their capacity, which is not zero; and
    /// whether the host holds an end.
    type Parts = (AtomicView<'a, u64>, WatchdogView<'a>, u32, bool);

    unsafe fn from_parts((words, watchdog, capacity, reaches_host): Self::Parts) -> Self {
        let reaches_host = reaches_host.into();
        Self(ChannelView { words, watchdog, capacity, reaches_host, _messages: PhantomData })
    }
}

impl<'a, T: Pod> Many<ChannelView<'a, T>> {
    /// The number of channels.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.words.len() / protocol::words::<T>(self.0.capacity)
    }

    /// Whether there are no channels.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.words.is_empty()
    }

    /// One of the channels. The host may call it too.
    ///
    /// # Panics
    ///
    /// If the index is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn at(self, index: usize) -> ChannelView<'a, T> {
        if index >= self.len() {
            arch::out_of_bounds(index, self.len());
        }
        let words = protocol::words::<T>(self.0.capacity);
        ChannelView { words: self.0.words.slice(index * words..(index + 1) * words), ..self.0 }
    }
}

impl<'a, T: Pod> ChannelView<'a, T> {
    /// The most messages that can wait in the channel.
    #[inline(always)]
    pub fn capacity(self) -> usize {
        self.capacity as usize
    }

    /// Takes the sending end, unless a thread or the host has taken it before. Wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn sender(self) -> Option<Sender<'a, T>> {
        self.claim(End::Sender).map(|cursor| Sender { link: Link(self), cursor })
    }

    /// Takes the receiving end, unless a thread or the host has taken it before. Wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn receiver(self) -> Option<Receiver<'a, T>> {
        self.claim(End::Receiver).map(|cursor| Receiver { link: Link(self), cursor })
    }

    #[inline(always)]
    #[track_caller]
    fn claim(self, end: End) -> Option<Cursor> {
        // The host sets its claim before any launch, so this scope is enough.
        let was_taken = self.words.at(end.claim()).swap(1, Relaxed, Scope::Device) != 0;
        (!was_taken).then(|| Cursor::new(self.capacity))
    }
}

/// A kernel's way to a channel's words. They are accessed at system scope, which costs nothing
/// more. Only a fence does, and that has the scope of the other end.
#[derive(Debug)]
struct Link<'a, T>(ChannelView<'a, T>);

impl<T> Link<'_, T> {
    #[inline(always)]
    fn word(&self, index: usize) -> Atomic<'_, u64> {
        // SAFETY: the view has all of a channel's words, and the protocol names only those.
        unsafe { AtomicView::from_raw_parts(self.0.words.as_ptr().add(index), 1) }.at(0)
    }
}

impl<T> Wire for Link<'_, T> {
    #[inline(always)]
    #[track_caller]
    fn load(&self, index: usize) -> u64 {
        self.word(index).load(Relaxed, Scope::System)
    }

    #[inline(always)]
    #[track_caller]
    fn store(&self, index: usize, value: u64) {
        self.word(index).store(value, Relaxed, Scope::System);
    }

    #[inline(always)]
    #[track_caller]
    fn load_pair(&self, index: usize, acquires: bool) -> [u64; 2] {
        let word = self.word(index);
        // SAFETY: the index is even, and the next word is the channel's too.
        unsafe {
            match acquires {
                // Pairs with the fences below, or with the host's.
                true => word.load_with_next(Acquire, Scope::System),
                false => word.load_with_next(Relaxed, Scope::System),
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    fn store_pair(&self, index: usize, pair: [u64; 2], releases: bool) {
        if releases && self.0.reaches_host == 0 {
            fence(Release, Scope::Device);
        } else if releases {
            fence(Release, Scope::System);
        }
        // SAFETY: as above.
        unsafe { self.word(index).store_with_next(pair, Relaxed, Scope::System) }
    }
}

/// The sending end of a [`ChannelView`], which has an example. Dropping it closes the channel.
///
/// It looks at the receiver only when it knows of no more room. So up to the channel's capacity of
/// messages may still be accepted after the receiver has closed. Nobody receives those.
#[derive(Debug)]
pub struct Sender<'a, T> {
    link: Link<'a, T>,
    cursor: Cursor,
}

impl<T: Pod> Sender<'_, T> {
    /// Waits for room, and sends `message`. Blocking.
    #[inline(always)]
    #[track_caller]
    pub fn send(&mut self, message: T) -> Result<(), ChannelError> {
        let mut wait = self.link.0.watchdog.begin(WaitKind::Channel);
        while !self.try_send(message)? {
            wait.pause(0).map_err(|_| ChannelError::Deadline)?;
        }
        Ok(())
    }

    /// Sends `message` if it sees room, and says whether it did. Wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn try_send(&mut self, message: T) -> Result<bool, ChannelError> {
        self.cursor.try_send(&self.link, &message)
    }
}

impl<T> Drop for Sender<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.cursor.close(&self.link, End::Sender);
    }
}

/// The receiving end of a [`ChannelView`], which has an example. Dropping it closes the channel.
#[derive(Debug)]
pub struct Receiver<'a, T> {
    link: Link<'a, T>,
    cursor: Cursor,
}

impl<T: Pod> Receiver<'_, T> {
    /// Waits for the next message, and takes it. Blocking.
    #[inline(always)]
    #[track_caller]
    pub fn receive(&mut self) -> Result<T, ChannelError> {
        let mut message = T::zeroed();
        self.receive_into(&mut message).map(|()| message)
    }

    #[inline(always)]
    #[track_caller]
    fn receive_into(&mut self, message: &mut T) -> Result<(), ChannelError> {
        /// The polls before it also looks at the sender and the clock, which delays a message.
        const QUICK_POLLS: u32 = 16;
        let (mut wait, mut polls) = (self.link.0.watchdog.begin(WaitKind::Channel), 0);
        while !self.cursor.try_receive(&self.link, message) {
            if polls < QUICK_POLLS {
                polls += 1;
            } else {
                self.cursor.look_at_sender(&self.link)?;
                wait.pause(0).map_err(|_| ChannelError::Deadline)?;
            }
        }
        Ok(())
    }

    /// Takes the next message, if it sees one. Wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn try_receive(&mut self) -> Result<Option<T>, ChannelError> {
        let mut message = T::zeroed();
        if self.cursor.try_receive(&self.link, &mut message) {
            return Ok(Some(message));
        }
        self.cursor.look_at_sender(&self.link).map(|()| None)
    }
}

impl<T> Drop for Receiver<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.cursor.close(&self.link, End::Receiver);
    }
}
