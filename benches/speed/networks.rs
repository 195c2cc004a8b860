//! The built-in operations that networks are made of, beside native loops.

use crate::rig::{self, Outcome, Rig, TILES, Target};
use half::f16;
use tremula::ElementType::{self, Float, Half};
use tremula::ops::mapping::Linear;
use tremula::ops::{Distribution, Expr, NonLinearity, Op, Ops};
use tremula::{
    Backend, Chip, CodeletSource, Direction, Emulator, Engine, Geometry, OptionFlags, Program,
    Session, Tensor, Workload,
};

const ROW: usize = 128;
/// The elements of a small tensor and of a large one: 1,536 and 12,288 on each tile.
const SMALL: usize = 12 * TILES * ROW;
const LARGE: usize = 8 * SMALL;

type Operation<'a> = &'a dyn Fn(&mut Ops, &Tensor) -> tremula::Result<Tensor>;

fn encode(element: ElementType, values: impl Iterator<Item = f32>) -> Vec<u8> {
    match element {
        Half => values.flat_map(|value| f16::from_f32(value).to_le_bytes()).collect(),
        _ => values.flat_map(f32::to_le_bytes).collect(),
    }
}

fn decode(element: ElementType, bytes: &[u8]) -> Vec<f32> {
    match element {
        Half => bytes.as_chunks().0.iter().map(|half| f16::from_le_bytes(*half).into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|word| f32::from_le_bytes(*word)).collect(),
    }
}

/// From a half to two and a half.
fn numbers(count: usize) -> impl Iterator<Item = f32> {
    rig::random_words(count).into_iter().map(|bits| 0.5 + f32::from(bits as u16) / 32768.0)
}

/// A session that has run `operation` on `input` once, perhaps with stochastic rounding, and what that gave.
fn load(
    emulator: &Emulator,
    (operation, is_stochastic): (Operation, bool),
    element: ElementType,
    input: &[u8],
) -> Outcome<(Box<dyn Session>, Vec<u8>)> {
    let (mut workload, mut program) = (rig::whole(1)?, Program::new());
    let mut graph = workload.graph();
    let x =
        graph.add_variable(element, &[input.len() / element.size() as usize / ROW, ROW], "x")?;
    Linear::for_type(element).apply(&mut graph, &x)?;
    let y = operation(&mut Ops::new(&mut graph, &mut program, "y"), &x)?;
    graph.add_host_tensor("x", Direction::ToDevice, &x)?;
    graph.add_host_tensor("y", Direction::ToHost, &y)?;
    workload.set_programs([program]);
    let options =
        OptionFlags::from([("prng.enableStochasticRounding".into(), is_stochastic.to_string())]);
    let mut session = emulator.compile(&workload, &options)?.load()?;
    session.write("x", input)?;
    rig::run(&mut session);
    let output = session.read("y")?;
    Ok((session, output))
}

/// The same on the JIT, whose results must be the interpreter's.
fn checked(
    operation: (Operation, bool),
    element: ElementType,
    input: &[u8],
) -> Outcome<(Box<dyn Session>, Vec<u8>)> {
    let [ours, reference] =
        [rig::one_thread(), Emulator::default().with_engine(Engine::Interpreter)]
            .map(|emulator| load(&emulator, operation, element, input));
    let (ours, reference) = (ours?, reference?);
    assert!(ours.1 == reference.1, "the engines differ");
    Ok(ours)
}

fn mean(values: impl ExactSizeIterator<Item = f32>) -> f64 {
    let count = values.len() as f64;
    values.map(f64::from).sum::<f64>() / count
}

/// The steps of the built-in `popnn::ln`, whose gains and biases are here the first two rows.
fn layer_norm(ops: &mut Ops, x: &Tensor) -> tremula::Result<Tensor> {
    let [first, second, third] = [0, 1, 2].map(Expr::operand);
    let [means, squares] = ops.moments(x, &[1])?;
    let means = means.expand(&[1])?;
    let variance = first.clone() - second.clone().cast(Float).then(Op::Square);
    let scale = (variance + 1e-5).then(Op::Rsqrt).cast(x.element_type());
    let scales = ops.map(&scale, &[squares.expand(&[1])?, means.clone()])?;
    let whitened =
        ops.map(&((first.clone() - second.clone()) * third.clone()), &[x.clone(), means, scales])?;
    ops.map(&(first * second + third), &[whitened, x.at(0)?, x.at(1)?])
}

fn beside_loops(rig: &mut Rig, count: usize) -> Outcome {
    let library = rig.library("networks_native.cpp", &["-O3", "-march=native"])?;
    let apply = |op| move |ops: &mut Ops, x: &Tensor| ops.apply(op, std::slice::from_ref(x));
    let activate = |kind| move |ops: &mut Ops, x: &Tensor| ops.non_linearity(kind, x, 1.0, None);
    let all: [(&str, Operation); 11] = [
        ("exp", &apply(Op::Exp)),
        ("ln", &apply(Op::Log)),
        ("tanh", &apply(Op::Tanh)),
        ("sigm", &apply(Op::Sigmoid)),
        ("sqrt", &apply(Op::Sqrt)),
        ("division", &|ops, x| {
            ops.map(&(Expr::from(3.0) / Expr::operand(0)), std::slice::from_ref(x))
        }),
        ("gelu", &activate(NonLinearity::Gelu)),
        ("softmax", &activate(NonLinearity::Softmax)),
        ("layerNorm", &layer_norm),
        ("dropout", &|ops, x| ops.dropout(x, x, 0.75, 2.0, None)),
        ("uniform", &|ops, x| {
            ops.random(Distribution::Uniform { low: 0.0, high: 1.0 }, x, x.element_type(), None)
        }),
    ];
    for ((name, operation), element) in all.into_iter().flat_map(|one| [(one, Float), (one, Half)])
    {
        let is_random = matches!(name, "dropout" | "uniform");
        let input = encode(element, numbers(count));
        let ((mut session, output), mut expected) =
            (checked((operation, false), element, &input)?, input.clone());
        // SAFETY: the source defines each loop with this signature.
        let function = unsafe {
            library.get::<extern "C" fn(*const u8, *mut u8, i32)>(
                format!("{name}_{element}").as_bytes(),
            )
        }?;
        let work = format!("{name}, {element}, {} on a tile", count / TILES);
        let peer = rig::cpu_time(|| function(input.as_ptr(), expected.as_mut_ptr(), count as i32));
        let [ours, native] = rig.times(&work, [rig::running(&mut session), peer]);
        let errors = decode(element, &output)
            .into_iter()
            .zip(decode(element, &expected))
            .map(|(a, b)| if is_random { a - b } else { (a - b).abs() });
        assert!(mean(errors).abs() < 3e-3, "{work} differs");
        let target = if is_random || element == Half { 1.0 } else { 1.5 };
        rig.row(
            &format!("{work}: {:.1} ns an element", 1e9 * ours / count as f64),
            ours / native,
            Target::AtMost(target),
        );
    }
    Ok(())
}

fn beside_plain_data(rig: &mut Rig) -> Outcome {
    let scale: Operation =
        &|ops, x| ops.map(&(Expr::operand(0) * 0.3 + 1.0), std::slice::from_ref(x));
    let mut rows = vec![("Stochastic rounding".to_owned(), true, Half, (1.0, usize::MAX), 3.0)];
    for (name, odd) in [("NaN", f32::NAN), ("infinity", f32::INFINITY), ("underflow", 2e-38)] {
        rows.extend([(100, 1.5), (1, 4.0)].map(|(period, target)| {
            (format!("{}% {name}", 100 / period), false, Float, (odd, period), target)
        }));
    }
    for (work, is_stochastic, element, (odd, period), target) in rows {
        let mixed =
            numbers(SMALL).enumerate().map(|(index, x)| if index % period == 0 { odd } else { x });
        let mut session = checked((scale, is_stochastic), element, &encode(element, mixed))?.0;
        let mut plain =
            load(&rig::one_thread(), (scale, false), element, &encode(element, numbers(SMALL)))?.0;
        let [ours, usual] =
            rig.times(&work, [rig::running(&mut session), rig::running(&mut plain)]);
        rig.row(&work, ours / usual, Target::AtMost(target));
    }
    Ok(())
}

/// Loops of one instruction on each word, which is two halves or holds two quarters.
fn beside_halves(rig: &mut Rig) -> Outcome {
    const WORDS: usize = 2048;
    let input = encode(Half, numbers(2 * TILES * WORDS));
    let load = |class: &str, emulator: &Emulator| -> Outcome<Box<dyn Session>> {
        let mut workload = Workload::new(Geometry::whole(Chip::C600, 1))?;
        workload.add_codelets(&[CodeletSource::File(rig::source("quarters.cpp"))], "-O2")?;
        let fields = [("x", Half, WORDS), ("y", Half, WORDS)];
        let mut session =
            rig::load(emulator, &rig::on_each_tile(workload, (class, 1), TILES, &fields)?)?;
        session.write("x", &input)?;
        rig::run(&mut session);
        Ok(session)
    };
    for (work, class) in [("A cast to FP8", "Narrow"), ("A cast from FP8", "Widen")] {
        let (mut session, mut plain) =
            (load(class, &rig::one_thread())?, load("Add", &rig::one_thread())?);
        let expected: Vec<u8> =
            load(class, &Emulator::default().with_engine(Engine::Interpreter))?.read("y")?;
        assert!(session.read::<u8>("y")? == expected, "the engines differ");
        let [ours, usual] = rig.times(work, [rig::running(&mut session), rig::running(&mut plain)]);
        rig.row(work, ours / usual, Target::AtMost(3.0));
    }
    Ok(())
}

pub fn measure(rig: &mut Rig) -> Outcome {
    rig.heading("Built-in operations over a native loop");
    [SMALL, LARGE].into_iter().try_for_each(|count| beside_loops(rig, count))?;
    rig.heading("Other modes and data over ordinary ones");
    beside_plain_data(rig)?;
    beside_halves(rig)?;
    crate::streams::quarters(rig)
}
