//! `#[kernel]`: one signature for the PTX entry, the launch and the simulator.
//!
//! A plain kernel becomes a unit struct. A generic or unsafe one becomes a struct that only a
//! function of the same name returns, since a function can take generic arguments and be unsafe.

mod instances;
mod options;

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Attribute, Error, FnArg, Ident, ItemFn, Result, ReturnType, Signature, Type, parse_quote,
};

pub use self::options::Options;

pub fn expand(function: &ItemFn, options: &Options) -> Result<TokenStream> {
    let sig = &function.sig;
    check(sig, options)?;
    let types = sig.inputs.iter().map(|input| match input {
        FnArg::Typed(argument) => Ok(&*argument.ty),
        FnArg::Receiver(this) => Err(Error::new_spanned(this, "a kernel takes no `self`")),
    });
    let types = types.collect::<Result<Vec<_>>>()?;
    let args: Vec<_> = (0..types.len()).map(|n| format_ident!("arg{n}")).collect();
    let name = &sig.ident;
    let (docs, attrs): (Vec<_>, Vec<_>) =
        function.attrs.iter().partition(|attr| attr.path().is_ident("doc"));
    let (handle, body) = (handle(function, &docs), body(function, &attrs, &args, &types));

    let mut listed = sig.generics.clone();
    let (entries, (list, entry)) = if options.instances.is_empty() {
        let entry = quote!(::interwarp_gpu::__entry!(#name, #name::body, (#(#args: #types),*)););
        (entry, (quote!(), quote!(::core::stringify!(#name))))
    } else {
        if options.class.is_none() {
            let is_listed = parse_quote!(Self: ::interwarp_gpu::KernelInstance);
            listed.make_where_clause().predicates.push(is_listed);
        }
        (instances::entries(sig, &types, options), instances::lookup(sig, options))
    };
    let (parameters, arguments, bounds) = sig.generics.split_for_impl();
    let listed = &listed.where_clause;
    let launch_bounds = options.max_block_threads.as_ref().map(|threads| {
        let blocks = options.min_blocks_per_sm.clone().unwrap_or(parse_quote!(1));
        quote! {
            fn bounds() -> ::core::option::Option<::interwarp_gpu::__private::LaunchBounds> {
                ::core::option::Option::Some(const {
                    ::interwarp_gpu::__private::LaunchBounds::new(#threads, #blocks)
                })
            }
        }
    });

    Ok(quote! {
        #handle

        impl #parameters #name #arguments #bounds {
            #body
        }

        // SAFETY: the entry has this name and these arguments.
        unsafe impl #parameters ::interwarp_gpu::Kernel<(#(#types,)*)> for #name #arguments #listed {
            fn entry() -> &'static str {
                #entry
            }
            fn module() -> &'static ::interwarp_gpu::__private::Module {
                const { crate::interwarp_module(::core::module_path!()) }
            }
            #launch_bounds
            unsafe fn run((#(#args,)*): (#(#types,)*)) {
                // SAFETY: the caller keeps the kernel's contract.
                unsafe { Self::body(#(#args),*) }
            }
        }

        #list
        #entries
    })
}

fn check(sig: &Signature, options: &Options) -> Result<()> {
    let is_generic = !sig.generics.params.is_empty();
    let (span, message) = if let Some(lifetime) = sig.generics.lifetimes().next() {
        (lifetime.span(), "a kernel names no lifetime: write `'_`")
    } else if sig.asyncness.is_some() || sig.abi.is_some() {
        (sig.span(), "a kernel is a `fn` or an `unsafe fn`, with no ABI of its own")
    } else if is_generic && options.instances.is_empty() {
        let message = "a generic kernel lists what to compile for the GPU, as in \
                       `#[kernel(instances(sum_u32<u32>, sum_f64<f64>))]`";
        (sig.generics.span(), message)
    } else if !is_generic && (!options.instances.is_empty() || options.class.is_some()) {
        (sig.ident.span(), "only a generic kernel has instances")
    } else if let (Some(blocks), None) = (&options.min_blocks_per_sm, &options.max_block_threads) {
        (blocks.span(), "`min_blocks_per_sm` needs `max_block_threads`, the size of those blocks")
    } else {
        return Ok(());
    };
    Err(Error::new(span, message))
}

/// The type that implements `Kernel`, and the value that a launch takes.
fn handle(function: &ItemFn, docs: &[&Attribute]) -> TokenStream {
    let ItemFn { vis, sig: Signature { ident: name, generics, unsafety, .. }, .. } = function;
    if generics.params.is_empty() && unsafety.is_none() {
        return quote! {
            #(#docs)*
            #[allow(non_camel_case_types, dead_code)]
            #[derive(Clone, Copy, Debug)]
            #vis struct #name;
        };
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let types = generics.type_params().map(|parameter| &parameter.ident);
    let doc = format!("The type of the kernel that [`{name}()`] returns.");
    let by_name = unsafety.is_none().then(|| {
        quote! {
            // SAFETY: the kernel is a safe function.
            unsafe impl #parameters ::interwarp_gpu::__private::SafeKernel
                for #name #arguments #bounds {}
        }
    });
    quote! {
        #[doc = #doc]
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #name #parameters #bounds {
            permit: ::interwarp_gpu::__private::UnsafeLaunch<(#(#types,)*)>,
        }

        impl #parameters ::core::marker::Copy for #name #arguments #bounds {}

        #[automatically_derived]
        impl #parameters ::core::clone::Clone for #name #arguments #bounds {
            fn clone(&self) -> Self {
                *self
            }
        }

        #by_name

        #(#docs)*
        #[allow(dead_code)]
        #vis const #unsafety fn #name #parameters() -> #name #arguments #bounds {
            // SAFETY: this function is unsafe if the kernel is.
            #name { permit: unsafe { ::interwarp_gpu::__private::UnsafeLaunch::new() } }
        }
    }
}

/// The kernel's code, and `body`, which calls it and returns nothing.
fn body(function: &ItemFn, attrs: &[&Attribute], args: &[Ident], types: &[&Type]) -> TokenStream {
    let ItemFn { sig: Signature { inputs, output, unsafety, .. }, block, .. } = function;
    let call = quote_spanned!(output.span()=> Self::code(#(#args),*));
    let call = match output {
        ReturnType::Default => call,
        // The host learns of a failed wait by itself. Any other result would be lost.
        ReturnType::Type(..) => {
            quote!(let _: ::core::result::Result<(), ::interwarp_gpu::sync::WaitError> = #call;)
        }
    };
    quote! {
        #(#attrs)*
        #[inline(always)]
        #unsafety fn code(#inputs) #output #block

        #[inline(always)]
        #[allow(clippy::too_many_arguments, unused_unsafe)]
        unsafe fn body(#(#args: #types),*) {
            // SAFETY: the caller keeps the kernel's contract, if it has one.
            unsafe { #call }
        }
    }
}
