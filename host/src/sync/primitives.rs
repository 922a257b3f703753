//! The owners of the primitives that are a few words each.

use bytemuck::Pod;
use interwarp_gpu::__private::{Primitive, many};
use interwarp_gpu::sync::{
    CellView, LatchView, MailboxView, Many, MutexView, OnceCellView, SemaphoreView,
};

use super::{Watchdog, watched};
use crate::{Buffer, Device, Error, Result};

/// Primitives of one kind in a row.
#[derive(Debug)]
struct Row {
    words: Buffer<u64>,
    /// The words that each starts with.
    initial: Vec<u64>,
    watchdog: Watchdog,
}

impl Row {
    fn new<P: Primitive>(device: &Device, len: usize, initial: P::Initial) -> Result<Self> {
        let limit = isize::MAX as usize / 8 / P::WORDS;
        if len > limit {
            return Err(Error::TooLarge { what: "a number of primitives", requested: len, limit });
        }
        let mut row = Self {
            words: Buffer::for_container(device, len * P::WORDS)?,
            initial: Vec::new(),
            watchdog: Watchdog::new(device)?,
        };
        row.reset_to::<P>(initial).map(|()| row)
    }

    fn reset_to<P: Primitive>(&mut self, initial: P::Initial) -> Result<()> {
        self.initial = (0..P::WORDS).map(|index| P::initial_word(&initial, index)).collect();
        self.reset()
    }

    fn reset(&mut self) -> Result<()> {
        self.words.copy_from(&self.initial.repeat(self.words.len() / self.initial.len()))?;
        self.watchdog.reset()
    }

    fn states<P: Primitive>(&self, len: usize) -> Result<Vec<P::State>> {
        Ok(self.words.read(..len * P::WORDS)?.chunks(P::WORDS).map(P::state).collect())
    }
}

/// Declares an owner. The named argument is that of its constructors.
macro_rules! owner {
    (@reset_to $name:ident $view:ident [$($item:ident)?]) => {};
    (@reset_to $name:ident $view:ident [$($item:ident)?] $initial:ident: $type:ty) => {
        impl$(<$item: Pod>)? $name$(<$item>)? {
            /// Resets it to another starting state, to which each later [`Self::reset`] returns.
            pub fn reset_to(&mut self, $initial: $type) -> Result<()> {
                self.row.reset_to::<$view<'_ $(, $item)?>>($initial)
            }
        }
    };
    (
        $(#[$doc:meta])* $name:ident $(<$item:ident>)? ($($initial:ident: $type:ty)?): $view:ident;
        $(#[$state_doc:meta])* $state:ident -> $state_type:ty
    ) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name$(<$item>)? {
            row: Row,
            _value: std::marker::PhantomData<($($item,)?)>,
        }

        impl$(<$item: Pod>)? $name$(<$item>)? {
            /// Makes a single primitive on the device.
            pub fn new(device: &Device $(, $initial: $type)?) -> Result<Self> {
                Self::many(device, 1 $(, $initial)?)
            }

            /// Makes `len` primitives that start alike, for [`Self::views`] and [`Self::to_vec`].
            #[allow(unused_parens, reason = "they make `()` where there is no argument")]
            pub fn many(device: &Device, len: usize $(, $initial: $type)?) -> Result<Self> {
                let row = Row::new::<$view<'_ $(, $item)?>>(device, len, ($($initial)?))?;
                Ok(Self { row, _value: std::marker::PhantomData })
            }

            /// The argument for a kernel. If there are many primitives, it is the first.
            /// Copies of it may be in use on several streams at once.
            ///
            /// # Panics
            ///
            /// If there are none.
            #[track_caller]
            pub fn view(&mut self) -> $view<'_ $(, $item)?> {
                self.views().at(0)
            }

            /// The argument for a kernel that uses all the primitives that [`Self::many`] made.
            pub fn views(&mut self) -> Many<$view<'_ $(, $item)?>> {
                let words = self.row.words.atomic_view();
                // SAFETY: a buffer is global memory, aligned to 256 bytes.
                unsafe { many(words.as_ptr(), words.len(), self.row.watchdog.view()) }
            }

            $(#[$state_doc])*
            /// It waits for the queued work. If there are many primitives, it reads the first.
            pub fn $state(&self) -> Result<$state_type> {
                crate::error::check_len("the row", 1, self.len().min(1))?;
                Ok(self.row.states::<$view<'_ $(, $item)?>>(1)?.remove(0))
            }

            #[doc = concat!("[`Self::", stringify!($state), "`] for each of the primitives that [`Self::many`] made.")]
            pub fn to_vec(&self) -> Result<Vec<$state_type>> {
                self.row.states::<$view<'_ $(, $item)?>>(self.len())
            }

            fn len(&self) -> usize {
                self.row.words.len() / self.row.initial.len()
            }

            /// Makes it as it was when new, except for its deadline. This ends its poisoning.
            pub fn reset(&mut self) -> Result<()> {
                self.row.reset()
            }

            watched!(row.watchdog);
        }

        owner!(@reset_to $name $view [$($item)?] $($initial: $type)?);
    };
}

owner! {
    /// The owner of a [`MutexView`]: a fair lock around a value.
    ///
    /// ```
    /// let mut range = interwarp::Mutex::new(&interwarp::Device::simulated(), [0.5f32, 2.0])?;
    /// let argument = range.view();
    /// assert_eq!(range.get()?, [0.5, 2.0]);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    Mutex<T>(value: T): MutexView;
    /// The value, as the last unlock left it.
    get -> T
}

owner! {
    /// The owner of a [`SemaphoreView`]: a fair counting semaphore, which starts with
    /// up to 2^63 - 1 permits.
    ///
    /// ```
    /// let seats = interwarp::Semaphore::new(&interwarp::Device::simulated(), 4)?;
    /// assert_eq!(seats.available()?, 4);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    Semaphore(permits: u64): SemaphoreView;
    /// The number of free permits.
    available -> u64
}

owner! {
    /// The owner of a [`OnceCellView`]: a value that a kernel writes once.
    ///
    /// ```
    /// let leaders = interwarp::OnceCell::<u32>::many(&interwarp::Device::simulated(), 2)?;
    /// assert_eq!(leaders.to_vec()?, [None, None]);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    OnceCell<T>(): OnceCellView;
    /// The value, if it has been made.
    get -> Option<T>
}

owner! {
    /// The owner of a [`LatchView`]: a flag, or a count of up to 2^63 - 1 to wait for.
    ///
    /// ```
    /// let flag = interwarp::Latch::new(&interwarp::Device::simulated(), 1)?;
    /// assert_eq!(flag.count()?, 1);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    Latch(count: u64): LatchView;
    /// The count that is left, which is zero once it is open.
    count -> u64
}

owner! {
    /// The owner of a [`CellView`]: 8 or 16 bytes that never tear.
    ///
    /// ```
    /// let position = interwarp::Cell::new(&interwarp::Device::simulated(), [1.0f32; 4])?;
    /// assert_eq!(position.get()?, [1.0; 4]);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    Cell<T>(value: T): CellView;
    /// The value.
    get -> T
}

owner! {
    /// The owner of a [`MailboxView`]: a box for one message of any size.
    ///
    /// ```
    /// let inbox = interwarp::Mailbox::<[f64; 9]>::new(&interwarp::Device::simulated())?;
    /// assert_eq!(inbox.peek()?, None);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    Mailbox<T>(): MailboxView;
    /// The message that nobody has received, if there is one.
    peek -> Option<T>
}
