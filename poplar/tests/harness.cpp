#include "harness.hpp"

static int failures = 0;

static std::map<std::string, void (*)()> &tests() {
  static std::map<std::string, void (*)()> all;
  return all;
}

bool registerTest(const char *name, void (*test)()) { return tests().emplace(name, test).second; }

void check(bool holds, const char *file, int line, const std::string &claim) {
  if (!holds) {
    std::cout << file << ':' << line << ": FAILED: " << claim << '\n';
    ++failures;
  }
}

Rig::Rig(unsigned ipus, unsigned replicas) {
  IPUModel model;
  model.numIPUs = ipus;
  model.tilesPerIPU = 4;
  device = model.createDevice();
  graph = Graph(device, replication_factor(replicas));
  graph.addCodelets("codelets.gp");
}

Engine Rig::load() {
  Engine engine(graph, prog);
  engine.load(device);
  return engine;
}

void Rig::run(Engine &engine) {
  engine.run();
  for (const auto &expectation : checks)
    expectation(engine);
}

void Rig::run() {
  Engine engine = load();
  run(engine);
}

int main() {
  const char *skipped = std::getenv("TREMULA_SKIP_TEST");
  for (const auto &test : tests()) {
    if (skipped && test.first == skipped) {
      std::cout << "skipped " << skipped << "\n";
      continue;
    }
    try {
      test.second();
    } catch (const std::exception &e) {
      check(false, test.first.c_str(), 0, e.what());
    }
  }
  std::cout << tests().size() << " tests, " << failures << " failures\n";
  return failures != 0;
}
