//! The symbol table, and the values of expressions over it.

use crate::expr::{Expr, Operator, Term};
use rustc_hash::FxHashMap;
use tremula_object::{Binding, RelocationKind, SymbolKind};

/// How many equates one expression may look through.
const MAX_EQUATES: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolId(pub usize);

#[derive(Clone, Debug)]
pub enum Definition {
    None,
    Label { section: u32, offset: u32 },
    Equate(Expr),
}

pub struct Entry {
    pub name: String,
    pub definition: Definition,
    /// Unless stated, a symbol is local if it is defined.
    pub binding: Option<Binding>,
    pub kind: SymbolKind,
    pub size: u32,
}

impl Entry {
    /// Whether it is kept out of the object.
    pub fn is_temporary(&self) -> bool {
        self.name.starts_with(".L") && self.binding.is_none()
    }
}

/// A number, perhaps plus the address of a symbol.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    pub symbol: Option<SymbolId>,
    pub addend: i64,
    pub relocation: Option<RelocationKind>,
}

impl Value {
    pub fn constant(&self) -> Option<i64> {
        self.symbol.is_none().then_some(self.addend)
    }
}

#[derive(Default)]
pub struct Symbols {
    pub entries: Vec<Entry>,
    by_name: FxHashMap<String, SymbolId>,
    /// How often each numbered label has been defined.
    numbered: FxHashMap<u32, u32>,
}

impl Symbols {
    pub fn unnamed(&mut self, name: &str, definition: Definition) -> SymbolId {
        let (name, kind) = (name.into(), SymbolKind::Label);
        self.entries.push(Entry { name, definition, binding: None, kind, size: 0 });
        SymbolId(self.entries.len() - 1)
    }

    pub fn id(&mut self, name: &str) -> SymbolId {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let id = self.unnamed(name, Definition::None);
            self.by_name.insert(name.into(), id);
            id
        })
    }

    pub fn entry(&mut self, name: &str) -> &mut Entry {
        let id = self.id(name);
        &mut self.entries[id.0]
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.by_name
            .get(name)
            .is_some_and(|id| !matches!(self.entries[id.0].definition, Definition::None))
    }

    /// What `name` means here. A number is taken now, since a later `.set` may change it.
    pub fn term(&mut self, name: &str) -> Term {
        let id = self.id(name);
        match &self.entries[id.0].definition {
            Definition::Equate(Expr(terms)) if matches!(terms[..], [Term::Number(_)]) => terms[0],
            _ => Term::Symbol(id),
        }
    }

    /// The nearest label `number:`, before or after this point.
    pub fn numbered(&mut self, number: u32, forward: bool) -> Option<SymbolId> {
        let defined = self.numbered.get(&number).copied().unwrap_or(0);
        let instance = if forward { defined } else { defined.checked_sub(1)? };
        Some(self.id(&format!(".L{number}f #{instance}")))
    }

    pub fn define_label(&mut self, name: &str, definition: Definition) -> Result<(), String> {
        let mut id = None;
        if let Ok(number) = name.parse() {
            id = self.numbered(number, true);
            *self.numbered.entry(number).or_default() += 1;
        } else if self.is_defined(name) {
            return Err(format!("`{name}` is already defined"));
        }
        let id = id.unwrap_or_else(|| self.id(name));
        self.entries[id.0].definition = definition;
        Ok(())
    }

    pub fn equate(&mut self, name: &str, expr: Expr) -> Result<(), String> {
        let known = self.evaluate(&expr).ok().and_then(|value| value.constant());
        let entry = self.entry(name);
        match entry.definition {
            Definition::Label { .. } => return Err(format!("`{name}` is already a label")),
            // Earlier uses keep the earlier value.
            Definition::Equate(_) if entry.binding.is_none() => {
                entry.name = format!(".L{name}");
                self.by_name.remove(name);
            }
            _ => {}
        }
        self.entry(name).definition = Definition::Equate(known.map_or(expr, Expr::number));
        Ok(())
    }

    pub fn evaluate(&self, expr: &Expr) -> Result<Value, String> {
        self.evaluate_within(expr, &mut { MAX_EQUATES })
    }

    fn evaluate_within(&self, expr: &Expr, equates: &mut u32) -> Result<Value, String> {
        let mut stack: Vec<Value> = Vec::new();
        for term in &expr.0 {
            let mut pop = || stack.pop().expect("the parser writes operands before operators");
            let value = match *term {
                Term::Number(addend) => Value { addend, ..Value::default() },
                Term::Symbol(id) => match &self.entries[id.0].definition {
                    Definition::Equate(inner) => {
                        let circular =
                            || format!("`{}` is defined by itself", self.entries[id.0].name);
                        *equates = equates.checked_sub(1).ok_or_else(circular)?;
                        self.evaluate_within(inner, equates)?
                    }
                    _ => Value { symbol: Some(id), ..Value::default() },
                },
                Term::RelocateAs(kind) => Value { relocation: Some(kind), ..pop() },
                Term::Apply(operator) => {
                    let (right, left) = (pop(), pop());
                    self.combine(operator, left, right)?
                }
            };
            stack.push(value);
        }
        Ok(stack[0])
    }

    fn combine(&self, operator: Operator, left: Value, right: Value) -> Result<Value, String> {
        let addend = operator.apply(left.addend, right.addend);
        let with = |base: Value, extra: i64| match addend {
            Some(addend) => Ok(Value { addend: addend.wrapping_add(extra), ..base }),
            None => Err("division by zero".to_string()),
        };
        match (operator, left.symbol, right.symbol) {
            (_, None, None) | (Operator::Add | Operator::Subtract, _, None) => with(left, 0),
            (Operator::Add, None, _) => with(right, 0),
            (Operator::Subtract, Some(to), Some(from)) => {
                match (self.place(to), self.place(from)) {
                    (Some(to), Some(from)) if to.0 == from.0 => {
                        with(Value::default(), i64::from(to.1) - i64::from(from.1))
                    }
                    (Some(_), Some(_)) => Err("these labels are in different sections".into()),
                    (None, _) => Err(self.why_not_constant(&left)),
                    (_, None) => Err(self.why_not_constant(&right)),
                }
            }
            (_, Some(_), _) => Err(self.why_not_constant(&left)),
            _ => Err(self.why_not_constant(&right)),
        }
    }

    /// The section and offset of a label.
    pub fn place(&self, id: SymbolId) -> Option<(u32, u32)> {
        match self.entries[id.0].definition {
            Definition::Label { section, offset } => Some((section, offset)),
            _ => None,
        }
    }

    pub fn why_not_constant(&self, value: &Value) -> String {
        let entry = value.symbol.map(|id| &self.entries[id.0]);
        let name = entry.map_or("", |entry| match entry.name.split_once(" #") {
            Some((numbered, _)) => numbered.trim_start_matches(".L"),
            None => &entry.name,
        });
        match entry.map(|entry| &entry.definition) {
            Some(Definition::None) => format!("`{name}` is not defined"),
            _ => format!("the address of `{name}` is not known until link time"),
        }
    }
}
