//! Where a simulated thread has panicked, which only a panic hook can learn.

use std::cell::Cell;
use std::panic;
use std::sync::Once;

thread_local! {
    static SITE: Cell<Option<(String, u32)>> = const { Cell::new(None) };
}

/// Puts a hook in front of the program's own, the first time that it can.
pub(crate) fn watch() {
    static HOOKED: Once = Once::new();
    SITE.take();
    if std::thread::panicking() {
        return;
    }
    HOOKED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if crate::thread::is_running() {
                SITE.set(info.location().map(|site| (site.file().to_owned(), site.line())));
            }
            previous(info);
        }));
    });
}

/// The file and the line of the latest panic, unless the program has replaced the hook.
pub(crate) fn take_site() -> Option<(String, u32)> {
    SITE.take()
}
