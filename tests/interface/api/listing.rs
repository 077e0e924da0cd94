//! What a crate exports, as sorted lines that moving or documenting code leaves the same.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Attribute, Field, FnArg, ImplItem, Item, ItemImpl, Signature, Token, TraitItem, Type};

use super::modules::{Modules, Route, heading, is_for_tests, is_public};

type Lines = BTreeSet<String>;

pub fn public_api(src: &Path) -> String {
    let modules = Modules::read(src);
    let mut listing = Listing {
        implementations: implementations(&modules),
        modules: &modules,
        entries: Lines::new(),
    };
    listing.module(&[], "", "");
    Vec::from_iter(listing.entries).join("\n")
}

struct Listing<'a> {
    modules: &'a Modules,
    implementations: BTreeMap<Route, Lines>,
    entries: Lines,
}

impl Listing<'_> {
    /// Lists the public names of `module`, which users reach by `prefix` under the `gates`.
    fn module(&mut self, module: &[String], prefix: &str, gates: &str) {
        let modules = self.modules;
        for binding in modules.0[module].bindings.iter().filter(|it| it.public) {
            let name = format!("{prefix}{}", binding.name);
            let gates = gates.to_owned() + &marks(&binding.attributes, "cfg");
            let path = binding.import.clone();
            let path = path.unwrap_or_else(|| vec![binding.name.clone()]);
            match modules.resolve(module, &path) {
                Some(route) if binding.name == "*" => self.module(&route, prefix, &gates),
                Some(route) if modules.0.contains_key(&route) => {
                    self.module(&route, &format!("{name}::"), &gates);
                }
                Some(route) => self.item(&route, format!("{name}: {gates}")),
                None => {
                    let entry = format!("{name}: {gates}use {}", path.join("::"));
                    self.entries.insert(entry);
                }
            }
        }
    }

    fn item(&mut self, route: &[String], start: String) {
        let (name, module) = route.split_last().unwrap();
        let mut items = self.modules.0[module].items.iter();
        let (item, attributes) = items
            .find_map(|item| {
                heading(item)
                    .filter(|it| it.0 == *name)
                    .map(|it| (item, it.2))
            })
            .unwrap();
        let mut lines = self.implementations.get(route).cloned().unwrap_or_default();
        for derive in attributes.iter().filter(|it| it.path().is_ident("derive")) {
            let traits = Punctuated::<syn::Path, Token![,]>::parse_terminated;
            let traits = derive.parse_args_with(traits).unwrap();
            lines.extend(traits.iter().map(|it| format!("impl {}", text(it))));
        }
        let head = start + &marks(attributes, "non_exhaustive") + &declaration(item, &mut lines);
        let entry = lines.iter().fold(head, |all, line| all + "\n  " + line);
        self.entries.insert(entry);
    }
}

/// The item's first line. Its fields, variants or methods go to `lines`.
fn declaration(item: &Item, lines: &mut Lines) -> String {
    match item {
        Item::Const(it) => format!("const {}", text(&it.ty)),
        Item::Static(it) => format!("static {}", text(&it.ty)),
        Item::Type(it) => format!("type{} = {}", text(&it.generics), text(&it.ty)),
        Item::Fn(it) => signature(&it.sig),
        Item::Struct(it) => {
            let line = |(index, field): (usize, &Field)| match &field.ident {
                _ if !is_public(&field.vis) => "private fields".to_owned(),
                Some(name) => format!("{name}: {}", text(&field.ty)),
                None => format!("{index}: {}", text(&field.ty)),
            };
            lines.extend(it.fields.iter().enumerate().map(line));
            format!("struct{}", text(&it.generics))
        }
        Item::Enum(it) => {
            for mut variant in it.variants.clone() {
                let gates = marks(&std::mem::take(&mut variant.attrs), "cfg");
                variant.fields.iter_mut().for_each(|it| it.attrs.clear());
                lines.insert(gates + &text(&variant));
            }
            format!("enum{}", text(&it.generics))
        }
        Item::Trait(it) => {
            lines.extend(it.items.iter().map(|member| match member {
                TraitItem::Fn(it) if it.default.is_some() => signature(&it.sig) + " { .. }",
                TraitItem::Fn(it) => signature(&it.sig),
                TraitItem::Const(it) => format!("const {}: {}", it.ident, text(&it.ty)),
                TraitItem::Type(it) => format!("type {}: {}", it.ident, text(&it.bounds)),
                other => text(other),
            }));
            let (generics, colon, bounds) = (&it.generics, it.colon_token, &it.supertraits);
            text(&quote!(trait #generics #colon #bounds))
        }
        other => unreachable!("{} has no heading", text(other)),
    }
}

/// The traits, public methods and constants of each type.
fn implementations(modules: &Modules) -> BTreeMap<Route, Lines> {
    let mut all = BTreeMap::<Route, Lines>::new();
    for (route, module) in &modules.0 {
        for item in &module.items {
            let Item::Impl(block) = item else { continue };
            let (target, is_borrowed) = match &*block.self_ty {
                Type::Reference(it) => (&*it.elem, true),
                other => (other, false),
            };
            let Type::Path(target) = target else { continue };
            let segments = target.path.segments.iter();
            let path: Vec<_> = segments.map(|it| it.ident.to_string()).collect();
            if let Some(target) = modules.resolve(route, &path)
                && !is_for_tests(&block.attrs)
            {
                let lines = members(block, is_borrowed);
                all.entry(target).or_default().extend(lines);
            }
        }
    }
    all
}

fn members(block: &ItemImpl, is_borrowed: bool) -> Vec<String> {
    if let Some((_, name, _)) = &block.trait_ {
        let target = if is_borrowed { " for &Self" } else { "" };
        return vec![format!("impl {}{target}", text(name))];
    }
    let line = |member: &ImplItem| match member {
        ImplItem::Fn(it) if is_public(&it.vis) && !is_for_tests(&it.attrs) => {
            Some(marks(&it.attrs, "cfg") + &signature(&it.sig))
        }
        ImplItem::Const(it) if is_public(&it.vis) => {
            Some(format!("const {}: {}", it.ident, text(&it.ty)))
        }
        _ => None,
    };
    block.items.iter().filter_map(line).collect()
}

/// Without the names of the parameters, which no caller sees.
fn signature(signature: &Signature) -> String {
    let mut signature = signature.clone();
    for input in &mut signature.inputs {
        match input {
            FnArg::Typed(it) => *it.pat = syn::parse_quote!(_),
            FnArg::Receiver(it) if it.reference.is_none() => it.mutability = None,
            FnArg::Receiver(_) => {}
        }
    }
    text(&signature)
}

/// The attributes of that name, each followed by a space.
fn marks(attributes: &[Attribute], name: &str) -> String {
    let named = attributes.iter().filter(|it| it.path().is_ident(name));
    named.map(|it| text(it) + " ").collect()
}

/// Tokens, spaced about as rustfmt spaces them.
fn text(tokens: &impl ToTokens) -> String {
    let mut text = tokens.to_token_stream().to_string();
    for tight in ["::", "<", "(", ")", ",", ":", ";", ">", "?"] {
        text = text.replace(&format!(" {tight}"), tight);
    }
    for tight in ["::", "<", "&", "#", "?"] {
        text = text.replace(&format!("{tight} "), tight);
    }
    text.replace(",)", ")").replace(", }", " }")
}
