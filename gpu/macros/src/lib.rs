//! The macros of `interwarp-gpu`, which re-exports and documents them. Do not
//! depend on this crate: it may change in any release.

mod derive;
mod kernel;

use proc_macro::TokenStream;
use quote::quote;
use syn::{Error, parse_macro_input};

/// Turns a function into a kernel.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, function: TokenStream) -> TokenStream {
    let mut parsed = kernel::Options::default();
    let parser = syn::meta::parser(|option| parsed.parse(&option));
    parse_macro_input!(options with parser);
    let expanded = kernel::expand(&parse_macro_input!(function), &parsed);
    expanded.unwrap_or_else(Error::into_compile_error).into()
}

/// Derives `Item`.
#[proc_macro_derive(Item)]
pub fn item(input: TokenStream) -> TokenStream {
    let expanded = derive::item(parse_macro_input!(input), quote!(::interwarp_gpu));
    expanded.unwrap_or_else(Error::into_compile_error).into()
}

/// Derives `Item` in a crate that depends on `interwarp` alone.
#[proc_macro_derive(HostItem)]
pub fn host_item(input: TokenStream) -> TokenStream {
    let expanded = derive::item(parse_macro_input!(input), quote!(::interwarp));
    expanded.unwrap_or_else(Error::into_compile_error).into()
}

/// Derives `KernelArg`.
#[proc_macro_derive(KernelArg)]
pub fn kernel_arg(input: TokenStream) -> TokenStream {
    let expanded = derive::kernel_arg(parse_macro_input!(input));
    expanded.unwrap_or_else(Error::into_compile_error).into()
}
