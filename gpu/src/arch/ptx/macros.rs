//! The parts of the public macros that differ on the GPU.

// Without its attribute, `rustc_codegen_nvvm` silently emits no entry.
#[cfg(target_feature = "compute_50")]
#[doc(hidden)]
#[macro_export]
macro_rules! __mark_entry {
    ($entry:item) => {
        #[nvvm_internal::kernel]
        $entry
    };
}

#[cfg(not(target_feature = "compute_50"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __mark_entry {
    ($entry:item) => {
        $entry
    };
}

#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(abi_ptx)]
macro_rules! __entry {
    ($name:ident, $body:expr, ($($arg:ident: $type:ty),*)) => {
        const _: () = {
            $crate::__mark_entry! {
                #[unsafe(no_mangle)]
                #[allow(improper_ctypes_definitions, unused_unsafe, clippy::too_many_arguments)]
                extern "ptx-kernel" fn $name($($arg: $type),*) {
                    // SAFETY: whoever launches an unsafe kernel keeps its contract.
                    unsafe { $body($($arg),*) }
                }
            }
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __ptx_text {
    ($($path:tt)*) => {
        ""
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __panic_handler {
    () => {
        #[panic_handler]
        fn interwarp_panic(info: &::core::panic::PanicInfo<'_>) -> ! {
            $crate::__private::on_panic(info)
        }
    };
}

// Declared inside `asm!`, an array would exist once per copy of that block.
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(asm_experimental_arch)]
macro_rules! __shared_declare {
    ($symbol:expr, $bytes:expr) => {
        ::core::arch::global_asm!(
            ::core::concat!(".shared .align 16 .b8 ", $symbol, "[{}];"),
            const $bytes,
        );
    };
}

#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(asm_experimental_arch)]
macro_rules! __shared_address {
    ($symbol:expr, $bytes:expr) => {{
        let address: *mut u8;
        // SAFETY: it only takes the address of the array that `__shared_declare` made.
        unsafe {
            ::core::arch::asm!(
                ::core::concat!("cvta.shared.u64 {}, ", $symbol, ";"),
                out(reg64) address,
                options(pure, nomem, nostack),
            );
        }
        $crate::__private::shared_anchor(address)
    }};
}

// Only inside `asm!` can an array's size be generic. A function that is never inlined has one copy
// of it, and the comment keeps two such functions from being merged.
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(asm_experimental_arch)]
macro_rules! __shared_generic_address {
    ($symbol:expr, $bytes:expr, $($parameter:ident),*) => {{
        let address: *mut u8;
        // SAFETY: it only declares an array, and takes its address.
        unsafe {
            ::core::arch::asm!(
                "{{ .shared .align 16 .b8 array[{bytes}]; cvta.shared.u64 {address}, array; }}",
                ::core::concat!("// ", $symbol, $(" {", ::core::stringify!($parameter), "}"),*),
                address = out(reg64) address,
                bytes = const if $bytes == 0 { 1 } else { $bytes },
                $($parameter = const $parameter as u64,)*
                options(pure, nomem, nostack),
            );
        }
        address
    }};
}
