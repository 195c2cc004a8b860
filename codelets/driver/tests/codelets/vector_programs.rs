//! Writes random C programs on `half`, `float` and vectors, with the loops that get pipelined.
//!
//! A tile flushes denormal floats and saturates halves, and a host does neither. So every stored
//! float is kept between 1 and 4 in size, and each expression's bound is tracked.

use fastrand::Rng;

const LENGTH: u32 = 48;
const FUNCTIONS: usize = 6;
const LARGEST: f32 = 2000.0;

const PRELUDE: &str = "#include <stdio.h>
#ifdef __IPU__
typedef __fp16 half;
#else
typedef _Float16 half;
#endif
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
#define BITS(From, To, ...) ((union { From from; To to; }){__VA_ARGS__}).to
static void print(const void *data, unsigned size) {
  unsigned sum = 0;
  for (unsigned i = 0; i < size; ++i) sum = sum * 31 + ((const uchar *)data)[i];
  printf(\"%08x\\n\", sum);
}
";

#[derive(Clone, Copy, PartialEq)]
struct Type {
    lane: &'static str,
    lanes: u32,
}

const LANES: [&str; 5] = ["half", "float", "uchar", "ushort", "uint"];
const COUNTS: [u32; 3] = [1, 2, 4];

impl Type {
    fn all() -> impl Iterator<Item = Type> {
        LANES.into_iter().flat_map(|lane| COUNTS.map(|lanes| Type { lane, lanes }))
    }

    fn is_float(self) -> bool {
        matches!(self.lane, "half" | "float")
    }

    fn name(self) -> String {
        format!("{}_{}", self.lane, self.lanes)
    }

    /// The integers of the same shape.
    fn bits(self) -> Type {
        Type {
            lane: if self.lane == "half" {
                "ushort"
            } else if self.lane == "float" {
                "uint"
            } else {
                self.lane
            },
            ..self
        }
    }

    fn build(self, lane: impl FnMut(u32) -> String) -> String {
        let (name, lanes) = (self.name(), (0..self.lanes).map(lane).collect::<Vec<_>>().join(", "));
        if self.lanes == 1 { format!("({lanes})") } else { format!("(({name}){{{lanes}}})") }
    }

    fn lane_of(self, value: &str, lane: u32) -> String {
        if self.lanes == 1 { value.to_owned() } else { format!("{value}[{lane}]") }
    }

    fn converted(self, value: &str) -> String {
        match self.lanes {
            1 => format!("(({}){value})", self.name()),
            _ => format!("__builtin_convertvector({value}, {})", self.name()),
        }
    }
}

struct Generator {
    rng: Rng,
    /// What an expression may read.
    leaves: Vec<(Type, String)>,
}

impl Generator {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn constant(&mut self, ty: Type) -> String {
        let splat = self.rng.bool();
        let mut lane = || match ty.is_float() {
            true => format!("({}){}", ty.lane, (2.0 + self.rng.f32()) * self.pick(&[1.0, -1.0])),
            false => format!("({}){}u", ty.lane, self.rng.u32(..) >> self.rng.u32(..32)),
        };
        let first = lane();
        ty.build(|_| if splat { first.clone() } else { lane() })
    }

    /// Something of the type that is made from one variable or element.
    fn leaf(&mut self, ty: Type) -> String {
        let alike: Vec<_> = self.leaves.iter().filter(|leaf| leaf.0 == ty).cloned().collect();
        let (from, value) = if !alike.is_empty() && self.rng.u32(..4) != 0 {
            self.pick(&alike)
        } else {
            self.pick(&self.leaves.clone())
        };
        let (shaped, turn) = (Type { lanes: ty.lanes, ..from }, self.rng.u32(..4));
        let value = match self.rng.u32(..12) {
            0 => return self.constant(ty),
            2.. if from.lanes == ty.lanes => value,
            _ => shaped.build(|lane| from.lane_of(&value, (lane * turn + turn / 2) % from.lanes)),
        };
        match (from.is_float(), ty.is_float()) {
            (true, false) if self.rng.bool() => ty.converted(&format!("({value} * {value})")),
            (true, false) => {
                ty.converted(&format!("BITS({}, {}, {value})", shaped.name(), shaped.bits().name()))
            }
            (false, true) => ty.converted(&format!("(({value} & 3) | 1)")),
            _ => ty.converted(&value),
        }
    }

    /// An expression, and a bound on its size if it is a float.
    fn expression(&mut self, ty: Type, depth: u32) -> (String, f32) {
        if depth == 0 {
            return (self.leaf(ty), 4.0);
        }
        let shallower = self.rng.u32(..depth);
        let ((x, x_bound), (y, y_bound)) =
            (self.expression(ty, depth - 1), self.expression(ty, shallower));
        let (name, bits) = (ty.name(), ty.bits().name());
        let (text, bound) = match (self.rng.u32(..16), ty.is_float()) {
            (0, _) => {
                let (relation, p, q) =
                    (self.pick(&["<", "<=", "==", "!=", ">", ">="]), self.leaf(ty), self.leaf(ty));
                let mask = format!("({bits})({p} {relation} {q})");
                let mix = format!(
                    "BITS({bits}, {name}, (BITS({name}, {bits}, {x}) & {mask}) | (BITS({name}, {bits}, {y}) & ~{mask}))"
                );
                (
                    if ty.lanes == 1 { format!("{p} {relation} {q} ? {x} : {y}") } else { mix },
                    x_bound.max(y_bound),
                )
            }
            (1, _) => (format!("-{x}"), x_bound),
            (2, true) => (format!("{x} / {}", self.leaf(ty)), x_bound),
            (2, false) => (format!("{x} {} ({y} | 1)", self.pick(&["/", "%"])), 0.0),
            (3..6, false) => (format!("{x} {} ({y} & 7)", self.pick(&["<<", ">>"])), 0.0),
            (6..12, false) => (
                format!(
                    "{x} {} {y}",
                    self.pick(&["^", "&", "|", if ty.lanes == 1 { "* 1u *" } else { "*" }])
                ),
                0.0,
            ),
            (3..9, true) if x_bound * y_bound < LARGEST => {
                (format!("{x} * {y}"), x_bound * y_bound)
            }
            _ => (format!("{x} {} {y}", self.pick(&["+", "-"])), x_bound + y_bound),
        };
        (format!("(({name})({text}))"), bound)
    }

    fn assignment(&mut self, ty: Type, target: &str) -> String {
        let depth = self.rng.u32(..4);
        match self.expression(ty, depth) {
            (value, bound) if ty.is_float() && depth > 0 => {
                let scale = (-bound.log2().ceil()).exp2();
                format!(
                    "    {target} = {value} * ({}){scale:e} + {};\n",
                    ty.lane,
                    self.constant(ty)
                )
            }
            (value, _) => format!("    {target} = {value};\n"),
        }
    }

    /// A function with one loop, and the calls that exercise it.
    fn function(&mut self, number: usize) -> (String, String) {
        let all: Vec<Type> = Type::all().collect();
        let main = if self.rng.u32(..4) == 0 { self.pick(&all) } else { self.pick(&all[..6]) };
        let [x, y, s] =
            [(); 3].map(|()| if self.rng.u32(..4) == 0 { self.pick(&all) } else { main });
        let (restrict, step) =
            (self.pick(&["", "restrict", "restrict"]), self.pick(&[1, 1, 1, 2, 3, 6]));
        let head = match self.rng.u32(..6) {
            0 => format!("int i = n; i > 0; i -= {step}"),
            1 => format!("int i = 1; i <= n; i += {step}"),
            2 => format!("unsigned i = 1; i != 1 + n / {step} * {step}; i += {step}"),
            3 => format!("unsigned short i = 1; i < n; i += {step}"),
            _ => format!("unsigned i = 1; i < n; i += {step}"),
        };
        let places = ["i", "i", "i + 1", "i + 2", "i - 1", "2 * i", "i * k", "k", "40 - i"];
        let mut element = |array: &str| format!("{array}[{}]", self.pick(&places));
        let targets =
            [(main, element("out")), (main, "out[i]".into()), (s, "s".into()), (main, "t".into())];
        let reads = [
            (x, element("x")),
            (x, element("x")),
            (x, "x[i]".into()),
            (y, element("y")),
            (main, element("out")),
        ];
        self.leaves = reads.into_iter().chain(targets[2..].iter().cloned()).collect();
        self.rng.shuffle(&mut self.leaves);
        self.leaves.truncate(self.rng.usize(2..8));
        let mut body = String::new();
        for _ in 0..self.rng.u32(1..4) {
            let (ty, target) = self.pick(&targets);
            body += self.pick(&["", "", "", "", "", "", "if (i & k)"]);
            body += &self.assignment(ty, &target);
        }
        let [x_name, y_name, s_name, name] = [x, y, s, main].map(Type::name);
        let function = format!(
            "__attribute__((noinline)) {s_name} f{number}({s_name} s, const {x_name} *{restrict} x, {name} t, \
             const {y_name} *{restrict} y, {name} *{restrict} out, int k, int n) {{\n  for ({head}) {{\n{body}  }}\n  \
             out[0] = t;\n  return s;\n}}\n"
        );
        // Without `restrict`, the output may overlap an input.
        let out = if restrict.is_empty() && self.rng.bool() {
            format!("in_{name} + {}", self.rng.u32(..3))
        } else {
            format!("out_{name}")
        };
        let calls = format!(
            "  for (int n = 0; n < 20; n += 1 + n / 6 * 5) {{\n    {s_name} s = f{number}({}, in_{x_name}, {}, in_{y_name}, {out}, 1 + n % 2, n);\n    \
             print(&s, sizeof s);\n    print({out}, 44 * sizeof({name}));\n  }}\n",
            self.constant(s),
            self.constant(main),
        );
        (function, calls)
    }
}

pub fn generate(seed: u64) -> String {
    let mut generator = Generator { rng: Rng::with_seed(seed), leaves: Vec::new() };
    let mut program = PRELUDE.to_owned();
    for ty in Type::all() {
        let size = format!(" __attribute__((vector_size({} * sizeof({}))))", ty.lanes, ty.lane);
        program += &format!(
            "typedef {} {}{};\n",
            ty.lane,
            ty.name(),
            if ty.lanes > 1 { &size } else { "" }
        );
        for array in ["in", "out"] {
            let values: Vec<String> = (0..LENGTH).map(|_| generator.constant(ty)).collect();
            program += &format!("{0} {array}_{0}[] = {{{1}}};\n", ty.name(), values.join(", "));
        }
    }
    let (functions, calls): (String, String) =
        (0..FUNCTIONS).map(|number| generator.function(number)).unzip();
    format!("{program}{functions}int main(void) {{\n{calls}  return 0;\n}}\n")
}
