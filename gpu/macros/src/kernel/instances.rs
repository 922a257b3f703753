//! The PTX entries of a generic kernel, and how a launch finds its own.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Signature, Type, TypeParam, parse_quote};

use super::options::{Instance, Options};

/// An entry for each instance. `types` are those of the kernel's arguments.
pub fn entries(signature: &Signature, types: &[&Type], options: &Options) -> TokenStream {
    let name = &signature.ident;
    let mut generics = signature.generics.clone();
    for TypeParam { ident, .. } in signature.generics.type_params() {
        generics.make_where_clause().predicates.push(parse_quote!(#ident: 'static));
    }
    let (parameters, arguments, lasting) = generics.split_for_impl();
    let places = Vec::from_iter(0..types.len());
    let args = Vec::from_iter(places.iter().map(|n| format_ident!("arg{n}")));
    // The compiler puts an instance's types into the signature, by way of this trait.
    let impls = types.iter().enumerate().map(|(place, ty)| {
        let ty = with_static_lifetimes(ty.to_token_stream());
        quote! {
            impl #parameters InterwarpArgument<#place> for #name #arguments #lasting {
                type Type = #ty;
            }
        }
    });
    let entries = options.instances.iter().map(|Instance { entry, arguments }| {
        let kernel = quote!(#name #arguments);
        quote! {
            ::interwarp_gpu::__entry!(
                #entry,
                <#kernel>::body,
                (#(#args: <#kernel as InterwarpArgument<#places>>::Type),*)
            );
            // The host checks the kernel's bounds too, though it compiles no entry.
            let _ = <#kernel>::body;
        }
    });
    quote! {
        #[allow(dead_code)]
        const _: () = {
            trait InterwarpArgument<const PLACE: usize> {
                type Type;
            }
            #(#impls)*
            #(#entries)*
        };
    }
}

/// The items that list the instances, and the constant expression for the entry's name.
pub fn lookup(signature: &Signature, options: &Options) -> (TokenStream, TokenStream) {
    let name = &signature.ident;
    let (parameters, arguments, bounds) = signature.generics.split_for_impl();
    let entries = options.instances.iter().map(|instance| instance.entry.to_string());
    let listed = options.instances.iter().map(|instance| &instance.arguments);
    let Some(class) = &options.class else {
        let items = quote! {#(
            // SAFETY: this entry is compiled for these arguments.
            unsafe impl ::interwarp_gpu::KernelInstance for #name #listed {
                const ENTRY: &'static str = #entries;
            }
        )*};
        return (items, quote!(<Self as ::interwarp_gpu::KernelInstance>::ENTRY));
    };
    let items = quote! {
        impl #parameters #name #arguments #bounds {
            const CLASS: &'static [usize] = &#class;
        }
    };
    let missing = format!("the kernel `{name}` lists no instance of this class");
    let entry = quote! {
        const {
            let instances = [#((#entries, <#name #listed>::CLASS)),*];
            ::interwarp_gpu::__private::entry_of_class(Self::CLASS, &instances).expect(#missing)
        }
    };
    (items, entry)
}

/// `tokens` with `'static` in place of each `'_`.
fn with_static_lifetimes(tokens: TokenStream) -> TokenStream {
    let mut is_lifetime = false;
    let replace = |token: TokenTree| {
        let follows_quote = is_lifetime;
        is_lifetime = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        match token {
            TokenTree::Ident(name) if follows_quote && name == "_" => {
                Ident::new("static", name.span()).into()
            }
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), with_static_lifetimes(group.stream())).into()
            }
            other => other,
        }
    };
    tokens.into_iter().map(replace).collect()
}
