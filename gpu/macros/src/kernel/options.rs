//! What stands between the brackets of `#[kernel(..)]`.

use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream};
use syn::{AngleBracketedGenericArguments, Expr, Ident, Result, Token, parenthesized};

#[derive(Default)]
pub struct Options {
    pub instances: Vec<Instance>,
    /// An array of `usize` that is equal for the arguments that may share an instance.
    pub class: Option<Expr>,
    pub max_block_threads: Option<Expr>,
    pub min_blocks_per_sm: Option<Expr>,
}

/// One entry of a generic kernel, such as `sum_u32<u32>`.
pub struct Instance {
    pub entry: Ident,
    pub arguments: AngleBracketedGenericArguments,
}

impl Parse for Instance {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        if !input.peek(Ident) || !input.peek2(Token![<]) {
            let message = "an instance is a name and the generic arguments, such as `sum_u32<u32>`";
            return Err(input.error(message));
        }
        Ok(Self { entry: input.parse()?, arguments: input.parse()? })
    }
}

impl Options {
    /// Reads one option.
    pub fn parse(&mut self, option: &ParseNestedMeta<'_>) -> Result<()> {
        if option.path.is_ident("instances") {
            let list;
            parenthesized!(list in option.input);
            self.instances.extend(list.parse_terminated(Instance::parse, Token![,])?);
            Ok(())
        } else if option.path.is_ident("max_block_threads") {
            set(&mut self.max_block_threads, option)
        } else if option.path.is_ident("min_blocks_per_sm") {
            set(&mut self.min_blocks_per_sm, option)
        } else if option.path.is_ident("unsafe") {
            option.parse_nested_meta(|inner| match inner.path.is_ident("class") {
                true => set(&mut self.class, &inner),
                false => Err(inner.error("the only unsafe option is `class`")),
            })
        } else {
            Err(option.error(
                "a kernel's options are `instances(..)`, `unsafe(class = ..)`, \
                 `max_block_threads = ..` and `min_blocks_per_sm = ..`",
            ))
        }
    }
}

fn set(value: &mut Option<Expr>, option: &ParseNestedMeta<'_>) -> Result<()> {
    match value.replace(option.value()?.parse()?) {
        Some(_) => Err(option.error("this option is given twice")),
        None => Ok(()),
    }
}
