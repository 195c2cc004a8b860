//! What `restrict` promises about each access.

use super::Lowering;
use super::memory::Place;
use crate::error::Fallible;
use crate::ir::{AliasScopes, Operation, Value, ValueKind};
use crate::mir::Access;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct State {
    /// The parameter that each pointer is derived from.
    origins: FxHashMap<usize, usize>,
    /// The alias scopes that hold for the whole function, each with its bit in an access.
    scopes: Vec<u32>,
}

/// The low half of an access's bits stands for parameters, and the high half for scopes.
const RESTRICT_BITS: usize = 16;

impl Lowering<'_> {
    fn origin(&self, pointer: &Value) -> Option<usize> {
        let ValueKind::Local(local) = pointer.kind else { return None };
        let parameter = (local < self.source.parameters.len()).then_some(local);
        parameter.or_else(|| self.restrict.origins.get(&local).copied())
    }

    /// Notes which parameter a new pointer is derived from.
    pub fn trace_pointer(&mut self, local: usize, operation: &Operation) {
        if let Operation::ElementPointer { base, .. } = operation
            && let Some(origin) = self.origin(base)
        {
            self.restrict.origins.insert(local, origin);
        }
    }

    /// A scope declared in the entry block holds across all iterations of every loop.
    pub fn declare_scopes(&mut self, list: &Value) {
        if let (ValueKind::Metadata(Some(list)), 0) = (&list.kind, self.b.block) {
            let scopes =
                self.unit.module.metadata.node(*list).into_iter().flat_map(|n| n.references());
            self.restrict.scopes.extend(scopes);
        }
    }

    /// The bit of each scope in a list, or nothing for one that has no bit.
    fn scope_bits(&self, list: Option<u32>) -> Vec<Option<u32>> {
        let known = &self.restrict.scopes[..self.restrict.scopes.len().min(RESTRICT_BITS)];
        let bit = |scope| known.iter().position(|&s| s == scope).map(|n| 1 << (RESTRICT_BITS + n));
        let list = list.and_then(|list| self.unit.module.metadata.node(list));
        list.into_iter().flat_map(|node| node.references()).map(bit).collect()
    }

    pub fn place(
        &mut self,
        address: &Value,
        alignment: u32,
        volatile: bool,
        scopes: AliasScopes,
    ) -> Fallible<Place> {
        let mut access = Access { volatile, ..Access::of(4) };
        if let Some(origin) = self.origin(address).filter(|&origin| origin < RESTRICT_BITS) {
            access.inside = u32::from(self.source.parameters[origin].1.restricted) << origin;
            access.apart_from = 0xffff & !(1 << origin);
        }
        if let [Some(only)] = self.scope_bits(scopes.inside)[..] {
            access.inside |= only;
        }
        access.apart_from |=
            self.scope_bits(scopes.apart_from).iter().flatten().fold(0, |a, b| a | b);
        Ok(Place { address: self.value(address)?.word(), alignment, access })
    }
}
