// Control programs. They are values: a copy does not see later additions.
#pragma once

#include <poplar/DataStream.hpp>
#include <poplar/DebugContext.hpp>
#include <poplar/GraphElements.hpp>
#include <poplar/Tensor.hpp>

namespace poplar {

enum class SyncType { INTERNAL, EXTERNAL, GLOBAL };

namespace program {

class Program {
public:
  Program() {}

  bool isEmpty() const { return steps.empty(); }

  void encode(tremula::Writer &writer) const { writer(steps); }
  void decode(tremula::Reader &reader) { steps.push_back(reader.get<tremula::Handle>()); }

protected:
  template <class... Arguments> void become(const char *name, const Arguments &...arguments) {
    steps = {tremula::call<tremula::Handle>(name, arguments...)};
  }
  void append(Program other) { steps.insert(steps.end(), other.steps.begin(), other.steps.end()); }

private:
  std::vector<tremula::Handle> steps;
};

class Sequence : public Program {
public:
  Sequence() {}
  Sequence(const DebugContext &) {}
  Sequence(const Program &program) : Program(program) {}
  Sequence(std::initializer_list<Program> programs, const DebugContext & = {}) {
    for (const Program &program : programs)
      add(program);
  }
  template <class... Rest>
  Sequence(const Program &first, const Program &second, const Rest &...rest)
      : Sequence({first, second, rest...}, DebugContext()) {}

  void add(const Program &program) { append(program); }
};

struct Execute : Program {
  explicit Execute(ComputeSet computeSet, const DebugContext & = {}) {
    become("program.execute", computeSet);
  }
  /// Also sets `status` to whether every vertex returned true.
  template <class Status,
            class = typename std::enable_if<std::is_same<Status, Tensor>::value>::type>
  Execute(ComputeSet computeSet, const Status &status, const DebugContext & = {}) {
    become("program.execute_with_status", computeSet, status);
  }
};

struct Copy : Program {
  Copy(const Tensor &src, const Tensor &dst, bool /*dontOutline*/ = false,
       const DebugContext & = {}) {
    become("program.copy", src, dst);
  }
  Copy(const DataStream &stream, const Tensor &dst, bool /*optimiseMemory*/ = false,
       const DebugContext & = {}) {
    become("program.transfer", stream, false, dst);
  }
  Copy(const Tensor &src, const DataStream &stream, bool /*optimiseMemory*/ = false,
       const DebugContext & = {}) {
    become("program.transfer", stream, true, src);
  }
  Copy(const RemoteBuffer &buffer, const Tensor &dst, const DebugContext & = {}) {
    become("program.remote", buffer, false, dst, tremula::Nothing());
  }
  Copy(const Tensor &src, const RemoteBuffer &buffer, const DebugContext & = {}) {
    become("program.remote", buffer, true, src, tremula::Nothing());
  }
  Copy(const RemoteBuffer &buffer, const Tensor &dst, const Tensor &offset,
       const DebugContext & = {}) {
    become("program.remote", buffer, false, dst, offset);
  }
  Copy(const Tensor &src, const RemoteBuffer &buffer, const Tensor &offset,
       const DebugContext & = {}) {
    become("program.remote", buffer, true, src, offset);
  }
};

struct CrossReplicaCopy : Program {
  /// `replicaMap` takes each sender to its receiver.
  CrossReplicaCopy(const Tensor &src, const Tensor &dst,
                   const std::map<unsigned, unsigned> &replicaMap, const DebugContext & = {}) {
    become("program.cross_replica_copy", src, dst, replicaMap);
  }
};

struct Repeat : Program {
  Repeat(unsigned count, const Program &body, const DebugContext & = {}) {
    become("program.repeat", count, body);
  }
};

struct RepeatWhileTrue : Program {
  RepeatWhileTrue(const Program &cond, const Tensor &predicate, const Program &body,
                  const DebugContext & = {}) {
    become("program.while", cond, predicate, true, body);
  }
};

struct RepeatWhileFalse : Program {
  RepeatWhileFalse(const Program &cond, const Tensor &predicate, const Program &body,
                   const DebugContext & = {}) {
    become("program.while", cond, predicate, false, body);
  }
};

struct If : Program {
  If(const Tensor &predicate, const Program &trueBody, const Program &falseBody,
     const DebugContext & = {}) {
    become("program.if", predicate, trueBody, falseBody);
  }
};

struct Abort : Program {
  Abort(const DebugContext & = {}) : Abort(std::string("the program reached an Abort")) {}
  Abort(const char *message, const DebugContext & = {}) : Abort(std::string(message)) {}
  Abort(const std::string &message, const DebugContext & = {}) { become("program.abort", message); }
};

struct AbortOnCondition : If {
  AbortOnCondition(const Tensor &predicate, const DebugContext & = {})
      : If(predicate, Abort(), Program()) {}
  AbortOnCondition(const Tensor &predicate, const char *message, const DebugContext & = {})
      : If(predicate, Abort(message), Program()) {}
  AbortOnCondition(const Tensor &predicate, const std::string &message, const DebugContext & = {})
      : If(predicate, Abort(message), Program()) {}
};

class Switch : public Program {
public:
  using Cases = std::vector<std::pair<std::int32_t, Program>>;

  Switch(const Tensor &control, const Cases &cases, const Program &defaultBody,
         const DebugContext & = {})
      : selector(control), arms(cases), otherwise(defaultBody) {
    rebuild();
  }
  Switch(const Tensor &control, const Cases &cases, const DebugContext & = {})
      : Switch(control, cases, Program()) {}
  Switch(const Tensor &control, const Program &defaultBody, const DebugContext & = {})
      : Switch(control, Cases(), defaultBody) {}
  Switch(const Tensor &control, const DebugContext & = {}) : Switch(control, Cases(), Program()) {}

  static Switch switchWithBoundsChecking(const Tensor &control, const Cases &cases,
                                         const DebugContext & = {}) {
    return Switch(control, cases,
                  Abort("a switch on '" + control.getDebugStr() + "' has no case for its value"));
  }
  static Switch switchWithUnreachableDefault(const Tensor &control, const DebugContext & = {}) {
    return switchWithBoundsChecking(control, Cases());
  }

  Switch &add(std::int32_t value, const Program &body) {
    arms.emplace_back(value, body);
    rebuild();
    return *this;
  }

private:
  Tensor selector;
  Cases arms;
  Program otherwise;

  void rebuild() { become("program.switch", selector, arms, otherwise); }
};

struct Call : Program {
  Call(Function function, const DebugContext & = {}) { become("program.call", function); }
  Call(const HostFunction &function, ArrayRef<Tensor> inputs, ArrayRef<Tensor> outputs,
       const DebugContext & = {}) {
    become("program.call_host", function, inputs, outputs);
  }
};

struct Sync : Program {
  Sync(SyncType type, const DebugContext & = {}) {
    become("program.sync", type != SyncType::INTERNAL);
  }
};

struct WriteUndef : Program {
  WriteUndef(const Tensor &tensor, const DebugContext & = {}) {
    become("program.write_undef", tensor);
  }
};

/// Needs no step: where replicas must agree on a predicate, that is checked as they run.
struct AssumeEqualAcrossReplicas : Program {
  AssumeEqualAcrossReplicas(const Tensor &, const DebugContext & = {}) {}
};

struct Block : Program {
  Block(const Program &body, const DebugContext & = {}) : Program(body) {}
};

struct PrintTensor : Program {
  PrintTensor(const Tensor &tensor, const DebugContext & = {}) : PrintTensor("", tensor) {}
  PrintTensor(StringRef title, const Tensor &tensor, const DebugContext & = {}) {
    become("program.print", title, tensor);
  }
};

/// Prints the tensor, then ends the run with the message.
struct ErrorProgram : Program {
  ErrorProgram(StringRef message, const Tensor &tensor, const DebugContext & = {})
      : Program(Sequence(PrintTensor(message, tensor), Abort(message))) {}
};

} // namespace program
} // namespace poplar
