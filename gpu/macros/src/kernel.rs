//! `#[kernel]`: one signature for the PTX entry, the launch and the simulator.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, ItemFn, Result, ReturnType};

pub fn expand(function: ItemFn) -> Result<TokenStream> {
    let ItemFn { attrs, vis, sig, block } = function;
    if !sig.generics.params.is_empty() {
        let message = "a kernel cannot be generic: write `'_` for lifetimes, \
                       and call a generic function from its body";
        return Err(Error::new_spanned(sig.generics, message));
    }
    if sig.unsafety.is_some() || sig.asyncness.is_some() || sig.abi.is_some() {
        return Err(Error::new_spanned(sig, "a kernel is a plain `fn`"));
    }
    let types = sig.inputs.iter().map(|input| match input {
        FnArg::Typed(argument) => Ok(&argument.ty),
        FnArg::Receiver(this) => Err(Error::new_spanned(this, "a kernel takes no `self`")),
    });
    let types = types.collect::<Result<Vec<_>>>()?;
    let args: Vec<_> = (0..types.len()).map(|n| format_ident!("arg{n}")).collect();
    let (name, inputs) = (&sig.ident, &sig.inputs);
    let (docs, attrs): (Vec<_>, Vec<_>) = attrs.iter().partition(|a| a.path().is_ident("doc"));
    let body = match &sig.output {
        ReturnType::Default => quote! {
            #(#attrs)*
            #[inline(always)]
            fn body(#inputs) #block
        },
        // The host learns of a failed wait by itself. Any other result would be lost.
        ReturnType::Type(_, output) => {
            let result = quote_spanned!(output.span()=> Self::fallible_body(#(#args),*));
            quote! {
                #(#attrs)*
                #[inline(always)]
                fn fallible_body(#inputs) -> #output #block

                #[inline(always)]
                #[allow(clippy::too_many_arguments)]
                fn body(#(#args: #types),*) {
                    let _: ::core::result::Result<(), ::interwarp_gpu::sync::WaitError> = #result;
                }
            }
        }
    };

    Ok(quote! {
        #(#docs)*
        #[allow(non_camel_case_types, dead_code)]
        #[derive(Clone, Copy, Debug)]
        #vis struct #name;

        impl #name {
            #body
        }

        // SAFETY: the entry below has this name and these arguments.
        unsafe impl ::interwarp_gpu::Kernel<(#(#types,)*)> for #name {
            fn entry() -> &'static str {
                ::core::stringify!(#name)
            }
            fn module() -> &'static ::interwarp_gpu::__private::Module {
                const { crate::interwarp_module(::core::module_path!()) }
            }
            fn run((#(#args,)*): (#(#types,)*)) {
                Self::body(#(#args),*)
            }
        }

        ::interwarp_gpu::__entry!(#name, #name::body, (#(#args: #types),*));
    })
}
