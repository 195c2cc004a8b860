// Tensors, vertices, control programs and replicas.
#include "harness.hpp"

#include <poplar/CSRFunctions.hpp>
#include <poplar/CycleCount.hpp>
#include <poplar/DeviceManager.hpp>
#include <popops/ElementWise.hpp>
#include <poputil/VertexTemplates.hpp>

static Program countDown(Rig &rig, const Tensor &left, const Tensor &turns) {
  const ComputeSet set = rig.graph.addComputeSet();
  rig.graph.setTileMapping(
      rig.graph.addVertex(set, "CountDown", {{"left", left}, {"turns", turns}}), 3);
  return Execute(set);
}

TEST(devicesHaveTheChipsGeometry) {
  const auto manager = DeviceManager::createDeviceManager();
  const Device device = manager.getDevices(TargetType::IPU, 4).at(1);
  CHECK(device.attach() && device.getTarget().getNumTiles() == 4 * 1472);
  CHECK(device.getDriverIDs() == Words{4, 5, 6, 7});
  CHECK(manager.getDevice(device.getId()).getTarget() == device.getTarget());
  CHECK(device.createVirtualDevice(10).getTarget().getNumTiles() == 40);
  CHECK(manager.getDevices(TargetType::IPU, 3).empty());
  const Target first = IPUModel("ipu1").createDevice().getTarget();
  CHECK(first.getNumTiles() == 1216 && first.getBytesPerTile() == 256 * 1024);
  CHECK(Target::createIPUTarget(2, "ipu21").getTargetArchString() == "ipu21");
  CHECK(versionString().find("tremula") != std::string::npos);
}

TEST(viewsSelectTheirElements) {
  Rig rig;
  const Tensor t = rig.tensor(Ints{0, 1, 2, 3, 4, 5}, {2, 3}, "t");
  rig.expect(t.slice({0, 1}, {2, 3}), Ints{1, 2, 4, 5});
  rig.expect(t.flatten().slice({1, 3}), Ints{1, 2});
  rig.expect(t.dimRoll(1).reverse(0), Ints{2, 5, 1, 4, 0, 3});
  rig.expect(t.subSample(2, 1).upsample(2, 1, UpsampleMethod::REPEAT)[1], Ints{3, 3, 5, 5});
  rig.expect(concat(t.flatten().slices({{4, 6}, {0, 1}})).broadcast(2, 0), Ints{4, 5, 0, 4, 5, 0});
  rig.expect(append(t, t[0]).index({2, 1}), Ints{1});
  CHECK(t.expand({0, 2}).reshapePartial(1, 3, {6}).squeeze({0}).shapeToString() == "{6,1}");
  CHECK(t.getDebugStr() == "t" && t.reinterpret(FLOAT).elementType() == FLOAT && t.rank() == 2);
  CHECK(t.isContiguous() && t.transpose().getContiguousRegions().size() == 6);
  CHECK(t.isParallelWriteable() && t.broadcast(2, 0).containsAliases() &&
        !t[0].intersectsWith(t[1]));
  CHECK(rig.graph.getVariable(t[1].getVarRegions().at(0).var) == t && !Tensor().valid());
  Tensor shuffled = t.transpose(), follower = t.reshape({3, 2});
  rig.graph.reorderToSimplify(&shuffled, {&follower});
  CHECK(shuffled.isContiguous());
  rig.expect(follower, Ints{0, 2, 4, 1, 3, 5});
  rig.run();
}

TEST(constantsConvertFromTheHostsTypes) {
  Rig rig;
  const int numbers[] = {1, -2};
  const auto constant = [&](const Tensor &t) {
    rig.graph.setTileMapping(t, 1);
    return t;
  };
  rig.expect(constant(rig.graph.addConstant<float>(FLOAT, {2}, {1.0, 1.5})), Floats{1, 1.5});
  rig.expect(constant(rig.graph.addConstant(HALF, {2}, numbers)),
             std::vector<std::uint16_t>{0x3c00, 0xc000});
  rig.expect(constant(rig.graph.addConstant(INT, {3}, std::size_t(7))), Ints{7, 7, 7});
  rig.expect(constant(rig.graph.addConstantHalf(HALF, {}, 0x1234)),
             std::vector<std::uint16_t>{0x1234});
  rig.expect(rig.graph.addVariable(INT, {2}, VariableMappingMethod::LINEAR), Ints{0, 0});
  rig.run();
}

TEST(virtualGraphsNumberTheirOwnTiles) {
  Rig rig(2);
  Graph second = rig.graph.createVirtualGraph(4, 8), pairs = rig.graph.createVirtualGraph(2);
  CHECK(second.getTarget().getNumIPUs() == 1 && pairs.convertTileToTopLevelGraphTile(3) == 5);
  const Tensor in = rig.tensor(Words{1, 2, 3}), out = second.addVariable(UNSIGNED_INT, {3});
  second.setTileMapping(out, 1);
  CHECK(rig.graph.getTileMapping(out).at(5) == std::vector<Interval>{{0, 3}});
  CHECK(second.getTileMapping(second.cloneN(out, 2)).at(1) == std::vector<Interval>{{0, 6}});
  CHECK_THROWS(invalid_tile_mapping, "outside this virtual graph", second.getTileMapping(in));
  const ComputeSet set = second.addComputeSet("scale");
  const std::string name = poputil::templateVertex("Scale", UNSIGNED_INT);
  second.setTileMapping(second.addVertex(set, name, {{"in", in}, {"factor", 10}, {"out", out}}), 2);
  rig.prog.add(Execute(set));
  rig.expect(out, Words{10, 20, 30});
  rig.run();

  std::ostringstream dot, json;
  rig.graph.outputComputeGraph(dot, {rig.prog});
  rig.graph.serialize(json, SerializationFormat::JSON);
  CHECK(dot.str().find("set0 -> variable1") != std::string::npos);
  CHECK(json.str().find("{\"format\":\"tremula-workload\",\"version\":1,") == 0);
}

TEST(controlFollowsItsPredicates) {
  Rig rig;
  const Tensor left = rig.tensor(Words{3, 0, 100}), turns = rig.tensor(Words(7)), spare = left[2];
  const auto count = [&](unsigned i) { return countDown(rig, spare, turns[i]); };
  const Function twice = rig.graph.addFunction(Repeat(2, count(5)));
  rig.prog = Sequence(RepeatWhileTrue(count(0), left[0], countDown(rig, left[0], turns[1])),
                      RepeatWhileFalse(Sequence(), left[1], countDown(rig, left[1], turns[2])),
                      If(left[0], Abort(), count(3)));
  rig.prog.add(Switch(rig.tensor(Ints{-2}), {{1, Abort()}, {-2, count(4)}}, Abort()));
  rig.prog.add(Switch(left[0], Block(count(6))).add(1, Abort()));
  rig.prog.add(
      Sequence{Call(twice), Sync(SyncType::INTERNAL), AbortOnCondition(left[0]), Call(twice)});
  rig.expect(turns, Words{4, 3, 1, 1, 1, 4, 1});
  rig.run();
}

TEST(replicasTakeTheirOwnPathsAndCopyBetweenThemselves) {
  Rig rig(4, 4);
  const Tensor index = rig.graph.addReplicationIndexConstant(), state = rig.tensor(Words(3));
  rig.graph.setTileMapping(index, 0);
  rig.prog.add(Copy(index, state[0]));
  rig.prog.add(RepeatWhileTrue(Sequence(), state[0], countDown(rig, state[0], state[1])));
  const CrossReplicaCopy rotate(state[1], state[2], {{0, 1}, {1, 2}, {2, 3}, {3, 0}});
  rig.prog.add(Sequence{AssumeEqualAcrossReplicas(state[0]), If(state[0], Sequence(), rotate)});
  rig.expect(state, Words{0, 0, 3, 0, 1, 0, 0, 2, 1, 0, 3, 2});
  rig.run();
  rig.prog = If(index, rotate, Sequence());
  CHECK_THROWS(application_runtime_error, "the replicas disagree", rig.run());
}

TEST(aCycleCountCoversItsProgram) {
  Rig rig;
  const Tensor state = rig.tensor(Words{0, 0});
  rig.prog.add(Repeat(1000, countDown(rig, state[0], state[1])));
  rig.graph.createHostRead("cycles", cycleCount(rig.graph, rig.prog, 0, SyncType::INTERNAL));
  rig.graph.createHostRead("stamp", cycleStamp(rig.graph, rig.prog, 2));
  Engine engine = rig.load();
  engine.run();
  std::uint64_t cycles, stamp;
  engine.readTensor("cycles", &cycles);
  engine.readTensor("stamp", &stamp);
  const std::uint64_t total = engine.getExecutionProfile()["simulation"]["cycles"].asUint();
  CHECK(total * 0.98 < cycles && cycles < stamp && stamp < total);
  const ProfileValue ran = engine.getExecutionProfile()["execution"]["computeSets"][0];
  CHECK(ran["runs"].asUint() == 1000 && !ran.getOrNull("balance"));
  CHECK(engine.getGraphProfile()["graph"]["tiles"][0]["code"].asUint() > 0);
  std::ostringstream summary;
  engine.printProfileSummary(summary, {{"showExecutionSteps", "true"}});
  CHECK(summary.str().find("Total cycles: " + std::to_string(total)) != std::string::npos);
}

TEST(floatingPointFaultsCanBeSwitchedOnAndBack) {
  Rig rig;
  const Tensor zero = rig.tensor(Floats{0});
  const FloatingPointBehaviour none(false, false, false, false, false);
  const Tensor before = getAndModifyFloatingPointBehaviour(rig.graph, rig.prog, none, !none);
  setFloatingPointBehaviour(rig.graph, rig.prog, before);
  rig.expect(popops::div(rig.graph, 1.0f, zero, rig.prog), Floats{INFINITY});
  rig.run();
  setFloatingPointBehaviour(rig.graph, rig.prog, {false, true, false, false, false});
  popops::div(rig.graph, 1.0f, zero, rig.prog, "reciprocal");
  CHECK_THROWS(application_runtime_error, "reciprocal/divide", rig.run());
}

TEST(runtimeVerificationShowsWhatWasNeverWritten) {
  Rig rig;
  const Tensor t = rig.graph.addVariable(INT, {2}, VariableMappingMethod::LINEAR);
  rig.graph.setInitialValue(t[1], 5);
  rig.expect(t, Ints{-1, 5});
  Engine engine(rig.graph, rig.prog, {{"debug.runtimeVerify", "true"}});
  engine.load(rig.device);
  rig.run(engine);
}

TEST(aComputeSetGivesItsStatusOnEachReplica) {
  Rig rig(2, 2);
  const Tensor index = rig.graph.addReplicationIndexConstant(), status = rig.tensor(Ints{7, 7});
  rig.graph.setTileMapping(index, 0);
  const ComputeSet set = rig.graph.addComputeSet(), empty = rig.graph.addComputeSet();
  rig.graph.setTileMapping(rig.graph.addVertex(set, "Verdict", {{"passes", 1}}), 1);
  rig.graph.setTileMapping(rig.graph.addVertex(set, "Verdict", {{"passes", index}}), 3);
  rig.prog = Sequence{Execute(set, status[0]), Execute(empty, status[1]), Execute(empty, {})};
  rig.expect(status, Ints{0, 1, 1, 1});
  CHECK_THROWS(control_program_error, "one element", Execute(set, status));
  rig.run();
}

TEST(progressRisesThroughTheStages) {
  Rig rig;
  Ints seen;
  compileGraph(rig.graph, {rig.prog}, {}, [&](int done, int total) {
    CHECK(total == 100 && rig.graph.getNumVertices() == 0);
    seen.push_back(done);
  });
  CHECK(seen.size() > 4 && seen.front() == 0 && seen.back() == 100);
  CHECK(std::adjacent_find(seen.begin(), seen.end(), std::greater_equal<int>()) == seen.end());
  const auto cancel = [](int done, int) { done ? throw std::range_error("enough") : void(); };
  CHECK_THROWS(std::range_error, "enough", compileGraph(rig.graph, {rig.prog}, {}, cancel));
}

TEST(anEngineIsPreparedAndThenDeployed) {
  Rig rig;
  rig.expect(rig.tensor(Ints{3}), Ints{3});
  Engine engine(rig.graph, rig.prog);
  CHECK_THROWS(poplar::runtime_error, "device", engine.deploy());
  engine.prepare(rig.device);
  engine.deploy();
  rig.run(engine);
  // The manual's memory map: 13 elements of 16 KiB, and then 13 interleaved pairs.
  const Words offsets = rig.graph.getTarget().getMemoryElementOffsets();
  CHECK(offsets.size() == 26 && offsets[13] == 0x80000 - 0x4c000 &&
        offsets[14] == offsets[13] + 32768);
}
