//! Checks the parts of the Poplar backend that conformance cases do not reach.

use tremula::{
    Backend, Direction, ElementType, Error, ErrorKind, Geometry, OptionFlags, Program, Streams,
    Workload,
};
use tremula_hardware::Poplar;

fn main() -> tremula::Result<()> {
    let backend = Poplar::hardware()?;
    let device = Geometry { chip: backend.describe().chip, ipus: 1, tiles_per_ipu: 4 };
    let mut workload = Workload::new(device)?;
    let mut graph = workload.graph();
    let x = graph.add_variable(ElementType::Int, &[2], "x")?;
    graph.set_tile(&x, 3)?;
    graph.add_host_tensor("x", Direction::ToHost, &x)?;
    let stream = graph.add_stream("in", Direction::ToDevice, ElementType::Int, 2)?;
    workload.set_programs([Program::new().transfer(&stream, &x)?.clone()]);

    // An executable survives being saved, and the second compilation finds it in the cache.
    let saved = backend.compile(&workload, &OptionFlags::new())?.serialize();
    assert_eq!(saved, backend.compile(&workload, &OptionFlags::new())?.serialize());
    let compiled = backend.deserialize(&saved)?;
    assert_eq!((compiled.device(), compiled.streams()[0].bytes), (device, 8));
    let mut session = compiled.load()?;
    assert!(session.run(0, Streams::new().input("in", &[4, -5]))?.total() > 0);
    assert_eq!(session.read::<i32>("x")?, [4, -5]);

    // Exceptions become typed errors, and the host's own come back as they were.
    let options = [("no.such.option".into(), "1".into())].into();
    assert_eq!(kind(backend.compile(&workload, &options)), ErrorKind::Option);
    assert_eq!(kind(backend.deserialize(&saved[..saved.len() / 2])), ErrorKind::ObjectLoad);
    assert_eq!(kind(session.read::<i32>("y")), ErrorKind::Stream);
    let refuse = |_: &mut [u8]| Err(Error::new(ErrorKind::File, "no more"));
    assert_eq!(kind(session.run(0, Streams::new().input_with("in", 0, refuse))), ErrorKind::File);
    let three = Workload::new(Geometry { ipus: 3, ..device })?;
    assert_eq!(kind(backend.compile(&three, &OptionFlags::new())), ErrorKind::NoDevice);
    println!("the backend's own checks hold on {:?}", backend.describe().platform);
    Ok(())
}

fn kind<T>(result: tremula::Result<T>) -> ErrorKind {
    result.err().expect("the call should fail").kind()
}
