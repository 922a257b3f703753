//! The derives for types that cross between host and device.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Error, Meta, Result, Token, Type, parse_quote};

const INTEGERS: [&str; 8] = ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"];

/// `library` is the crate through which the caller reaches the trait.
pub fn item(mut input: DeriveInput, library: TokenStream) -> Result<TokenStream> {
    require_fixed_layout(&input)?;
    let fields: Vec<_> = match &input.data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => data.variants.iter().flat_map(|v| &v.fields).collect(),
        Data::Union(_) => return Err(Error::new_spanned(&input.ident, "a union is no `Item`")),
    };
    let bounds = &mut input.generics.make_where_clause().predicates;
    bounds.push(parse_quote!(Self: ::core::marker::Copy + 'static));
    for field in fields {
        let element = element_type(&field.ty);
        bounds.push(parse_quote!(#element: #library::Item));
    }
    let name = &input.ident;
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        // SAFETY: the layout is fixed, and every field is plain data.
        unsafe impl #parameters #library::Item for #name #arguments #bounds {}
    })
}

pub fn kernel_arg(input: DeriveInput) -> Result<TokenStream> {
    require_fixed_layout(&input)?;
    let name = &input.ident;
    let Data::Struct(data) = &input.data else {
        let message = "only a struct derives `KernelArg`; an enum of plain data derives `Item`";
        return Err(Error::new_spanned(name, message));
    };
    let members = data.fields.members();
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        // SAFETY: the layout is fixed, and every field reports its own memory.
        unsafe impl #parameters ::interwarp_gpu::KernelArg for #name #arguments #bounds {
            fn regions(&self, visit: &mut dyn FnMut(::interwarp_gpu::__private::Region)) {
                #(::interwarp_gpu::KernelArg::regions(&self.#members, visit);)*
            }
        }
    })
}

fn element_type(ty: &Type) -> &Type {
    match ty {
        Type::Array(array) => element_type(&array.elem),
        Type::Group(group) => element_type(&group.elem),
        _ => ty,
    }
}

/// Host and device may be built by different compilers, which need not agree
/// on Rust's default layout.
fn require_fixed_layout(input: &DeriveInput) -> Result<()> {
    for repr in input.attrs.iter().filter(|a| a.path().is_ident("repr")) {
        let hints = repr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
        let mut fixed = ["C", "transparent"].iter().chain(&INTEGERS);
        if fixed.any(|name| hints.iter().any(|hint| hint.path().is_ident(name))) {
            return Ok(());
        }
    }
    let message = "add `#[repr(C)]`, or an integer `repr` to an enum, \
                   so that host and device agree on the layout";
    Err(Error::new_spanned(&input.ident, message))
}
